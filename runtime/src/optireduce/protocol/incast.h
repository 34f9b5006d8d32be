// Dynamic incast: how many peers may send to this rank at once, and whose turn it is.
#pragma once

#include <deque>
#include <vector>

#include "optireduce/protocol/pipe.h"

namespace optireduce {

// The peers whose Data comes over the network, unless some rank has to be worked around.
std::vector<int> networkSenders(const SessionOptions& options);

class Incast {
 public:
  static constexpr uint16_t kMostCredit = 32768;

  explicit Incast(const SessionOptions& options);

  int limit() const { return limit_; }
  // The Data packets that this peer may have on their way. Its Acks carry it.
  uint32_t credit(int peer) const;
  // How far terms must be let run ahead of this peer's sums, for the link to stay full.
  uint32_t lead(int peer) const;

  void heard(int peer, uint32_t packets, bool drained, Duration roundTrip, Time now);
  // Ends the turns that are over, and returns the peers whose turn has begun.
  std::vector<int> rotate(Time now);
  // After each operation: fewer senders if it met congestion, else more.
  void adapt(bool congested);

 private:
  enum class State : uint8_t { Idle, Waiting, Sending };
  struct Peer {
    State state = State::Idle;
    bool drained = false;
    uint32_t packets = 0;
    Time began{0}, lastHeard{0};
    Duration roundTrip{0};
  };

  uint32_t window(int peer) const;
  bool everyoneMaySend() const { return limit_ == senders_; }

  const SessionOptions& options_;
  int senders_, most_, limit_;
  ArrivalRate arrivals_;
  std::vector<Peer> peers_;
  std::vector<int> sending_;
  std::deque<int> waiting_;
};

}  // namespace optireduce
