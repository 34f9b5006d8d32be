#include "optireduce/engine.h"

#include <poll.h>

#include <deque>

#include "check.h"

namespace {

constexpr int kRanks = 4, kThreads = 6;

// Real threads, sockets on loopback and shared memory, for the thread sanitizer above all.
// Each run of `onHost` ranks shares memory. Returns the first rank's counters.
Counters sumOnManyThreads(int onHost, int socketBufferBytes = kSocketBufferBytes) {
  std::deque<Engine> engines;
  std::vector<Route> routes;
  std::vector<std::shared_ptr<Neighbours>> neighbours;
  for (int rank = 0; rank < kRanks; ++rank) {
    engines.emplace_back([&] { return openUdp({}, *parseIpv4("127.0.0.1"), socketBufferBytes); },
                         std::nullopt);
    routes.push_back({engines.back().attachment().endpoint, {}});
    neighbours.push_back(std::make_shared<Neighbours>(rank));
  }
  for (int rank = 0; rank < kRanks; ++rank) {
    std::map<int, Neighbours::Invitation> here;
    for (int peer = 0; peer < kRanks; ++peer) {
      if (peer != rank && peer / onHost == rank / onHost)
        here[peer] = neighbours[peer]->invitation();
    }
    neighbours[rank]->offerTo(here);
  }
  for (int rank = 0; rank < kRanks; ++rank) {
    neighbours[rank]->acceptOffers();
    SessionOptions options;
    // Large chunks are sent from the bucket, and small ones from a copy.
    options.group = {9, rank, kRanks, onHost == 2 ? 1440u : kChunkBytesWithinHost, kRanks / onHost};
    options.localCredit = neighbours[rank]->credits(options.group);
    options.budget = engines[rank].attachment().capacityFor(networkSenders(options));
    options.timeout = 1min;
    engines[rank].addSession(options, routes, neighbours[rank]);
  }

  std::vector<std::future<bool>> results;
  for (int index = 0; index < kRanks * kThreads; ++index) {
    results.push_back(std::async(std::launch::async, [&engines, index] {
      const uint32_t rank = index % kRanks, tag = index / kRanks;
      std::vector<double> values(130'003, rank + tag);
      std::promise<bool> succeeded;
      const Bucket bucket{reinterpret_cast<uint8_t*>(values.data()), values.size(),
                          ElementType::Float64};
      engines[rank].withSession(9, [&](Session& session) {
        session.start({bucket, tag, [&](auto& outcome) { succeeded.set_value(!outcome.failure); }});
      });
      const bool finished = succeeded.get_future().get();
      engines[rank].status();
      return finished && values == std::vector<double>(values.size(), 6 + kRanks * tag);
    }));
  }
  for (auto& result : results) CHECK(result.get());
  const Counters counters = engines[0].status().counters;
  CHECK(counters.operations == kThreads && counters.packetsRejected == 0);
  return counters;
}

}  // namespace

TEST(many_threads_share_an_engine) {
  for (int socketBufferBytes : {kSocketBufferBytes, 212992}) {
    CHECK(sumOnManyThreads(1, socketBufferBytes).packetsThroughMemory == 0);
  }
}

TEST(ranks_of_one_host_send_nothing_over_the_network) {
  const Counters counters = sumOnManyThreads(kRanks);
  CHECK(counters.packetsThroughMemory == counters.packetsSent && counters.packetsRepaired == 0);
  CHECK(counters.packetsSharingACopy > 0);
}

TEST(two_hosts_use_both_memory_and_the_network) {
  // Half of the bucket goes each way within the host, and a quarter each way between hosts.
  const Counters counters = sumOnManyThreads(2);
  const uint64_t chunks = kThreads * 130'003 * sizeof(double) / 1440;
  CHECK(counters.packetsThroughMemory > chunks && counters.groups == 2);
  CHECK(counters.packetsSent - counters.packetsThroughMemory > chunks / 2);
}

TEST(small_socket_buffers_are_made_up_for_by_one_for_each_sender) {
  constexpr int kUsualLimit = 212992;
  const Ipv4 address = *parseIpv4("127.0.0.1");
  const auto receiver = openUdp({}, address, kUsualLimit),
             sender = openUdp({}, address, kUsualLimit);
  const Attachment own = receiver->attachment();
  CHECK(sender->attachment().endpoint.port != own.endpoint.port);
  CHECK(own.capacityFor({1, 2, 3}) == 3 * own.capacity && own.capacityFor({1, 17}) == own.capacity);

  // All that the credit allows eight senders comes before anything is read.
  const std::vector<uint8_t> body(own.maxDatagram - kHeaderBytes);
  for (uint32_t sequence = 0; sequence < own.capacity; ++sequence) {
    for (uint16_t rank = 0; rank < 8; ++rank) {
      uint8_t head[kHeaderBytes];
      encode({Kind::Data, 0, rank, 9, sequence}, head);
      sender->send({own.endpoint},
                   {head, sizeof head, {body.data(), body.size()}, body.size(), 1, true});
      sender->flush();
    }
  }
  std::vector<uint32_t> next(8);
  for (pollfd ready{receiver->descriptor(), POLLIN, 0}; poll(&ready, 1, 200) > 0;) {
    for (const Datagram& datagram : receiver->receive()) {
      const Header header = decode(datagram.payload).value().header;
      CHECK(header.sequence == next[header.sender]++);
    }
  }
  CHECK(next == std::vector<uint32_t>(8, own.capacity));
}

TEST(an_engine_that_cannot_start_throws) {
  const auto open = [] { return openUdp({}, *parseIpv4("127.0.0.1")); };
  CHECK(mentions(errorOf([&] { Engine(open, CPU_SETSIZE - 1); }), "GLOO_DPDK_THREADS_OFFSET"));
}
