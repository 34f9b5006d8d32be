// How many threads carry a rank's collectives, and on which CPUs.
#pragma once

#include <filesystem>
#include <vector>

#include "optireduce/settings.h"

namespace optireduce {

// The ranks of the first group that are on this host, this one included.
struct Company {
  int onHost = 1;
  int onPort = 1;
  bool hasOtherHosts = true;
};

struct Cores {
  int threads = 1;
  std::vector<int> nearPort;  // of those allowed; none if it is not known
};

std::vector<int> allowedCpus();
// Does nothing with an empty list.
bool confineThisThread(const std::vector<int>& cpus);

// `port` is the interface's directory in /sys.
Cores chooseCores(const Settings& settings, const Company& company,
                  const std::filesystem::path& port, const std::vector<int>& allowed);

}  // namespace optireduce
