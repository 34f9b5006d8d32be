#include "optireduce/protocol/operation.h"

#include <algorithm>
#include <cstring>

#include "optireduce/protocol/residual.h"

namespace optireduce {

Operation::Operation(Commons& commons, uint32_t id, uint32_t count, Request request,
                     RollCall rollCall)
    : commons_(commons),
      counters_(request.isPathTest ? uncounted_ : commons.counters),
      id_(id),
      request_(std::move(request)),
      rollCall_(std::move(rollCall)),
      layout_(commons.options.group,
              Chunks{request_.bucket.whole(), commons.options.group.chunkBytes}.count(), count,
              request_.pattern),
      reduction_(layout_, request_.bucket, commons.options.group.chunkBytes, commons.cells,
                 counters_),
      ballot_(ranks()),
      stages_(layout_.stages()),
      peers_(ranks()) {
  for (int index = 0; index < layout_.stages(); ++index) {
    Stage& stage = stages_[index];
    stage.bytes = layout_.share(index) * request_.bucket.whole().size;
    stage.chunks = reduction_.outstanding(index);
    for (int peer = 0; peer < ranks(); ++peer) stage.tailsAwaited += expectsFrom(index, peer);
  }
  enter();
}

bool Operation::expectsFrom(int stage, int peer) const {
  return layout_.isPeer(layout_.levelOf(stage), peer) &&
         layout_.between(stage, peer, rank()).size() > 0;
}

Message Operation::message(Kind kind, uint8_t flags) const {
  Message result{{kind, flags}, {}};
  result.header.operation = id_;
  return result;
}

void Operation::enter() {
  Entry entry;
  entry.elements = request_.encodedFrom.value_or(request_.bucket.elements);
  entry.type = static_cast<uint8_t>(request_.bucket.type);
  entry.tag = request_.tag;
  entry.call = request_.call;
  entry.exact = request_.exact || request_.isPathTest || !commons_.deadline.isKnown() ||
                !layout_.is(Pattern::Allreduce);
  entry.encoded = request_.encodedFrom.has_value();
  entry.stop = commons_.safeguard.wantsToStop();
  if (request_.residual) {
    entry.residual = *request_.residual->name;
    entry.lossScale = request_.lossScale;
    entry.mayGoOn = request_.mayGoOn;
    entry.standsIn = request_.standsIn;
  }
  for (int stage = 0; stage < layout_.stages(); ++stage) {
    entry.allowance[stage] = commons_.deadline.allowance(stages_[stage].bytes);
    entry.usual[stage] = commons_.earlyTimeout.usual(stage, stages_[stage].bytes);
  }
  Message entered = message(Kind::Entered);
  entered.payload = entry.write();
  commons_.postToAll(entered);
  // As the others will read it, so that all take the same medians.
  rollCall_.add(rank(), Entry::read(entered.packet().payload));
}

void Operation::begin() {
  if (const auto other = rollCall_.firstUnlike(rank())) {
    throw Error("rank ", rank(), " is in ", request_.call, ", but rank ", *other, " in ",
                rollCall_.callOf(*other), ": the length, the type or the order differs");
  }
  if (request_.onlyRollCall) return report({}, Phase::Finished);
  if (rollCall_.count(&Entry::stop)) return report({commons_.safeguard.reason()}, Phase::Finished);
  exact_ = rollCall_.count(&Entry::exact);
  // One rank's request for the transform is enough, unless nothing can be lost anyway.
  const int encoded = rollCall_.count(&Entry::encoded);
  if (encoded > 0 && (exact_ || encoded < ranks())) return report({{}, !exact_}, Phase::Finished);
  // Deadlines add up, since a peer may rightly use all of one stage before it starts the next.
  Duration total{0};
  for (int stage = 0; stage < layout_.stages(); ++stage) {
    stages_[stage].deadline = total += rollCall_.median(&Entry::allowance, stage);
    stages_[stage].usual = rollCall_.median(&Entry::usual, stage);
  }
  phase_ = Phase::Stages;
}

bool Operation::take(const Arrival& arrival, Time now) {
  const Packet& packet = arrival.first;
  const Header& header = packet.header;
  const int stage = header.stage(), peer = header.sender;
  if (stage >= layout_.stages()) return false;
  switch (header.kind) {
    case Kind::Data:
      stages_[stage].lastHeard = now;
      if (phase_ < Phase::Satisfied) return reduction_.take(arrival);
      counters_.stage[!layout_.reduces(stage)].bytesOutOfSync += arrival.bytes();
      return true;
    case Kind::Entered:
      rollCall_.add(peer, Entry::read(packet.payload));
      return true;
    case Kind::SentAll:
      if (!expectsFrom(stage, peer)) return false;
      stages_[stage].tailsAwaited -= !std::exchange(peers_[peer].tailHeard[stage], true);
      stages_[stage].lastHeard = now;
      return true;
    case Kind::Enough:
      reduction_.lane(stage, peer).stop();
      return true;
    case Kind::Missing:
      return takeMissing(packet);
    case Kind::Voted:
      noteVoted(peer);
      return true;
    case Kind::Satisfied:
      noteSatisfied(peer, header.flags);
      return true;
    default:
      return false;
  }
}

bool Operation::takeMissing(const Packet& packet) {
  const int voter = packet.header.sender;
  if (ballot_.hasVoted(voter)) return false;
  for (size_t at = 0; at < packet.payload.size; at += Shortfall::kBytes) {
    const Shortfall shortfall = Shortfall::read(packet.payload.data + at);
    if (shortfall.owner >= ranks() || shortfall.owner == voter) return false;
    if (shortfall.chunks >= layout_.ownedBy(shortfall.owner).size()) return false;
    ballot_.add(shortfall);
    peers_[voter].lacks.push_back(shortfall);
    if (shortfall.owner == rank()) reduction_.serveDirectly(voter, shortfall.chunks);
  }
  return true;
}

// A rank that lacks no more than comes through one peer is not slow itself. That peer may be
// frozen, so whoever has those sums passes them on. To a slow rank that would only be a flood.
void Operation::noteVoted(int peer) {
  ballot_.finishVote(peer);
  const auto lacks = std::exchange(peers_[peer].lacks, {});
  if (static_cast<int>(lacks.size()) > layout_.groups()) return;
  for (const Shortfall& shortfall : lacks) {
    if (shortfall.owner != rank()) relaysDue_.emplace_back(peer, shortfall);
  }
}

void Operation::relayWhatIsHere() {
  const auto relayed = [&](const auto& due) {
    if (!reduction_.hasAllOf(due.second.owner)) return false;
    reduction_.relay(due.first, due.second);
    return true;
  };
  relaysDue_.erase(std::remove_if(relaysDue_.begin(), relaysDue_.end(), relayed), relaysDue_.end());
}

void Operation::noteSatisfied(int peer, uint8_t flags) {
  if (std::exchange(peers_[peer].satisfied, true)) return;
  ++satisfiedPeers_;
  peersOverLimit_ += (flags & kOverLimit) != 0;
  diverged_ |= (flags & kEstimated) != 0;
  ballot_.finishVote(peer);
  for (int stage = 0; stage < layout_.stages(); ++stage) reduction_.lane(stage, peer).stop();
}

void Operation::noteLoss(int peer, const Header& data) {
  if (repairs()) reduction_.lane(data.stage(), peer).addRepair(data.index);
}

// A peer that ends in order waits until this rank is satisfied; only its last word can be missing.
bool Operation::goOnWithout(int peer) {
  if (phase_ < Phase::Satisfied) return false;
  noteSatisfied(peer, 0);
  return true;
}

bool Operation::poll(Time now) {
  const Phase before = phase_;
  bool summing = false;
  if (phase_ == Phase::RollCall && rollCall_.complete()) begin();
  if (phase_ == Phase::Stages) {
    if (exact_ && layout_.levels() == 1 && reduction_.outstanding(1) > 0) keepInStep();
    for (int stage = 0; stage < layout_.stages() && !summing; ++stage) {
      summing = pollStage(stage, now);
    }
    if (commons_.options.senderStopsAtDeadline) stopSendingLateStages();
    const auto ended = [](const Stage& stage) { return stage.ended; };
    if (!summing && std::all_of(stages_.begin(), stages_.end(), ended)) vote();
  }
  relayWhatIsHere();
  if (phase_ == Phase::Voted && hasWhatWasKept()) declareSatisfied();
  if (phase_ == Phase::Satisfied && mayHandBack()) handBack();
  if (phase_ == Phase::HandedBack && allPeersSatisfied()) {
    counters_.operationsDiverged += diverged_;
    phase_ = Phase::Finished;
  }
  return summing || phase_ != before;
}

// With no deadline nobody can be left out, so running ahead of the slowest rank gains nothing.
// In step with it, a chunk is still in the cache when its sum comes back.
void Operation::keepInStep() {
  for (int peer = 0; peer < ranks(); ++peer) {
    reduction_.limitLead(peer, commons_.incast.lead(peer));
  }
}

// Returns whether the stage has ended with sums still to make, which later stages must wait for.
bool Operation::pollStage(int index, Time now) {
  Stage& stage = stages_[index];
  const bool reduces = layout_.reduces(index);
  if (!stage.ended) {
    const bool earlierEnded = index == 0 || stages_[index - 1].ended;
    if (reduction_.outstanding(index) == 0) {
      endStage(index, false);
    } else if (isPast(stage.deadline) || (reduces && !exact_ && allPeersSatisfied())) {
      endStage(index, true);
    } else if (earlierEnded && stage.tailsAwaited == 0 && !stage.askedAgain &&
               now - stage.lastHeard >= commons_.earlyTimeout.wait(stage.usual)) {
      ++counters_.earlyTimeouts;
      stage.askedAgain = repairs();
      if (!repairs()) endStage(index, false);
      for (int peer = 0; repairs() && peer < ranks(); ++peer) {
        if (expectsFrom(index, peer)) commons_.links[peer].in.wantAck(kAsksAgain);
      }
    }
  }
  if (!stage.ended || !reduces) return false;
  if (reduction_.outstanding(index) > 0) reduction_.sumSomeAsTheyAre(index);
  return reduction_.outstanding(index) > 0;
}

void Operation::endStage(int index, bool timedOut) {
  Stage& stage = stages_[index];
  stage.ended = true;
  stage.endedAt = clock_;
  timedOut_ |= timedOut;
  counters_.hardTimeouts += timedOut;
  for (int peer = 0; timedOut && layout_.reduces(index) && peer < ranks(); ++peer) {
    if (expectsFrom(index, peer)) commons_.links[peer].out.post(message(Kind::Enough, index));
  }
  const Duration began = index == 0 ? Duration(0) : stages_[index - 1].endedAt;
  if (request_.isPathTest || clock_ <= began) return;
  // A stage that ended early counts as what the whole of it would have taken.
  const double came = stage.chunks - reduction_.outstanding(index);
  const double whole = timedOut || came == 0 ? 1 : stage.chunks / came;
  commons_.earlyTimeout.observe(index, stage.bytes,
                                fromNanoseconds((clock_ - began).count() * whole));
}

// With repair, a sum that some rank has kept must reach the others, however late.
void Operation::stopSendingLateStages() {
  for (int stage = 0; stage < layout_.stages(); ++stage) {
    if (!isPast(stages_[stage].deadline) || (repairs() && !layout_.reduces(stage))) return;
    for (int peer = 0; peer < ranks(); ++peer) reduction_.lane(stage, peer).stop();
  }
}

std::optional<Reduction::Piece> Operation::nextFor(int peer, uint32_t mostChunks) {
  return phase_ == Phase::RollCall ? std::nullopt : reduction_.nextFor(peer, mostChunks);
}

void Operation::markTails(int peer) {
  if (phase_ == Phase::RollCall || peers_[peer].satisfied) return;
  for (int stage = 0; stage < layout_.stages(); ++stage) {
    // A stage has all that it will send once those before it are over.
    if (stage > 0 && !stages_[stage - 1].ended) return;
    if (stage > 0 && layout_.reduces(stage - 1) && reduction_.outstanding(stage - 1) > 0) return;
    if (peers_[peer].tailSent[stage] || !reduction_.lane(stage, peer).empty()) continue;
    peers_[peer].tailSent[stage] = true;
    if (layout_.isPeer(layout_.levelOf(stage), peer) &&
        layout_.between(stage, rank(), peer).size() > 0) {
      commons_.links[peer].out.post(message(Kind::SentAll, stage));
    }
  }
}

void Operation::vote() {
  phase_ = Phase::Voted;
  if (!request_.isPathTest) {
    double bytes = 0;
    for (const Stage& stage : stages_) bytes += stage.bytes;
    // A stall that an exact sum sat out counts as it would have with a deadline.
    const Duration bound = stages_.back().deadline;
    const bool stalled = exact_ && commons_.deadline.isKnown() && clock_ > bound;
    commons_.deadline.observe(bytes, stalled ? bound : clock_, 1 - reduction_.loss(),
                              timedOut_ || stalled);
  }
  Message missing = message(Kind::Missing);
  bool lacksAny = false;
  for (int owner = 0; repairs() && owner < ranks(); ++owner) {
    if (reduction_.hasAllOf(owner)) continue;
    lacksAny = true;
    if (missing.payload.size() + Shortfall::kBytes > kMostControlBytes) {
      commons_.postToAll(missing);
      missing.payload.clear();
    }
    const Shortfall shortfall{static_cast<uint16_t>(owner), reduction_.prefixOf(owner)};
    shortfall.appendTo(missing.payload);
    ballot_.add(shortfall);
  }
  ballot_.finishVote(rank());
  if (!lacksAny) return;  // Satisfied follows at once, and says as much
  commons_.postToAll(missing);
  commons_.postToAll(message(Kind::Voted));
}

bool Operation::hasWhatWasKept() {
  for (int owner = 0; repairs() && owner < ranks(); ++owner) {
    if (owner == rank() || ballot_.isGivenUp(owner)) continue;
    if (!ballot_.isKept(owner) || !reduction_.hasAllOf(owner)) return false;
  }
  return true;
}

void Operation::declareSatisfied() {
  phase_ = Phase::Satisfied;
  uint8_t flags = 0;
  if (!repairs()) {
    overLimitHere_ = commons_.safeguard.isOverLimit(reduction_.loss());
    bool gaps = false;
    for (int owner = 0; owner < ranks(); ++owner) gaps |= !reduction_.hasAllOf(owner);
    diverged_ |= gaps;
    flags = (overLimitHere_ ? kOverLimit : 0) | (gaps ? kEstimated : 0);
  }
  commons_.postToAll(message(Kind::Satisfied, flags));
  if (layout_.is(Pattern::ReduceScatter)) return;  // no sum comes back to show that terms arrived
  for (int stage = 0; layout_.reduces(stage); ++stage) {
    for (int peer = 0; peer < ranks(); ++peer) reduction_.lane(stage, peer).stop();
  }
}

bool Operation::mayHandBack() {
  if (allPeersSatisfied()) return true;
  if (!overdue()) return false;
  // Without repair each rank sees another loss, so the safeguard acts only if all call for it.
  if (!repairs()) return !overLimitHere_ || peersOverLimit_ < satisfiedPeers_;
  return layout_.ownedBy(rank()).size() == 0 || ballot_.isKept(rank()) || ballot_.isGivenUp(rank());
}

void Operation::handBack() {
  reduction_.detach(repairs() && !allPeersSatisfied());
  for (int owner = 0; owner < ranks(); ++owner) {
    if (ballot_.isGivenUp(owner)) reduction_.zeroBeyond(owner, ballot_.prefixOf(owner));
  }
  if (!repairs()) reduction_.estimateGaps();

  Outcome outcome;
  outcome.loss = reduction_.loss();
  outcome.skipped = repairs() ? commons_.safeguard.isOverLimit(outcome.loss)
                              : overLimitHere_ && peersOverLimit_ == ranks() - 1;
  if (outcome.skipped) {
    const Span whole = request_.bucket.whole();
    std::memset(whole.data, 0, whole.size);
    diverged_ = false;
    if (commons_.options.loss.stopAtOnce) outcome.failure = commons_.safeguard.reason();
  }
  if (!request_.isPathTest) learnFrom(outcome);
  report(outcome, Phase::HandedBack);
}

void Operation::learnFrom(const Outcome& outcome) {
  commons_.safeguard.observe(outcome.loss);
  commons_.earlyTimeout.observeLoss(outcome.loss * 100);
  Inbound::Tally packets;
  for (Link& link : commons_.links) link.in.moveTallyInto(packets);
  const double lost = static_cast<double>(packets.sent) - packets.arrived;
  commons_.incast.adapt(timedOut_ ||
                        lost * 100 > packets.sent * commons_.options.tuning.incastLossPercent);

  if (!request_.isStripe) {
    counters_.count(outcome.loss > 0, outcome.skipped, request_.encodedFrom.has_value(), 1);
  }
  counters_.operationsPartial += rollCall_.count(&Entry::standsIn) > 0;
  counters_.boundMs = exact_ ? 0 : stages_.back().deadline.count() / 1e6;
  counters_.incast = commons_.incast.limit();
  counters_.groups = layout_.groups();
}

void Operation::report(const Outcome& outcome, Phase next) {
  phase_ = next;
  std::exchange(request_.onFinish, nullptr)(outcome);
}

void Operation::fail(const std::string& reason) {
  if (!handedBack()) report({reason}, Phase::Finished);
}

bool Operation::waitsFor(int peer) {
  if (phase_ == Phase::RollCall) return !rollCall_.has(peer);
  if (phase_ == Phase::Satisfied) return !peers_[peer].satisfied;
  for (int stage = 0; layout_.reduces(stage); ++stage) {
    if (!stages_[stage].ended) return expectsFrom(stage, peer);
  }
  return !reduction_.hasAllOf(peer) || (phase_ == Phase::Voted && !ballot_.hasVoted(peer));
}

}  // namespace optireduce
