#include "optireduce/engine.h"

#include <poll.h>

#include <deque>

#include "check.h"

// Real threads and sockets on loopback, for the thread sanitizer above all.
TEST(many_threads_share_an_engine) {
  constexpr int kRanks = 3, kThreads = 6;
  std::deque<Engine> engines;
  std::vector<Route> routes;
  for (int rank = 0; rank < kRanks; ++rank) {
    engines.emplace_back([] { return openUdp({}, *parseIpv4("127.0.0.1")); }, std::nullopt);
    routes.push_back({engines.back().attachment().endpoint, {}});
  }
  for (int rank = 0; rank < kRanks; ++rank) {
    SessionOptions options;
    options.group = {9, rank, kRanks, 1440};
    options.timeout = 1min;
    engines[rank].addSession(options, routes);
  }

  std::vector<std::future<bool>> results;
  for (int index = 0; index < kRanks * kThreads; ++index) {
    results.push_back(std::async(std::launch::async, [&engines, index] {
      const uint32_t rank = index % kRanks, tag = index / kRanks;
      std::vector<double> values(30011, rank + tag);
      std::promise<bool> succeeded;
      const Bucket bucket{reinterpret_cast<uint8_t*>(values.data()), values.size(),
                          ElementType::Float64};
      engines[rank].withSession(9, [&](Session& session) {
        session.start({bucket, tag, [&](auto& outcome) { succeeded.set_value(!outcome.failure); }});
      });
      const bool finished = succeeded.get_future().get();
      engines[rank].status();
      return finished && values == std::vector<double>(values.size(), 3 + kRanks * tag);
    }));
  }
  for (auto& result : results) CHECK(result.get());
  CHECK(engines[0].status().counters.operations == kThreads);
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
