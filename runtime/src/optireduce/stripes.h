// A group's sessions, one on each of the rank's engines. A large collective is cut into a stripe
// for each, so that the engines share nothing, and the protocol knows of no threads.
#pragma once

#include "optireduce/engine.h"

namespace optireduce {

class Stripes {
 public:
  // When to give up on the other ranks.
  struct Patience {
    std::optional<std::chrono::milliseconds> timeout;
    const char* advice = "";                  // for the end of the error
    std::function<void()> meanwhile = [] {};  // called every few milliseconds of the wait
  };

  // Each engine has a session for the group's job.
  Stripes(std::vector<Engine*> engines, const GroupShape& group)
      : engines_(std::move(engines)), group_(group) {}

  const std::vector<Engine*>& engines() const { return engines_; }
  void withEach(const std::function<void(Session&)>& action) const;
  // Blocks until the bucket is the caller's again. Any number of threads may be in here.
  Outcome run(const Request& request, const Patience& patience) const;

 private:
  std::vector<Request> cut(const Request& request) const;
  Outcome join(const Request& whole, const std::vector<Outcome>& outcomes) const;

  std::vector<Engine*> engines_;
  GroupShape group_;
};

}  // namespace optireduce
