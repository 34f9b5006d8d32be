#include "optireduce/protocol/outbound.h"

#include <algorithm>

namespace optireduce {

namespace {
// A probe is one small packet that queues behind the data, so an early one does no harm.
constexpr Duration kFirstProbe = std::chrono::milliseconds(1);
constexpr Duration kSlowestProbe = std::chrono::milliseconds(16);
// The engine's clock skips a long pause, so taking that away too would make the path seem short.
constexpr Duration kLongestTrustedWait = std::chrono::milliseconds(10);
constexpr uint32_t kRunThatMeansOverflow = 4;
}  // namespace

Outbound::Outbound(int peer, uint32_t credit, const SessionOptions& options, Outlet& outlet,
                   Counters& counters)
    : peer_(peer),
      options_(options),
      outlet_(outlet),
      counters_(counters),
      rate_(options, credit),
      sequence_(options.firstNumber),
      acknowledged_(options.firstNumber),
      nextMessage_(options.firstNumber),
      longestTrain_(longestTrain(options.group.chunkBytes)) {}

void Outbound::post(Message message) {
  if (closed_) return;
  message.header.index = nextMessage_;
  messages_.emplace(nextMessage_, std::move(message));
  messagesDue_.push_back(nextMessage_++);
}

// A window holds several trains, so that Acks come before it runs dry.
uint32_t Outbound::trainLength() const { return std::clamp(rate_.window() / 4, 1u, longestTrain_); }

// Sending into every small opening would cut the trains into ever shorter ones.
bool Outbound::hasCredit() const { return !closed_ && inFlight_ + trainLength() <= rate_.window(); }

uint32_t Outbound::mayCarry(Time now) const {
  return hasCredit() && rate_.allows(now) ? std::min(trainLength(), rate_.burst()) : 0;
}

void Outbound::sendData(Header header, Bytes chunks, uint32_t count, Time now) {
  if (inFlight_ == 0) waitingSince_ = now;
  inFlight_ += count;
  const double interval = std::min<double>(options_.tuning.ackEvery, rate_.window() / 4);
  if ((sinceAckWanted_ += count) >= interval || !hasCredit()) header.flags |= kWantsAck;
  if (header.flags & kWantsAck) sinceAckWanted_ = 0;
  rate_.sent(count, now);
  transmit(header, chunks, count, now);
}

// A Probe counts as no packet, and bears the number of the last that did.
void Outbound::transmit(Header header, Bytes payload, uint32_t count, Time now) {
  header.sender = options_.group.rank;
  header.job = options_.group.job;
  header.sequence = sequence_ + (count > 0);
  sequence_ += count;
  outlet_.send(peer_, header, payload);
  if (count == 0) return;
  sent_.push_back({header, count, now, lowBits(count)});
  restartProbeTimer(now);
}

void Outbound::poll(bool dataWaits, Time now) {
  for (uint32_t number : messagesDue_) {
    const Packet packet = messages_.at(number).packet();
    transmit(packet.header, packet.payload, 1, now);
  }
  messagesDue_.clear();
  const bool awaitsAck = !sent_.empty() || (dataWaits && !hasCredit());
  if (closed_ || !awaitsAck || now < probeAt_) return;
  transmit({Kind::Probe}, {}, 0, now);
  probeInterval_ = std::clamp(probeInterval_ * 2, kFirstProbe, kSlowestProbe);
  probeAt_ = now + probeInterval_;
}

bool Outbound::takeAck(const Packet& packet, double groupRate, Time now, const OnLoss& onLoss) {
  const uint32_t frontier = packet.header.sequence;
  if (distance(sequence_, frontier) > 0 || distance(sequence_, packet.header.index) > 0) {
    return false;
  }
  if (closed_ || distance(acknowledged_, frontier) < 0) return true;
  acknowledged_ = frontier;
  const Ack ack = Ack::read(packet.payload);
  rate_.allow(std::min(ack.credit, Incast::kMostCredit), std::max<int>(ack.incast, 1));

  RateControl::Feedback feedback;
  bool news = false;
  for (Sent& sent : sent_) {
    const uint32_t first = sent.header.sequence;
    // The train's packets that are numbered `sequence` or lower.
    const auto upTo = [&](uint32_t sequence) {
      return lowBits(std::clamp<int64_t>(distance(first, sequence) + 1ll, 0, sent.count));
    };
    if (upTo(frontier) == 0) break;
    const uint64_t covered = upTo(frontier) & ~upTo(frontier - Ack::kSpan);
    const uint64_t arrived = sent.open & covered & ack.bits(first, sent.count);
    // A gap is a loss once a Probe, or more packets than ever overtake, have come after it.
    const uint64_t overdue = upTo(frontier - ack.reordering - 1) | upTo(packet.header.index);
    const uint64_t lost = sent.open & upTo(frontier) & overdue & ~arrived;
    if ((arrived | lost) == 0) continue;
    news = true;
    resolve(sent, arrived, lost, feedback, onLoss);
    if (frontier - first < sent.count && arrived >> (frontier - first) &&
        !options_.isLocal(peer_)) {
      // The hosts' own delays say nothing about the network.
      const Duration rtt = now - sent.at - ack.held - packet.waited;
      feedback.rtt = std::max(rtt, Duration(0));
      if (rtt > Duration(0) && packet.waited < kLongestTrustedWait)
        rate_.roundTrip.observe(rtt, now);
    }
  }
  while (!sent_.empty() && sent_.front().open == 0) sent_.pop_front();
  // Answers alone do not reset the back-off: a sender that waits its turn would probe flat out.
  if (news) restartProbeTimer(now);
  if (packet.header.flags & kAsksAgain) probeAt_ = now;

  const uint32_t marked = std::max(0, distance(marked_, ack.marked));
  marked_ += marked;
  // Shared memory has no switch to spare: its delays are those of the scheduler.
  if (feedback.arrived + feedback.lost > 0 && !options_.isLocal(peer_)) {
    feedback.marked = std::min(marked, feedback.arrived);
    feedback.busy = now - std::max(waitingSince_, rate_.lastCut());
    waitingSince_ = now;
    counters_.rateCuts += rate_.observe(feedback, groupRate, now);
  }
  return true;
}

void Outbound::resolve(Sent& sent, uint64_t arrived, uint64_t lost, RateControl::Feedback& feedback,
                       const OnLoss& onLoss) {
  sent.open &= ~(arrived | lost);
  if (sent.header.kind != Kind::Data) {
    if (arrived) {
      messages_.erase(sent.header.index);
    } else {
      messagesDue_.push_back(sent.header.index);
    }
    return;
  }
  const uint32_t came = __builtin_popcountll(arrived), missed = __builtin_popcountll(lost);
  inFlight_ -= came + missed;
  uint32_t overflowed = 0;
  if (!lost) lostInARow_ = 0;
  for (uint32_t place = 0; lost && place < sent.count; ++place) {
    if (arrived >> place & 1) lostInARow_ = 0;
    if (!(lost >> place & 1)) continue;
    overflowed += ++lostInARow_ >= kRunThatMeansOverflow;
    Header packet = sent.header;
    packet.index += place;
    onLoss(packet);
  }
  if (sent.at < rate_.lastCut()) return;
  feedback.arrived += came;
  feedback.lost += missed;
  feedback.overflowed += overflowed;
}

void Outbound::restartProbeTimer(Time now) {
  probeInterval_ = kFirstProbe;
  probeAt_ = now + probeInterval_;
}

void Outbound::close() {
  closed_ = true;
  sent_.clear();
  messages_.clear();
  messagesDue_.clear();
}

}  // namespace optireduce
