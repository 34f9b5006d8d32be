#include "optireduce/dpdk/eal.h"

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <sched.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "optireduce/dpdk/port_choice.h"

namespace optireduce {

namespace {

size_t freeHugepageBytes(size_t kilobytesEach) {
  size_t pages = 0;
  std::ifstream(text("/sys/kernel/mm/hugepages/hugepages-", kilobytesEach, "kB/free_hugepages")) >>
      pages;
  return pages * kilobytesEach * 1024;
}

std::vector<std::string> arguments(const std::string& device, size_t memoryBytes, int processes,
                                   int cpu) {
  // No shared files, so that nothing needs root and nothing is left behind.
  std::vector<std::string> all{"optireduce",     "--lcores",       text("0@", cpu),
                               "--no-telemetry", "--iova-mode=va", "--log-level=*:error"};
  // Arm's usual hugepage is 512 MiB where its pages are 64 KiB.
  if (std::max({freeHugepageBytes(2 << 10), freeHugepageBytes(512 << 10),
                freeHugepageBytes(1 << 20)}) >= memoryBytes * processes) {
    all.insert(all.end(), {"--in-memory", "--single-file-segments"});
  } else {
    all.insert(all.end(), {"--no-huge", "--no-shconf", "-m", text(memoryBytes >> 20)});
  }
  // The device and its options are one argument, or the options never reach it.
  if (isPciAddress(device)) {
    all.insert(all.end(), {"--allow", device});
  } else {
    all.insert(all.end(), {"--no-pci", "--vdev", device});
  }
  return all;
}

}  // namespace

uint16_t startEal(const std::string& device, size_t memoryBytes, int processes) {
  static bool started = false;
  if (std::exchange(started, true)) throw Error("DPDK failed to start earlier in this process");

  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  static std::vector<std::string> kept;  // DPDK holds on to some of these
  kept = arguments(device, memoryBytes, processes, sched_getcpu());
  std::vector<char*> argv;
  for (std::string& argument : kept) argv.push_back(argument.data());
  argv.push_back(nullptr);
  rte_openlog_stream(stderr);
  const int result = rte_eal_init(kept.size(), argv.data());
  const int error = rte_errno;
  sched_setaffinity(0, sizeof cpus, &cpus);
  if (result < 0) throw Error("DPDK did not start: ", rte_strerror(error));

  const uint16_t port = rte_eth_find_next(0);
  if (port == RTE_MAX_ETHPORTS) {
    throw Error("DPDK found no port at ", device, ". Its driver must be built in (see ",
                "dpdk_extra_drivers), and the job started with optireduce-run");
  }
  return port;
}

}  // namespace optireduce
