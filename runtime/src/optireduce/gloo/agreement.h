// Setting a group up over Gloo's connections. Each step succeeds on every rank or fails on every
// rank with the same words, so that none is left waiting.
#pragma once

#include "gloo/context.h"
#include "optireduce/engine.h"

namespace optireduce {

struct Agreement {
  Engine* engine = nullptr;
  SessionOptions options;
  std::vector<Route> routes;
  std::shared_ptr<Neighbours> neighbours;  // or none
};

Agreement agree(const std::shared_ptr<gloo::Context>& context, const Settings& settings);

// Runs the step on this rank, and throws on all ranks if it threw on any.
void together(const std::shared_ptr<gloo::Context>& context, const std::function<void()>& step);

}  // namespace optireduce
