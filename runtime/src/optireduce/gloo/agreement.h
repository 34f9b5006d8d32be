// Setting a group up over Gloo's connections. Each step succeeds on every rank or fails on every
// rank with the same words, so that none is left waiting.
#pragma once

#include "gloo/context.h"
#include "optireduce/engine.h"

namespace optireduce {

struct Agreement {
  // The group uses as many engines as its rank with the fewest has.
  struct Member {
    Engine* engine;
    std::vector<Route> routes;
    std::shared_ptr<Neighbours> neighbours;  // or none
  };

  SessionOptions options;
  std::vector<Member> members;
  bool hasSecondNic = false;  // on any rank
};

Agreement agree(const std::shared_ptr<gloo::Context>& context, Settings settings);

// Runs the step on this rank, and throws on all ranks if it threw on any.
void together(const std::shared_ptr<gloo::Context>& context, const std::function<void()>& step);

}  // namespace optireduce
