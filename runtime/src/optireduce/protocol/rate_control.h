// Holds back the Data for one peer. It is there to prevent collapse, and so does nothing until a
// queue shows itself. Delay lowers the rate, as in TIMELY. Congestion marks and overflow narrow a
// window, which unlike a rate cannot leave the link idle once the queue has drained.
#pragma once

#include <algorithm>
#include <limits>

#include "optireduce/protocol/pipe.h"

namespace optireduce {

class RateControl {
 public:
  // What one Ack told.
  struct Feedback {
    Duration busy{0};  // time spent waiting for it
    uint32_t arrived = 0, lost = 0;
    uint32_t overflowed = 0;  // lost in runs, as a full queue loses them and chance does not
    uint32_t marked = 0;
    Duration rtt = Duration::max();
  };

  RateControl(const SessionOptions& options, uint32_t credit);

  bool allows(Time now) const { return now >= nextAt_; }
  // The most packets to send at once: a slow rate must not come in long bursts.
  uint32_t burst() const;
  void sent(uint32_t packets, Time now);
  // The Data packets that may be on their way, of those that the receiver allows.
  uint32_t window() const { return std::min<double>(window_, credit_); }
  // What the latest Ack allows. This sender's part grows when fewer share the receiver.
  void allow(uint32_t credit, int senders);
  // Packets sent before this say nothing about the present rate.
  Time lastCut() const { return lastCut_; }
  // `groupRate` is Deadline::rate(). Returns whether the rate or the window was cut.
  bool observe(const Feedback& feedback, double groupRate, Time now);

  ShortestRoundTrip roundTrip;

 private:
  double pace() const;
  double delayScale(double groupRate) const;
  bool adjustRate(double groupRate);
  bool adjustWindow();

  const SessionOptions& options_;
  double rate_ = std::numeric_limits<double>::infinity();  // bytes in a nanosecond
  double window_ = std::numeric_limits<double>::infinity();
  uint32_t credit_, widestCredit_ = 0;
  int senders_ = 1;
  Time nextAt_{0}, lastCut_{0};
  Feedback round_;
  Duration previousRtt_{0};
};

}  // namespace optireduce
