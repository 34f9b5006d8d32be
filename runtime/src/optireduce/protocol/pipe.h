// The two measures of what a path holds when nothing queues on it: its rate and its round trip.
#pragma once

#include <algorithm>

#include "optireduce/protocol/options.h"

namespace optireduce {

// A window is this much larger than the path, as Acks come in steps and the rate may be able to
// grow.
constexpr double kPipeHeadroom = 1.5;

// Of the last 10 to 20 seconds, since a route can change. It is 0 until there has been one.
class ShortestRoundTrip {
 public:
  Duration value() const { return shortest_ == Duration::max() ? Duration(0) : shortest_; }

  void observe(Duration rtt, Time now) {
    if (now - epochBegan_ > kEpoch) {
      shortest_ = std::exchange(shortestInEpoch_, Duration::max());
      epochBegan_ = now;
    }
    shortestInEpoch_ = std::min(shortestInEpoch_, rtt);
    shortest_ = std::min(shortest_, rtt);
  }

 private:
  static constexpr Duration kEpoch = std::chrono::seconds(10);

  Duration shortest_ = Duration::max(), shortestInEpoch_ = Duration::max();
  Time epochBegan_{0};
};

// The best rate at which packets have lately come in.
class ArrivalRate {
 public:
  double packetsIn(Duration time) const { return perNanosecond_ * time.count(); }

  // A sample spans two round trips, so that one window's burst is not taken for the rate.
  void observe(uint32_t packets, Duration rtt, Time now) {
    const Duration span = std::max(2 * rtt, kShortestSample), elapsed = now - began_;
    if (elapsed >= span) {
      const bool paused = elapsed > 2 * span;  // which says nothing against the path
      perNanosecond_ =
          std::max(1.0 * packets_ / elapsed.count(), perNanosecond_ * (paused ? 1 : kMemory));
      began_ = now;
      packets_ = 0;
    }
    packets_ += packets;
  }

 private:
  static constexpr Duration kShortestSample = std::chrono::microseconds(500);
  static constexpr double kMemory = 0.98;

  double perNanosecond_ = 0;
  Time began_{0};
  uint64_t packets_ = 0;
};

}  // namespace optireduce
