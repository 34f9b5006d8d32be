#include "optireduce/protocol/inbound.h"

#include <algorithm>

namespace optireduce {

namespace {
// No sender gets further ahead of its Acks than this.
constexpr int32_t kFurthestAhead = 1 << 16;
constexpr uint32_t kMostReordering = Ack::kSpan / 8;
constexpr uint32_t kInOrderToForgive = 256;
}  // namespace

Inbound::Inbound(uint32_t firstNumber)
    : frontier_(firstNumber),
      reported_(firstNumber),
      probed_(firstNumber),
      nextMessage_(firstNumber) {}

bool Inbound::hasPossibleNumbers(const Header& header) const {
  return distance(frontier_, header.sequence) <= kFurthestAhead &&
         (!isMessage(header.kind) || distance(nextMessage_, header.index) <= kFurthestAhead);
}

void Inbound::take(const Arrival& train, Time now) {
  const Header& header = train.first.header;
  const bool overtaken = distance(frontier_, header.sequence) < 0;
  const uint32_t last = header.sequence + train.count - 1;
  if (distance(frontier_, last) > 0) frontierCameAt_ = now - train.first.waited;
  advanceTo(last);
  if (header.kind != Kind::Data || header.flags & kWantsAck) wantAck();
  if (header.kind == Kind::Probe) {
    if (distance(probed_, header.sequence) > 0) probed_ = header.sequence;
    return;
  }
  const uint32_t behind = frontier_ - header.sequence;
  if (behind < Ack::kSpan) {
    const uint32_t fresh =
        train.count - __builtin_popcountll(ack_.bits(header.sequence, train.count));
    ack_.set(header.sequence, train.count, true);
    tally_.arrived += fresh;
    ack_.marked += train.first.congested ? fresh : 0;
    if (overtaken && fresh > 0) {
      ack_.reordering = std::max<uint32_t>(ack_.reordering, std::min(behind, kMostReordering));
    } else if ((inOrder_ += fresh) >= kInOrderToForgive) {
      inOrder_ -= kInOrderToForgive;
      ack_.reordering -= ack_.reordering > 0;
    }
  }
  if (isMessage(header.kind) && distance(nextMessage_, header.index) >= 0) {
    const Bytes payload = train.first.payload;
    messages_.emplace(header.index, Message{header, {payload.data, payload.data + payload.size}});
  }
}

void Inbound::advanceTo(uint32_t sequence) {
  while (distance(frontier_, sequence) > 0) {
    const uint32_t step = std::min(sequence - frontier_, kMostPacketsInTrain);
    ack_.set(frontier_ + 1, step, false);
    frontier_ += step;
    tally_.sent += step;
  }
  // Kept near, so that it never seems to be ahead when the numbers wrap.
  if (distance(probed_, frontier_) > kFurthestAhead) probed_ = frontier_ - Ack::kSpan;
}

std::optional<Message> Inbound::nextMessage() {
  auto next = messages_.extract(nextMessage_);
  if (!next) return {};
  ++nextMessage_;
  return std::move(next.mapped());
}

void Inbound::wantAck(uint8_t flags) { ackDue_ = ackDue_.value_or(0) | flags; }

bool Inbound::ackIsUrgent() const { return frontier_ - reported_ >= Ack::kSpan / 4; }

void Inbound::ackIfDue(int peer, Header header, const Incast& incast, Outlet& outlet, Time now) {
  if (ackIsUrgent()) wantAck();
  if (!ackDue_) return;
  header.kind = Kind::Ack;
  header.flags = *std::exchange(ackDue_, std::nullopt);
  header.sequence = reported_ = frontier_;
  header.index = probed_;
  ack_.credit = incast.credit(peer);
  ack_.incast = incast.limit();
  ack_.held = now - frontierCameAt_;
  uint8_t payload[Ack::kBytes];
  ack_.write(payload);
  outlet.send(peer, header, {payload, sizeof payload});
}

void Inbound::moveTallyInto(Tally& total) {
  total = {total.sent + tally_.sent, total.arrived + tally_.arrived};
  tally_ = {};
}

}  // namespace optireduce
