// What a process has one of: the engine with its datapath, and the counters.
#pragma once

#include "optireduce/engine.h"
#include "optireduce/gloo/estimates.h"

namespace optireduce {

class Runtime {
 public:
  static Runtime& get();

  // Starts the engine on first use. `dpdkObstacle`, if not empty, says why DPDK cannot serve.
  Engine& engine(const Settings& settings, Ipv4 address, const std::string& dpdkObstacle);

  // The counters as a JSON object.
  std::string statistics();

  Estimates estimates;
  std::atomic<uint64_t> ringOperations{0};
  std::atomic<uint64_t> bcubeOperations{0};
  std::atomic<uint64_t> transposeOperations{0};

 private:
  std::mutex mutex_;
  std::unique_ptr<Engine> engine_;
  std::string fallbackReason_, rail_;
};

std::string jsonString(const std::string& value);

}  // namespace optireduce
