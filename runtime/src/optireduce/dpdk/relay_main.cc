// optireduce-relay ADDRESS IN OUT LINE [IN OUT LINE ...]
// The runtime starts this with a ticket's descriptors for each rank; see local/relay.h.
#include <csignal>
#include <cstdio>

#include "optireduce/cores.h"
#include "optireduce/dpdk/dpdk.h"
#include "optireduce/net/kernel.h"

using namespace optireduce;

namespace {

// Gloo's connections are among the others, and must close when their rank dies.
void closeAllBut(const std::vector<int>& kept) {
  const std::vector<std::filesystem::path> open(
      std::filesystem::directory_iterator("/proc/self/fd"), {});
  for (const auto& entry : open) {
    const int each = std::stoi(entry.filename());
    if (each > STDERR_FILENO && !std::count(kept.begin(), kept.end(), each)) close(each);
  }
}

}  // namespace

int main(int count, char** words) try {
  const auto address = count >= 5 && count % 3 == 2 ? parseIpv4(words[1]) : std::nullopt;
  if (!address)
    throw Error("OptiReduce starts this program by itself, for ranks that share a port");
  std::vector<int> given;
  for (int place = 2; place < count; ++place) given.push_back(std::stoi(words[place]));
  closeAllBut(given);
  // It ends when its last rank has. A rank may catch these, and go on to save a checkpoint.
  for (int each : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) std::signal(each, SIG_IGN);
  if (daemon(1, 1) != 0) throw Error("cannot detach: ", std::strerror(errno));

  std::vector<Ticket> tickets;
  for (auto each = given.begin(); each != given.end(); each += 3) {
    tickets.push_back({{each[0], "inherit"}, {each[1], "inherit"}, {each[2], "inherit"}});
  }
  runRelay(tickets, [&] {
    const Settings& settings = Settings::current();
    const std::string port = "/sys/class/net/" + Interface::holding(*address).name;
    confineThisThread(chooseCores(settings, {}, port, allowedCpus()).nearPort);
    return openDpdk(settings, *address, tickets.size());
  });
} catch (const std::exception& error) {
  std::fprintf(stderr, "optireduce-relay: %s\n", error.what());
  return 1;
}
