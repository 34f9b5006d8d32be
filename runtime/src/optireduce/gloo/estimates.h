// Which sums may have a deadline. Gloo cannot tell us that a buffer holds gradients, so whoever
// knows it marks the buffer's address for as long as its all-reduce lasts.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "optireduce/settings.h"

namespace optireduce {

class Estimates {
 public:
  // While the demands add up to more than 0, no sum that starts has a deadline.
  void demandExact(int change) { exactDemands_ += change; }

  void mark(const void* bucket) {
    const std::lock_guard lock(mutex_);
    skipped_[bucket] = false;
  }
  // Returns whether the bucket's sum was skipped.
  bool unmark(const void* bucket) {
    const std::lock_guard lock(mutex_);
    const auto marked = skipped_.extract(bucket);
    return marked && marked.mapped();
  }

  bool allowedFor(const void* bucket) {
    const Approximate choice = Settings::current().approximate;
    if (exactDemands_ > 0 || choice == Approximate::None) return false;
    const std::lock_guard lock(mutex_);
    return choice == Approximate::All || skipped_.count(bucket);
  }
  void noteSkipped(const void* bucket) {
    const std::lock_guard lock(mutex_);
    if (const auto marked = skipped_.find(bucket); marked != skipped_.end()) marked->second = true;
  }

 private:
  std::atomic<int> exactDemands_{0};
  std::mutex mutex_;
  std::map<const void*, bool> skipped_;  // of each marked bucket
};

}  // namespace optireduce
