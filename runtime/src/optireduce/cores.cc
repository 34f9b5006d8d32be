#include "optireduce/cores.h"

#include <sched.h>

#include <algorithm>
#include <fstream>

#include "optireduce/net/rails.h"

namespace optireduce {

namespace {

// One thread on DPDK carries about 40 Gbit/s with jumbo frames, and one on sockets less.
constexpr int kMbitPerThread = 25'000;
constexpr int kMostByDefault = 8;
// The rest are left to training.
constexpr int kCpusPerThread = 4;

// The file reads like "0-7,16-23".
std::vector<int> listedAmong(const std::vector<int>& allowed, const std::filesystem::path& file) {
  std::vector<int> cpus;
  std::ifstream in(file);
  for (int first, last; in >> first; in.ignore()) {
    last = first;
    if (in.peek() == '-') in.ignore() >> last;
    std::copy_if(allowed.begin(), allowed.end(), std::back_inserter(cpus),
                 [&](int cpu) { return cpu >= first && cpu <= last; });
  }
  return cpus;
}

}  // namespace

std::vector<int> allowedCpus() {
  cpu_set_t set;
  std::vector<int> cpus;
  if (sched_getaffinity(0, sizeof set, &set) != 0) return cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

bool confineThisThread(const std::vector<int>& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (int cpu : cpus) CPU_SET(cpu, &set);
  return cpus.empty() || sched_setaffinity(0, sizeof set, &set) == 0;
}

Cores chooseCores(const Settings& settings, const Company& company,
                  const std::filesystem::path& port, const std::vector<int>& allowed) {
  Cores cores;
  const std::filesystem::path device = deviceOf(port);
  // With a second NIC, this port is not the one that carries the data.
  if (company.hasOtherHosts && settings.device.empty() && !device.empty()) {
    cores.nearPort = listedAmong(allowed, device / "local_cpulist");
  }
  if (settings.threads > 0 || !settings.canStripe() || !company.hasOtherHosts) {
    cores.threads = std::max(settings.threads, 1);
    return cores;
  }
  int mbit = 0;  // -1 or unreadable where the driver does not know
  std::ifstream(port / "speed") >> mbit;
  const int needed = (mbit / company.onPort + kMbitPerThread - 1) / kMbitPerThread;
  int spare = allowed.size() / company.onHost / kCpusPerThread;
  if (!cores.nearPort.empty()) spare = std::min<int>(spare, cores.nearPort.size() / company.onPort);
  cores.threads = std::clamp(std::min(needed, spare), 1, kMostByDefault);
  return cores;
}

}  // namespace optireduce
