#include "optireduce/cores.h"

#include <unistd.h>

#include <fstream>
#include <numeric>

#include "check.h"

namespace {

namespace fs = std::filesystem;

// A stand-in for one interface's directory in /sys.
Cores chosen(const std::string& speed, const std::string& near, int cpus, Company company = {},
             const Settings& settings = {}) {
  const fs::path port = fs::temp_directory_path() / text("optireduce-cores-", getpid());
  fs::create_directories(port / "device");
  std::ofstream(port / "speed") << speed << "\n";
  std::ofstream(port / "device/local_cpulist") << near << "\n";
  std::vector<int> allowed(cpus);
  std::iota(allowed.begin(), allowed.end(), 0);
  const Cores cores = chooseCores(settings, company, port, allowed);
  fs::remove_all(port);
  return cores;
}

}  // namespace

TEST(a_rank_takes_the_threads_that_its_link_needs_and_its_host_can_spare) {
  for (const char* slow : {"1000", "25000", "-1", ""}) CHECK(chosen(slow, "0-63", 64).threads == 1);
  CHECK(chosen("100000", "0-63", 64).threads == 4);
  CHECK(chosen("800000", "0-63", 64).threads == 8);
  CHECK(chosen("100000", "0-63", 8).threads == 2);
  CHECK(chosen("100000", "0-63", 2).threads == 1);
  CHECK(chosen("400000", "0-2", 64).threads == 3);
  // Eight GPUs: on eight rails, on one port, and with no other host.
  CHECK(chosen("400000", "0-55,112-167", 224, {8, 1}).threads == 7);
  CHECK(chosen("200000", "0-55,112-167", 224, {8, 8}).threads == 1);
  CHECK(chosen("400000", "0-55,112-167", 224, {8, 1, false}).threads == 1);

  Settings settings;
  settings.late = Late::Carry;
  CHECK(chosen("100000", "0-63", 64, {}, settings).threads == 1);
  settings = {};
  settings.threads = 3;
  CHECK(chosen("1000", "0", 1, {}, settings).threads == 3);
}

TEST(threads_keep_to_the_allowed_cpus_near_the_port) {
  CHECK((chosen("100000", "1-2,5,7-9", 8).nearPort == std::vector{1, 2, 5, 7}));
  CHECK(chosen("100000", "32-63", 16).nearPort.empty());
  CHECK(chosen("100000", "32-63", 16).threads == 4);
  Settings secondNic;
  secondNic.device = "eth2";
  CHECK(chosen("100000", "0-3", 8, {}, secondNic).nearPort.empty());
}
