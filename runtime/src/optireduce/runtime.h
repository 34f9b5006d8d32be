// What a process has one of: its engines with their datapaths, and the counters.
#pragma once

#include <deque>

#include "optireduce/cores.h"
#include "optireduce/engine.h"
#include "optireduce/gloo/estimates.h"
#include "optireduce/local/relay.h"

namespace optireduce {

class Runtime {
 public:
  static Runtime& get();

  // Where the rank finds itself in a group.
  struct Situation {
    Ipv4 address;
    Company company = {};
    std::string dpdkObstacle = {};  // if not empty, why DPDK cannot serve
    // For a port that a relay is to drive. The first of its ranks starts that.
    std::optional<Ticket> ticket = {};
    std::optional<Mailbox> relayToStart = {};
  };

  // Whether the rank has yet to start, and would then need a relay if it shared its port.
  bool wouldJoinRelay(const Settings& settings, Ipv4 address);
  // Starts them on first use.
  std::vector<Engine*> engines(const Settings& settings, Situation situation);

  // The counters as a JSON object.
  std::string statistics();

  Estimates estimates;
  std::atomic<uint64_t> ringOperations{0};
  std::atomic<uint64_t> bcubeOperations{0};
  std::atomic<uint64_t> transposeOperations{0};

 private:
  void start(const Settings& settings, Situation& situation);
  Datapaths open(const Settings& settings, Situation& situation, int threads);

  std::mutex mutex_;
  std::deque<Engine> engines_;
  std::string fallbackReason_, rail_;
};

std::string jsonString(const std::string& value);

}  // namespace optireduce
