// The relay, with threads for processes, and sockets on loopback for DPDK.
#include "optireduce/local/relay.h"

#include <sys/socket.h>

#include <deque>

#include "loopback.h"
#include "optireduce/stripes.h"

namespace {

// Counts something, so that a tally can be told from none.
class CountingDatapath : public Loopback {
 public:
  const char* name() const override { return "dpdk"; }
  const char* steering() const override { return "dedicated"; }
  int descriptor() const override { return -1; }
  PortTally tally() override { return {1, 2, {came_, 4}}; }
  const std::vector<Datagram>& receive() override {
    const auto& batch = Loopback::receive();
    came_ += batch.size();
    return batch;
  }

 private:
  uint64_t came_ = 0;
};

struct Host {
  explicit Host(int ranks, const char* failure = nullptr) {
    Mailbox mailbox;
    for (int rank = 0; rank < ranks; ++rank)
      ranksSide.push_back(Ticket::post(mailbox.invitation(), rank));
    relaysSide = Ticket::collect(mailbox);
    relay = std::async(std::launch::async, [this, failure] {
      runRelay(relaysSide, [&] {
        if (failure) throw Error(failure);
        Datapaths ports;
        while (ports.size() < relaysSide.size())
          ports.push_back(std::make_unique<CountingDatapath>());
        return ports;
      });
    });
  }
  ~Host() { ranksSide.clear(); }

  std::unique_ptr<Datapath> join(int rank) { return joinRelay(std::move(ranksSide[rank]), {}); }

  std::vector<Ticket> ranksSide, relaysSide;
  std::future<void> relay;
};

std::vector<Outcome> sumOnes(const std::vector<Engine*>& engines, uint32_t job) {
  const int ranks = engines.size();
  std::vector<Route> routes;
  for (Engine* engine : engines) routes.push_back({engine->attachment().endpoint});
  std::vector<std::future<Outcome>> running;
  for (int rank = 0; rank < ranks; ++rank) {
    SessionOptions options;
    options.group = {job, rank, ranks, 8000};
    options.budget = engines[rank]->attachment().capacityFor(networkSenders(options));
    engines[rank]->addSession(options, routes);
    running.push_back(std::async(std::launch::async, [=, engine = engines[rank]] {
      std::vector<float> values(700'001, 1);
      const Bucket bucket{reinterpret_cast<uint8_t*>(values.data()), values.size(),
                          ElementType::Float32};
      const Outcome outcome = Stripes({engine}, options.group).run({bucket, 0, {}, true}, {5min});
      CHECK(outcome.failure || values == std::vector<float>(values.size(), ranks));
      return outcome;
    }));
  }
  std::vector<Outcome> outcomes;
  for (auto& each : running) outcomes.push_back(each.get());
  return outcomes;
}

}  // namespace

TEST(ranks_sum_through_a_relay_which_outlasts_the_first_and_ends_with_the_last) {
  Host host(3);
  std::deque<Engine> engines;
  for (int rank = 0; rank < 3; ++rank)
    engines.emplace_back([&] { return host.join(rank); }, std::nullopt);
  for (const Outcome& outcome : sumOnes({&engines[0], &engines[1], &engines[2]}, 1))
    CHECK(!outcome.failure);
  const EngineStatus status = engines[1].status();
  CHECK(status.datapath == "dpdk" && status.steering == "dedicated");
  CHECK(status.port.leakedToKernel == 1 && status.port.framesRejected == 2);
  CHECK(status.port.framesByQueue.at(0) > 400 && status.port.framesByQueue.at(1) == 4);

  engines.pop_front();
  for (const Outcome& outcome : sumOnes({&engines[0], &engines[1]}, 2)) CHECK(!outcome.failure);
  CHECK(host.relay.wait_for(0s) == std::future_status::timeout);
  engines.clear();
  CHECK(host.relay.wait_for(1min) == std::future_status::ready);
}

TEST(a_frozen_rank_that_is_flooded_holds_up_no_other_on_its_port) {
  Host host(3);
  const auto frozen = host.join(0), flooder = openUdp({}, *parseIpv4("127.0.0.1"));
  const std::vector<uint8_t> junk(8000);
  for (int count = 0; count < 2000; ++count) {
    flooder->send({frozen->attachment().endpoint},
                  {junk.data(), 0, {junk.data(), junk.size()}, junk.size(), 1, true});
    flooder->flush();
  }
  Engine first([&] { return host.join(1); }, std::nullopt),
      second([&] { return host.join(2); }, std::nullopt);
  for (const Outcome& outcome : sumOnes({&first, &second}, 1)) CHECK(!outcome.failure);
}

TEST(every_rank_learns_why_a_relay_has_no_port_or_that_it_has_died) {
  Host refusing(2, "the NIC refused");
  for (int rank : {0, 1}) CHECK(errorOf([&] { refusing.join(rank); }) == "the NIC refused");

  std::optional<Mailbox> neverOpened(std::in_place);
  Ticket ticket = Ticket::post(neverOpened->invitation(), 0);
  neverOpened.reset();
  CHECK(mentions(errorOf([&] { joinRelay(std::move(ticket), {}); }), "did not start"));

  Host dying(2);
  Engine first([&] { return dying.join(0); }, std::nullopt),
      second([&] { return dying.join(1); }, std::nullopt);
  for (const Ticket& each : dying.relaysSide) shutdown(each.line.get(), SHUT_RDWR);
  for (const Outcome& outcome : sumOnes({&first, &second}, 1))
    CHECK(mentions(outcome.failure.value(), "has ended"));
}
