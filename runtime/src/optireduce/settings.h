// The runtime's environment variables. A value that cannot be read is an error that names it.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "optireduce/protocol/options.h"

namespace optireduce {

enum class Algorithm { Ring, Bcube, Transpose, Optireduce };
enum class DatapathChoice { Auto, PreferDpdk, Dpdk, Udp };
enum class Approximate { Gradients, All, None };
enum class Late { Wait, Carry };
enum class HadamardChoice { Auto, On, Off };

constexpr int kMostThreads = 16;

struct Settings {
  Algorithm algorithm = Algorithm::Ring;
  DatapathChoice datapath = DatapathChoice::Auto;
  std::string interface;  // empty: whichever holds Gloo's address
  std::string device;     // a second NIC for DPDK
  std::string addressMapPath = "dpdk.cfg";
  std::optional<Duration> timeout;
  std::optional<int> core;
  int threads = 0;  // 0: as many as the link needs
  bool senderStopsAtDeadline = false;
  bool nativeXdp = false;
  bool sharedMemory = true;
  size_t minBytes = 64 * 1024;
  Approximate approximate = Approximate::Gradients;
  Late late = Late::Wait;
  int maxLag = SessionOptions().maxLag;
  uint8_t dscp = 16;
  LossPolicy loss;
  Tuning tuning;
  int groups = 0;  // 0: one for each host
  HadamardChoice hadamard = HadamardChoice::Auto;
  std::vector<std::string> rails;
  int localRank = 0;
  std::optional<std::vector<std::string>> visibleGpus;

  // A stand-in needs whole buckets, and without repair ranks differ on what a stripe lost.
  bool canStripe() const { return late == Late::Wait && loss.repair; }

  using Lookup = std::function<const char*(const char*)>;
  static Settings read(const Lookup& lookup);
  // This process's environment, as it was on first use.
  static const Settings& current();
};

inline const char* nameOf(Approximate choice) {
  constexpr const char* kNames[] = {"gradients", "all", "none"};
  return kNames[static_cast<int>(choice)];
}

}  // namespace optireduce
