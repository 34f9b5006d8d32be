// When an all-reduce goes through the Hadamard transform, and taking it through.
#pragma once

#include <atomic>

#include "optireduce/protocol/request.h"
#include "optireduce/settings.h"

namespace optireduce {

class Encoding {
 public:
  using Run = std::function<Outcome(Request)>;

  Encoding(const Settings& settings, const GroupShape& group);

  // Any number of threads may be in here. The roll call settles what ranks differ on.
  Outcome allreduce(Request request, const Run& run);

 private:
  Outcome runEncoded(Request& request, const Run& run) const;

  HadamardChoice choice_;
  double lossPercent_;
  GroupShape group_;
  std::atomic<int64_t> operations_{0}, encodeUntil_{0};
};

}  // namespace optireduce
