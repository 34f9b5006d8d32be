#include "optireduce/protocol/rate_control.h"

#include <algorithm>

namespace optireduce {

namespace {
constexpr double kPacketsPerRound = 32;
constexpr double kBurstPackets = 8;
constexpr Duration kShortestSleep = std::chrono::microseconds(200);
constexpr Duration kLongestBurst = std::chrono::milliseconds(1);
constexpr double kToleratedOverflow = 0.02;
constexpr double kOverflowBackoff = 0.7;
constexpr double kNarrowestWindow = 4;
}  // namespace

RateControl::RateControl(const SessionOptions& options, uint32_t credit)
    : options_(options), credit_(credit) {}

void RateControl::allow(uint32_t credit, int senders) {
  credit_ = credit;
  widestCredit_ = std::max(widestCredit_, credit);
  const double growth = 1.0 * std::exchange(senders_, senders) / senders;
  rate_ *= growth;
  window_ = std::max(kNarrowestWindow, window_ * growth);
}

// A long path's window is spread over its round trip. In one burst, the Acks for the opposite
// direction would queue behind it, and the two directions would take turns to be idle.
double RateControl::pace() const {
  const double rtt = roundTrip.value().count();
  return rtt > 0 ? std::min(rate_, std::max(window(), 1u) * options_.group.chunkBytes / rtt)
                 : rate_;
}

uint32_t RateControl::burst() const {
  const double packets = pace() * kLongestBurst.count() / options_.group.chunkBytes;
  return std::clamp<double>(packets, kBurstPackets, UINT32_MAX);
}

void RateControl::sent(uint32_t packets, Time now) {
  const double interval = options_.group.chunkBytes / pace();
  const Duration saved = std::max(fromNanoseconds(kBurstPackets * interval), kShortestSleep);
  nextAt_ = std::max(nextAt_, now - saved) + fromNanoseconds(packets * interval);
}

// On a slow link our own window takes longer to drain than the RTT marks, and is no congestion.
double RateControl::delayScale(double groupRate) const {
  if (groupRate == 0) return std::numeric_limits<double>::infinity();
  const double drain = options_.budget * options_.group.chunkBytes / groupRate;
  return std::max(1.0, 2 * drain / (options_.tuning.rttHighUs * 1e3));
}

bool RateControl::adjustRate(double groupRate) {
  if (round_.rtt == Duration::max()) return false;
  const Tuning& tuning = options_.tuning;
  // A long path is no congestion either.
  const Duration ofPath = fromNanoseconds(kPipeHeadroom * roundTrip.value().count());
  const Duration queued = std::max(round_.rtt - ofPath, Duration(0));
  const double rtt = queued.count(), previous = std::exchange(previousRtt_, queued).count();
  const double scale = 1e3 * delayScale(groupRate), step = tuning.rateStepMbit / 8e3;
  const double offered =
      (round_.arrived + round_.lost) * options_.group.chunkBytes / (round_.busy.count() + 1.0);
  // A queue that is already draining needs no second cut.
  if (rtt > tuning.rttHighUs * scale && rtt >= previous) {
    const double factor = 1 - tuning.rateBackoff * (1 - tuning.rttHighUs * scale / rtt);
    // Half of this peer's usual share at least, so that pacing alone never misses a deadline.
    rate_ = std::max({step, groupRate / senders_ / 2, std::min(rate_, offered) * factor});
    return true;
  }
  if ((rtt < tuning.rttLowUs * scale || rtt <= previous) && rate_ < 2 * offered) {
    rate_ += std::max(step, rate_ / 32);
  }
  return false;
}

bool RateControl::adjustWindow() {
  const double packets = round_.arrived + round_.lost;
  double factor = 1 - options_.tuning.rateBackoff * round_.marked / packets / 2;
  if (round_.overflowed > kToleratedOverflow * packets) {
    factor = std::min(kOverflowBackoff, round_.arrived / packets);
  }
  if (factor == 1) {
    if (window_ < credit_) window_ += std::max(1.0, window_ / 32);
    return false;
  }
  window_ = std::max(kNarrowestWindow, std::min<double>(window_, widestCredit_) * factor);
  return true;
}

bool RateControl::observe(const Feedback& feedback, double groupRate, Time now) {
  round_ = {round_.busy + feedback.busy,     round_.arrived + feedback.arrived,
            round_.lost + feedback.lost,     round_.overflowed + feedback.overflowed,
            round_.marked + feedback.marked, std::min(round_.rtt, feedback.rtt)};
  const uint32_t packets = round_.arrived + round_.lost;
  const bool timed = round_.rtt != Duration::max();
  if (packets < std::min(kPacketsPerRound, window_) || (timed && round_.busy < round_.rtt)) {
    return false;
  }
  const bool slower = adjustRate(groupRate), narrower = adjustWindow();
  if (slower || narrower) lastCut_ = now;
  round_ = {};
  return slower || narrower;
}

}  // namespace optireduce
