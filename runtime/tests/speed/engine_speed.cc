// What the engine costs with no NIC and no kernel: one thread runs two ranks over a DPDK port that
// loops back in memory. docs/performance.md says how to build it.
//
// The rule: 25 MB all-reduces take turns with memcpy()s of the same buckets, and the medians of the
// thread's CPU time are compared. In each, every byte of both buckets is sent and received once.
#include <sys/mman.h>

#include <cstdio>
#include <ctime>
#include <deque>
#include <fstream>

#include "optireduce/channel.h"
#include "optireduce/dpdk/dpdk.h"

using namespace optireduce;

namespace {

constexpr size_t kBytes = 25 << 20;
constexpr int kRanks = 2, kRounds = 51;

template <typename Action>
double cpuSeconds(Action action) {
  const std::clock_t began = std::clock();
  action();
  return 1.0 * (std::clock() - began) / CLOCKS_PER_SEC;
}

double median(std::vector<double> all) {
  std::sort(all.begin(), all.end());
  return all[all.size() / 2];
}

std::unique_ptr<Datapath> openLoop() {
  const Descriptor map(memfd_create("dpdk.cfg", 0), "create the address map");
  Settings settings;
  settings.device = "net_ring0";
  settings.addressMapPath = text("/proc/self/fd/", map.get());
  std::ofstream(settings.addressMapPath) << "127.0.0.1=00:00:00:00:00:00\n";
  return std::move(openDpdk(settings, *parseIpv4("127.0.0.1"), 1)[0]);
}

void allreduce(Datapath& port, std::deque<Channel>& ranks, Counters& counters,
               std::vector<std::vector<float>>& buckets) {
  const auto now = [] { return std::chrono::steady_clock::now().time_since_epoch(); };
  int finished = 0;
  for (int rank = 0; rank < kRanks; ++rank) {
    const Bucket bucket{reinterpret_cast<uint8_t*>(buckets[rank].data()), buckets[rank].size(),
                        ElementType::Float32};
    ranks[rank].session.start({bucket, 0, [&](const Outcome&) { ++finished; }, true});
  }
  const auto deliver = [&](const Arrival& train, const Endpoint& source) {
    ranks[1 - train.first.header.sender].takeFromNetwork(train, source, now());
  };
  while (finished < kRanks) {
    for (Channel& rank : ranks) {
      rank.session.poll(now());
      port.flush();
      while (forEachTrain(port.receive(), counters, deliver) > 0) continue;
    }
  }
}

}  // namespace

int main() try {
  const auto port = openLoop();
  const Attachment own = port->attachment();
  Counters counters;
  std::deque<Channel> ranks;
  for (int rank = 0; rank < kRanks; ++rank) {
    SessionOptions options;
    options.group = {1, rank, kRanks, (own.maxDatagram - kHeaderBytes) / 8 * 8};
    options.budget = options.tuning.inFlightKib * 1024 / own.maxDatagram;
    ranks.emplace_back(options, std::vector(kRanks, Route{own.endpoint}), nullptr, *port, counters);
  }
  const std::vector<float> ones(kBytes / sizeof(float), 1), twos(ones.size(), 2);
  std::vector<std::vector<float>> buckets(kRanks, ones);
  std::vector<double> copying, summing;
  for (int round = 0; round < kRounds; ++round) {
    copying.push_back(cpuSeconds([&] {
      for (auto& bucket : buckets) std::memcpy(bucket.data(), ones.data(), kBytes);
    }));
    summing.push_back(cpuSeconds([&] { allreduce(*port, ranks, counters, buckets); }));
    if (buckets[0] != twos || buckets[1] != twos) throw Error("a sum was wrong");
  }
  const double gigabits = kRanks * kBytes * 8 / 1e9;
  std::printf(
      "MTU %zu: the engine sends and receives %.1f Gbit/s, and memcpy copies %.1f: %.2f copies\n",
      own.maxDatagram + kIpAndUdpBytes, gigabits / median(summing), gigabits / median(copying),
      median(summing) / median(copying));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
