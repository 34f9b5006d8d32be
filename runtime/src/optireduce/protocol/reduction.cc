#include "optireduce/protocol/reduction.h"

#include <algorithm>
#include <cstring>

namespace optireduce {

namespace {
// Small enough that receiving never waits long for summing.
constexpr size_t kBytesPerSlice = 512 * 1024;
}  // namespace

Reduction::Reduction(const Layout& layout, const Bucket& bucket, size_t chunkBytes, Cells& cells,
                     Counters& counters)
    : layout_(layout),
      type_(bucket.type),
      chunks_{bucket.whole(), chunkBytes, bucket.rows},
      own_(layout.ownedBy(layout.rank())),
      cells_(cells),
      counters_(counters),
      piles_(layout.levels()),
      lanes_(layout.ranks() * layout.stages()),
      weights_(chunks_.count()),
      prefixes_(layout.ranks()),
      leads_(layout.ranks()) {
  uint32_t above = chunks_.count();
  for (int level = 0; level < layout.levels(); ++level) {
    Pile& pile = piles_[level];
    pile.chunks = layout.summedBy(level, layout.rank());
    pile.members = layout.members(level);
    pile.ownPlace = layout.placeOf(level, layout.rank());
    pile.terms.resize(size_t{pile.chunks.size()} * pile.members);
    // At the first level this rank's own term is there from the start.
    pile.awaited.assign(pile.chunks.size(), pile.members - (level == 0));
    outstanding_[level] = pile.chunks.size();
    outstanding_[layout.spreadingStage(level)] = above - pile.chunks.size();
    above = pile.chunks.size();
  }
  Pile& first = piles_[0];
  for (uint32_t chunk = first.chunks.first; chunk < first.chunks.end; ++chunk) {
    first.termsOf(chunk)[first.ownPlace].weight = 1;
  }
  if (layout.levels() > 1) partialWeights_.resize(first.chunks.size());
  for (int place = 0; place < first.members; ++place) {
    const int peer = layout.member(0, place);
    if (place != first.ownPlace) lane(0, peer).add(layout.between(0, layout.rank(), peer));
  }
  leaveOutStages();
}

void Reduction::leaveOutStages() {
  if (layout_.is(Pattern::ReduceScatter)) {
    std::fill(outstanding_.begin() + layout_.levels(), outstanding_.end(), 0);
    for (int owner = 0; owner < layout_.ranks(); ++owner) {
      if (owner != layout_.rank()) prefixes_[owner] = layout_.ownedBy(owner).size();
    }
  } else if (layout_.is(Pattern::Allgather) || layout_.isRoot(layout_.rank())) {
    std::fill_n(outstanding_.begin(), layout_.levels(), 0);
    for (uint32_t chunk = own_.first; chunk < own_.end; ++chunk)
      noteSettled(chunk, layout_.ranks());
    passOnSettled();
  }
}

Reduction::~Reduction() {
  for (Pile& pile : piles_) {
    for (Term& term : pile.terms) letGo(term);
  }
}

bool Reduction::take(const Arrival& train) {
  const Header& header = train.first.header;
  if (header.stage() >= layout_.stages()) return false;
  if (!layout_.sends(header.stage(), header.sender)) return false;
  if (uint64_t{header.index} + train.count > weights_.size()) return false;
  if (header.weight == 0 || header.weight > layout_.ranks()) return false;
  const Range chunks{header.index, header.index + train.count};
  for (uint32_t place = 0; place < train.count; ++place) {
    if (train.payloads[place].size != chunks_[chunks.first + place].size) return false;
  }
  if (layout_.reduces(header.stage())) {
    if (!takeTerms(train, chunks)) return false;
  } else {
    if (chunks.within(own_).size() > 0) return false;
    takeSums(train, chunks);
  }
  passOnPartials();
  passOnSettled();
  return true;
}

bool Reduction::takeTerms(const Arrival& train, Range chunks) {
  const Header& header = train.first.header;
  const int level = header.stage(), senderPlace = layout_.placeOf(level, header.sender);
  Pile& pile = piles_[level];
  if (!layout_.isPeer(level, header.sender) || !pile.chunks.holds(chunks)) return false;
  if (header.weight > (level == 0 ? 1 : piles_[0].members)) return false;
  for (uint32_t chunk = chunks.first; chunk < chunks.end; ++chunk) {
    const Bytes payload = train.payloads[chunk - chunks.first];
    Term& term = pile.termsOf(chunk)[senderPlace];
    if (term.weight || pile.awaitedBy(chunk) == 0) {
      counters_.stage[0].bytesOutOfSync += payload.size;
      continue;
    }
    term.weight = header.weight;
    if (layout_.is(Pattern::Broadcast)) {
      takeFromRoot(chunk, payload);
      continue;
    }
    term.bytes = payload.data;
    if (--pile.awaitedBy(chunk) == 0) {
      sum(level, chunk);
    } else if (!train.isLent) {
      moveToCell(term, payload.size);
    }
  }
  return true;
}

void Reduction::recall(const Header& first, uint32_t count) {
  const int level = first.stage();
  if (!layout_.reduces(level) || !layout_.isPeer(level, first.sender)) return;
  Pile& pile = piles_[level];
  const int place = layout_.placeOf(level, first.sender);
  for (uint32_t chunk = first.index; chunk - first.index < count; ++chunk) {
    if (!pile.chunks.holds(chunk)) return;  // such a train was refused
    Term& term = pile.termsOf(chunk)[place];
    if (term.bytes && !term.isInCell) moveToCell(term, chunks_[chunk].size);
  }
}

void Reduction::moveToCell(Term& term, size_t bytes) {
  term.bytes = static_cast<uint8_t*>(std::memcpy(cells_.take(), term.bytes, bytes));
  term.isInCell = true;
}

void Reduction::letGo(Term& term) {
  if (std::exchange(term.isInCell, false)) cells_.giveBack(const_cast<uint8_t*>(term.bytes));
  term.bytes = nullptr;
}

void Reduction::takeFromRoot(uint32_t chunk, Bytes payload) {
  std::memcpy(chunks_[chunk].data, payload.data, payload.size);
  counters_.stage[0].bytesExpected += payload.size;
  --outstanding_[0];
  noteSettled(chunk, layout_.ranks());
}

void Reduction::takeSums(const Arrival& train, Range chunks) {
  for (uint32_t chunk = chunks.first; chunk < chunks.end; ++chunk) {
    const Bytes payload = train.payloads[chunk - chunks.first];
    if (weights_[chunk]) {
      counters_.stage[1].bytesOutOfSync += payload.size;
      continue;
    }
    // The root's tensor is only read: it may be a file that is mapped so.
    if (!layout_.isRoot(layout_.rank()))
      std::memcpy(chunks_[chunk].data, payload.data, payload.size);
    --outstanding_[layout_.spreadingStage(piles_[0].chunks.holds(chunk))];
    ++leads_[train.first.header.sender].returned;
    noteSettled(chunk, train.first.header.weight);
  }
}

void Reduction::sumSomeAsTheyAre(int stage) {
  Pile& pile = piles_[stage];
  size_t left = std::max<size_t>(1, kBytesPerSlice / chunks_.chunkBytes / pile.members);
  for (; left > 0 && pile.swept < pile.chunks.size(); ++pile.swept) {
    if (pile.awaited[pile.swept] == 0) continue;
    --left;
    sum(stage, pile.chunks.first + pile.swept);
  }
  passOnPartials();
  passOnSettled();
}

void Reduction::sum(int level, uint32_t chunk) {
  Pile& pile = piles_[level];
  Term* terms = pile.termsOf(chunk);
  const Span out = chunks_[chunk];
  // Rank order, whatever the order of arrival, so that the same inputs give the same bits.
  inputs_.clear();
  int weight = 0;
  for (int place = 0; place < pile.members; ++place) {
    Term& term = terms[place];
    if (term.weight == 0) continue;
    weight += term.weight;
    inputs_.push_back(place == pile.ownPlace ? out.data : term.bytes);
    letGo(term);
  }
  counters_.stage[0].bytesExpected += (pile.members - 1) * out.size;
  counters_.stage[0].bytesLost += (pile.members - inputs_.size()) * out.size;
  pile.awaitedBy(chunk) = 0;
  --outstanding_[level];
  if (weights_[chunk]) return;  // its owner has gone on without this group's part

  if (level + 1 < layout_.levels()) {
    sumInto(type_, out.data, inputs_, out.size);
    notePartial(chunk, weight);
  } else {
    sumInto(type_, out.data, inputs_, out.size, static_cast<double>(layout_.ranks()) / weight);
    noteSettled(chunk, weight);
  }
}

void Reduction::notePartial(uint32_t chunk, uint16_t weight) {
  Pile& across = piles_[1];
  if (own_.holds(chunk)) {
    across.termsOf(chunk)[across.ownPlace].weight = weight;
    if (--across.awaitedBy(chunk) == 0) sum(1, chunk);
    return;
  }
  partialWeights_[chunk - piles_[0].chunks.first] = weight;
  if (chunk != newPartials_.end) passOnPartials();
  newPartials_ = {newPartials_.size() ? newPartials_.first : chunk, chunk + 1};
}

void Reduction::noteSettled(uint32_t chunk, uint16_t weight) {
  weights_[chunk] = weight;
  if (chunk != newlySettled_.end) passOnSettled();
  newlySettled_ = {newlySettled_.size() ? newlySettled_.first : chunk, chunk + 1};
}

void Reduction::passOnPartials() {
  const Range chunks = std::exchange(newPartials_, {});
  for (int place = 0; chunks.size() > 0 && place < piles_[1].members; ++place) {
    const int peer = layout_.member(1, place);
    lane(1, peer).add(chunks.within(layout_.ownedBy(peer)));
  }
}

void Reduction::passOnSettled() {
  Range chunks = std::exchange(newlySettled_, {});
  if (layout_.is(Pattern::ReduceScatter)) return;
  for (int level = 0; level < layout_.levels(); ++level) {
    const Pile& pile = piles_[level];
    chunks = chunks.within(pile.chunks);
    if (chunks.size() == 0) return;
    for (int place = 0; place < pile.members; ++place) {
      if (place == pile.ownPlace) continue;
      lane(layout_.spreadingStage(level), layout_.member(level, place)).add(chunks);
    }
  }
  for (int peer : servedDirectly_) lane(layout_.spreadingStage(0), peer).add(chunks);
}

void Reduction::serveDirectly(int peer, uint32_t skippedChunks) {
  for (int level = 0; level < layout_.levels(); ++level) {
    if (layout_.isPeer(level, peer)) return;
  }
  servedDirectly_.push_back(peer);
  for (uint32_t chunk = own_.first + skippedChunks; chunk < own_.end; ++chunk) {
    if (weights_[chunk]) lane(layout_.spreadingStage(0), peer).add({chunk, chunk + 1});
  }
}

void Reduction::relay(int peer, const Shortfall& shortfall) {
  const Range shard = layout_.ownedBy(shortfall.owner);
  lane(layout_.spreadingStage(0), peer).add({shard.first + shortfall.chunks, shard.end});
}

bool Reduction::mayGo(int stage, int peer) {
  const Lane& waiting = lane(stage, peer);
  if (waiting.empty() || stage > 0) return !waiting.empty();
  const uint32_t place = waiting.next().first - layout_.summedBy(0, peer).first;
  return waiting.repairIsNext() || place < uint64_t{leads_[peer].returned} + leads_[peer].most;
}

bool Reduction::hasDataFor(int peer) {
  for (int stage = 0; stage < layout_.stages(); ++stage) {
    if (mayGo(stage, peer)) return true;
  }
  return false;
}

std::optional<Reduction::Piece> Reduction::nextFor(int peer, uint32_t mostChunks) {
  for (int stage = 0; stage < layout_.stages(); ++stage) {
    for (Lane& waiting = lane(stage, peer); mayGo(stage, peer);) {
      const bool isRepair = waiting.repairIsNext();
      const Range offered = waiting.next();
      const uint16_t weight = weightToSend(stage, offered.first);
      Range chunks{offered.first, offered.first + 1};
      const uint32_t most =
          std::min({offered.size(), mostChunks, chunks_.endOfRow(offered.first) - offered.first});
      while (chunks.size() < most && weightToSend(stage, chunks.end) == weight) {
        ++chunks.end;
      }
      waiting.pop(chunks.size());
      if (weight == 0) continue;
      if (isRepair) counters_.packetsRepaired += chunks.size();
      const Chunks source =
          kept_ ? Chunks{{kept_->data(), kept_->size()}, chunks_.chunkBytes} : chunks_;
      return Piece{stage, chunks, weight, isRepair, source[chunks]};
    }
  }
  return {};
}

// 0 if the bytes are no longer here.
uint16_t Reduction::weightToSend(int stage, uint32_t chunk) const {
  if (!layout_.reduces(stage)) return kept_ && kept_->empty() ? 0 : weights_[chunk];
  if (weights_[chunk] || kept_) return 0;
  return stage == 0 ? 1 : partialWeights_[chunk - piles_[0].chunks.first];
}

uint32_t Reduction::prefixOf(int owner) {
  const Range shard = layout_.ownedBy(owner);
  uint32_t& prefix = prefixes_[owner];
  while (prefix < shard.size() && weights_[shard.first + prefix]) ++prefix;
  return prefix;
}

double Reduction::loss() const {
  if (!layout_.is(Pattern::Allreduce)) return 0;
  uint64_t lacking = 0;
  for (uint32_t chunk = 0; chunk < weights_.size(); ++chunk) {
    lacking += (layout_.ranks() - weights_[chunk]) * chunks_[chunk].size;
  }
  return lacking ? static_cast<double>(lacking) / layout_.ranks() / chunks_.whole.size : 0;
}

void Reduction::zeroBeyond(int owner, uint32_t prefix) {
  Range rest = layout_.ownedBy(owner);
  rest.first += prefix;
  std::fill(weights_.begin() + rest.first, weights_.begin() + rest.end, 0);
  std::memset(chunks_[rest].data, 0, chunks_[rest].size);
  if (owner != layout_.rank()) counters_.stage[1].bytesLost += chunks_[rest].size;
}

void Reduction::estimateGaps() {
  const Range partials = layout_.levels() > 1 ? piles_[0].chunks : Range{};
  for (uint32_t chunk = 0; chunk < weights_.size(); ++chunk) {
    if (weights_[chunk]) continue;
    // What is there is this rank's input, or its group's sum: the best guess at the others' too.
    const double held = partials.holds(chunk) ? partialWeights_[chunk - partials.first] : 1;
    const Span gap = chunks_[chunk];
    sumInto(type_, gap.data, {gap.data}, gap.size, layout_.ranks() / held);
    counters_.stage[1].bytesLost += gap.size;
  }
}

void Reduction::detach(bool keepCopy) {
  const Span whole = chunks_.whole;
  kept_.emplace(whole.data, whole.data + (keepCopy ? whole.size : 0));
  if (layout_.is(Pattern::ReduceScatter)) return;
  counters_.stage[1].bytesExpected += whole.size - chunks_[own_].size;
}

}  // namespace optireduce
