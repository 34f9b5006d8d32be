#include "optireduce/protocol/session.h"

#include <algorithm>

namespace optireduce {

namespace {
constexpr size_t kMostAwaited = 4096;
constexpr Duration kLongestTurn = std::chrono::milliseconds(1);
constexpr uint32_t kShortestTurn = 4;  // in packets
}  // namespace

Session::Session(const SessionOptions& options, Outlet& outlet, Counters& counters)
    : commons_(options, outlet, counters),
      outlet_(outlet),
      standIn_(commons_.options, counters,
               [this](Request request) { startOperation(std::move(request)); }),
      turn_(options.group.rank) {
  nextGeneration_.fill(options.firstNumber % kGenerations);
}

void Session::start(Request request) {
  if (failure_) return request.onFinish({failure_});
  if (!standIn_.concerns(request)) return startOperation(std::move(request));
  try {
    standIn_.take(request);
  } catch (const Error& error) {
    fail(error.what());
    request.onFinish({failure_});
  }
}

uint32_t Session::nextIdFor(uint32_t tag) const {
  return tag % kSlots * kGenerations + nextGeneration_[tag % kSlots];
}

void Session::startOperation(Request request) {
  const uint32_t tag = request.tag, id = nextIdFor(tag), generation = id % kGenerations;
  nextGeneration_[tag % kSlots] = (generation + 1) % kGenerations;
  auto entries = awaited_.extract(id);
  const auto later = std::find_if(operations_.begin(), operations_.end(),
                                  [&](auto& each) { return distance(tag, each.tag()) > 0; });
  operations_.emplace(later, commons_, id, tag + generation, std::move(request),
                      entries ? std::move(entries.mapped()) : RollCall(group().ranks));
  settleWithGonePeers();
}

Operation* Session::find(uint32_t id) {
  for (Operation& operation : operations_) {
    if (operation.id() == id) return &operation;
  }
  return nullptr;
}

bool Session::hasStarted(uint32_t id) const {
  const uint32_t age = (nextGeneration_[id / kGenerations] - id) % kGenerations;
  return age > 0 && age < kGenerations / 2;
}

void Session::take(const Arrival& arrival, Time now) {
  const Header& header = arrival.first.header;
  const bool ours =
      header.job == group().job && header.sender < group().ranks && header.sender != group().rank;
  if (!ours || !takeChecked(arrival, now)) commons_.counters.packetsRejected += arrival.count;
}

void Session::recall(const Header& first, uint32_t count) {
  if (Operation* operation = find(first.operation)) operation->recall(first, count);
}

bool Session::takeChecked(const Arrival& arrival, Time now) {
  const Header& header = arrival.first.header;
  Link& link = commons_.links[header.sender];
  if (header.kind == Kind::Ack) {
    return link.out.takeAck(arrival.first, commons_.deadline.rate(), now, [&](const Header& data) {
      if (Operation* operation = find(data.operation)) operation->noteLoss(header.sender, data);
    });
  }
  if (!link.in.hasPossibleNumbers(header)) return false;
  if (header.kind == Kind::Data) {
    // The operation first, so that what it refuses is not acknowledged.
    if (Operation* operation = find(header.operation)) {
      if (!operation->take(arrival, now)) return false;
    } else {
      const int reducingStages = Layout(group(), 0, 0).levels();
      commons_.counters.stage[header.stage() >= reducingStages].bytesOutOfSync += arrival.bytes();
    }
    commons_.incast.heard(header.sender, arrival.count, header.flags & kDrained,
                          link.out.roundTrip(), now - arrival.first.waited);
  }
  link.in.take(arrival, now);
  if (link.in.ackIsUrgent()) ackIfDue(header.sender, now);
  bool valid = true;
  while (const auto message = link.in.nextMessage()) valid &= takeMessage(message->packet(), now);
  return valid;
}

bool Session::takeMessage(const Packet& packet, Time now) {
  const Header& header = packet.header;
  if (header.kind == Kind::Abort) {
    std::string reason(packet.payload.data, packet.payload.data + packet.payload.size);
    std::replace_if(reason.begin(), reason.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
    peerIsGone(header.sender, text("rank ", header.sender, " gave up: ", reason));
    return true;
  }
  if (Operation* operation = find(header.operation)) return operation->take(Arrival(packet), now);
  if (failure_ || hasStarted(header.operation)) return true;
  if (header.kind != Kind::Entered || awaited_.size() >= kMostAwaited) return false;
  RollCall& entries = awaited_.try_emplace(header.operation, group().ranks).first->second;
  entries.add(header.sender, Entry::read(packet.payload));
  return true;
}

Session::Urgency Session::poll(Time now) {
  Urgency urgency = standIn_.knowsBuckets() ? pollStandIn(now) : Urgency::Idle;
  if (pollOperations(now)) urgency = Urgency::Now;
  for (int peer : commons_.incast.rotate(now)) commons_.links[peer].in.wantAck();
  // Each rank starts at its own neighbour, so that they do not all pick one receiver, and goes on
  // next time from the first peer for which there was no room.
  const int first = turn_;
  bool hadRoom = true;
  for (int step = 1; step <= group().ranks; ++step) {
    const int peer = (first + step) % group().ranks;
    if (hadRoom &= outlet_.hasRoom(peer)) turn_ = peer;
    if (peer != group().rank) urgency = std::max(urgency, sendTo(peer, now));
  }
  return std::max(urgency, serving() ? Urgency::Timers : Urgency::Idle);
}

bool Session::pollOperations(Time now) {
  // Peers serve the oldest operation first, so the others' time has not begun.
  const Duration tick = now - std::exchange(lastPoll_, now);
  const auto oldest = std::find_if(operations_.begin(), operations_.end(),
                                   [](auto& each) { return each.clockMayRun(); });
  if (oldest != operations_.end()) oldest->advanceClock(tick);
  if (std::exchange(wasWaiting_, !operations_.empty() && operations_.back().awaitsLateRanks())) {
    commons_.counters.secondsWaited += tick.count() / 1e9;
  }
  bool worked = false;
  try {
    for (Operation& operation : operations_) worked |= operation.poll(now);
  } catch (const Error& error) {
    fail(error.what());
  }
  operations_.remove_if([](auto& each) { return each.finished(); });
  return worked;
}

Session::Urgency Session::pollStandIn(Time now) {
  Urgency urgency = standIn_.work() ? Urgency::Now : Urgency::Idle;
  for (const auto& [id, entries] : awaited_) {
    const Entry* like = entries.quorum(commons_.options.quorum());
    // An operation cannot start before the earlier ones of its slot.
    if (!like || nextIdFor(like->tag) != id) continue;
    const StandIn::Verdict verdict = standIn_.consider(*like, now);
    if (verdict == StandIn::Verdict::Entered) return Urgency::Now;  // which changes awaited_
    if (verdict == StandIn::Verdict::Soon) urgency = std::max(urgency, Urgency::Timers);
  }
  return urgency;
}

bool Session::hasDataFor(int peer) {
  return std::any_of(operations_.begin(), operations_.end(),
                     [&](auto& each) { return each.hasDataFor(peer); });
}

void Session::ackIfDue(int peer, Time now) {
  Header own;
  own.sender = group().rank;
  own.job = group().job;
  commons_.links[peer].in.ackIfDue(peer, own, commons_.incast, outlet_, now);
}

// About one full train, and then the next peer, so that all get on at the same pace. A slow link
// has a small buffer to match, which two senders' full trains would overflow.
uint32_t Session::packetsInTurn(int peer) const {
  const uint32_t full = longestTrain(group().chunkBytes);
  const double packets = commons_.deadline.rateSoFar() * kLongestTurn.count() / group().chunkBytes;
  if (packets == 0 || packets >= full || commons_.options.isLocal(peer)) return full;
  return std::min(full, std::max<uint32_t>(packets, kShortestTurn));
}

Session::Urgency Session::sendTo(int peer, Time now) {
  Link& link = commons_.links[peer];
  uint32_t sent = 0;
  const uint32_t enough = packetsInTurn(peer);
  for (Operation& operation : operations_) {
    while (sent < enough && outlet_.hasRoom(peer)) {
      const uint32_t most = std::min(link.out.mayCarry(now), enough);
      const auto piece = most > 0 ? operation.nextFor(peer, most) : std::nullopt;
      if (!piece) break;
      Header header{Kind::Data, static_cast<uint8_t>(piece->stage)};
      // Nothing follows the last repair to show that it was lost again.
      if (!hasDataFor(peer)) header.flags |= piece->isRepair ? kDrained | kWantsAck : kDrained;
      header.operation = operation.id();
      header.index = piece->chunks.first;
      header.weight = piece->weight;
      link.out.sendData(header, piece->bytes, piece->chunks.size(), now);
      sent += piece->chunks.size();
    }
    operation.markTails(peer);
  }
  ackIfDue(peer, now);  // right behind a train it costs no system call of its own
  const bool dataWaits = hasDataFor(peer);
  link.out.poll(dataWaits, now);
  if (sent > 0) return Urgency::Now;
  if (dataWaits && link.out.hasCredit()) return Urgency::Pacing;
  return link.out.allDelivered() ? Urgency::Idle : Urgency::Timers;
}

void Session::peerLeft(int peer) {
  commons_.links[peer].out.close();
  peerIsGone(peer, text("rank ", peer, " closed its connection during an all-reduce"));
}

void Session::peerIsGone(int peer, const std::string& reason) {
  if (!commons_.links[peer].gone) commons_.links[peer].gone = reason;
  settleWithGonePeers();
}

void Session::settleWithGonePeers() {
  for (int peer = 0; peer < group().ranks; ++peer) {
    const auto& gone = commons_.links[peer].gone;
    if (!gone) continue;
    for (Operation& operation : operations_) {
      if (!operation.goOnWithout(peer)) return fail(*gone);
    }
  }
}

void Session::fail(const std::string& reason) {
  if (!failure_) {
    failure_ = reason;
    const std::string said = reason.substr(0, kMostControlBytes);
    commons_.postToAll({{Kind::Abort}, {said.begin(), said.end()}});
  }
  for (Operation& operation : operations_) operation.fail(*failure_);
  operations_.clear();
  standIn_.fail(*failure_);
  awaited_.clear();
}

bool Session::busy() const {
  return standIn_.hasCallers() || std::any_of(operations_.begin(), operations_.end(),
                                              [](auto& each) { return !each.handedBack(); });
}

bool Session::allDelivered() const {
  return std::all_of(commons_.links.begin(), commons_.links.end(),
                     [](const Link& link) { return link.out.allDelivered(); });
}

std::vector<int> Session::awaited() {
  const auto oldest = std::find_if(operations_.begin(), operations_.end(),
                                   [](auto& each) { return !each.handedBack(); });
  std::vector<int> ranks;
  for (int peer = 0; oldest != operations_.end() && peer < group().ranks; ++peer) {
    if (peer != group().rank && oldest->waitsFor(peer)) ranks.push_back(peer);
  }
  return ranks;
}

}  // namespace optireduce
