#include "optireduce/protocol/incast.h"

#include <algorithm>

#include "optireduce/protocol/layout.h"

namespace optireduce {

namespace {

using namespace std::chrono_literals;

// Rather than share the budget more thinly than this, senders take turns.
constexpr uint32_t kSmallestWindow = 16;
// Turns are short, so that a deadline finds all senders about equally far.
constexpr uint32_t kWindowsPerTurn = 2;
constexpr Duration kLongestGrant = 10ms;
constexpr Duration kSilentTurn = 2ms;

}  // namespace

std::vector<int> networkSenders(const SessionOptions& options) {
  const Layout layout(options.group, 0, 0);
  std::vector<int> senders;
  for (int level = 0; level < layout.levels(); ++level) {
    for (int place = 0; place < layout.members(level); ++place) {
      const int peer = layout.member(level, place);
      if (peer != layout.rank() && !options.isLocal(peer)) senders.push_back(peer);
    }
  }
  return senders;
}

Incast::Incast(const SessionOptions& options)
    : options_(options),
      senders_(std::max<int>(networkSenders(options).size(), 1)),
      most_(std::clamp<int>(options.budget / kSmallestWindow, 1, senders_)),
      limit_(most_),
      peers_(options.group.ranks) {}

// A sender's share of what the path holds, and of what may queue beyond that.
uint32_t Incast::window(int peer) const {
  const double onPath = kPipeHeadroom * arrivals_.packetsIn(peers_[peer].roundTrip);
  return std::clamp<double>((options_.budget + onPath) / most_, 1, kMostCredit);
}

uint32_t Incast::credit(int peer) const {
  if (options_.isLocal(peer)) return options_.localCredit[peer];
  if (everyoneMaySend() || peers_[peer].state == State::Sending) return window(peer);
  if (peers_[peer].state == State::Waiting) return 0;
  // Enough to ask for a turn, and little enough that all may ask at once.
  return std::max<uint32_t>(1, window(peer) * limit_ / senders_);
}

uint32_t Incast::lead(int peer) const {
  if (options_.isLocal(peer)) return (options_.localCredit[peer] + 1) / 2;
  return everyoneMaySend() ? window(peer) : UINT32_MAX;
}

void Incast::heard(int rank, uint32_t packets, bool drained, Duration roundTrip, Time now) {
  if (options_.isLocal(rank)) return;
  arrivals_.observe(packets, roundTrip, now);
  Peer& peer = peers_[rank];
  peer.roundTrip = roundTrip;
  if (everyoneMaySend()) return;
  peer.drained = drained;
  peer.lastHeard = now;
  peer.packets += packets;
  if (peer.state == State::Idle && !drained) {
    peer.state = State::Waiting;
    waiting_.push_back(rank);
  }
}

std::vector<int> Incast::rotate(Time now) {
  const auto leaves = [&](int rank) {
    Peer& peer = peers_[rank];
    if (peer.drained || now - peer.lastHeard >= kSilentTurn + peer.roundTrip) {
      peer.state = State::Idle;
    } else if (!waiting_.empty() && (peer.packets >= kWindowsPerTurn * window(rank) ||
                                     now - peer.began >= kLongestGrant + 4 * peer.roundTrip)) {
      peer.state = State::Waiting;
      waiting_.push_back(rank);
    }
    return peer.state != State::Sending;
  };
  sending_.erase(std::remove_if(sending_.begin(), sending_.end(), leaves), sending_.end());

  std::vector<int> called;
  while (!waiting_.empty() && static_cast<int>(sending_.size()) < limit_) {
    const int rank = waiting_.front();
    waiting_.pop_front();
    peers_[rank] = {State::Sending, peers_[rank].drained, 0, now, now, peers_[rank].roundTrip};
    sending_.push_back(rank);
    called.push_back(rank);
  }
  return called;
}

void Incast::adapt(bool congested) {
  limit_ = congested ? (limit_ + 1) / 2 : std::min(limit_ + 1, most_);
}

}  // namespace optireduce
