// Reduce-scatter, all-gather and broadcast, which are parts of the all-reduce.
#include "simulation.h"

namespace {

// On bad networks, in one dimension and in two, with a deadline that none could meet.
template <typename Wanted>
void checkPattern(Pattern pattern, size_t shard, size_t spare, Wanted wanted) {
  for (uint32_t seed = 0; seed < 12; ++seed) {
    const int ranks = seed % 3 == 0 ? 3 : 6;
    SessionOptions options;
    options.timeout = 1us;
    options.loss.repair = seed % 2;
    options.group.groups = seed % 3 + 1;
    Simulation net(ranks, seed, options);
    net.loss = 0.1;
    net.repetition = 0.05;
    net.jitter = 300us;
    net.ranks[seed % ranks].frozenUntil = 20ms;
    const Layout places({0, 0, ranks, 0, options.group.groups}, ranks, 0);
    std::vector<int> owners(ranks + 1);
    for (int rank = 0; rank < ranks; ++rank) owners[places.ownedBy(rank).first] = rank;

    Jobs jobs;
    for (int rank = 0; rank < ranks; ++rank) {
      jobs.push_back(&net.start(rank, shard * ranks + spare, seed,
                                [&](Request& request) { request.pattern = pattern; }));
    }
    CHECK(net.run() && net.settle());
    for (int rank = 0; rank < ranks; ++rank) {
      const Job& job = *jobs[rank];
      CHECK(job.finished && !job.outcome.failure && !job.outcome.skipped);
      for (size_t i = 0; i < job.values.size(); ++i) {
        const std::optional<float> value =
            wanted(net, rank, owners[shard ? i / shard : 0], i, seed);
        CHECK(!value || job.values[i] == *value);
      }
      const Counters& counters = net.ranks[rank].counters;
      CHECK(counters.operations == 1 && counters.operationsInexact == 0);
      CHECK(counters.packetsRejected == 0);
    }
  }
}

}  // namespace

TEST(a_reduce_scatter_gives_each_owner_its_exact_sum) {
  checkPattern({Pattern::ReduceScatter}, 20 * kPerChunk, 0,
               [](Simulation& net, int rank, int owner, size_t i, uint32_t tag) {
                 return rank == owner ? std::optional(net.exactSum(i, tag)) : std::nullopt;
               });
}

TEST(an_all_gather_gives_every_rank_each_owners_shard) {
  checkPattern({Pattern::Allgather}, 20 * kPerChunk, 0,
               [](Simulation& net, int, int owner, size_t i, uint32_t tag) {
                 return net.input(owner, i, tag);
               });
}

TEST(a_broadcast_of_any_length_gives_every_rank_the_roots_values) {
  for (size_t shard : {size_t{0}, 20 * kPerChunk}) {
    checkPattern(
        {Pattern::Broadcast, 2}, shard, 7,
        [](Simulation& net, int, int, size_t i, uint32_t tag) { return net.input(2, i, tag); });
  }
}

TEST(a_half_of_the_all_reduce_sends_half_of_its_data) {
  const auto dataPackets = [](Pattern::Kind kind) {
    Simulation net(4, 1);
    int count = 0;
    net.drops = [&](int, const Header& header) {
      count += header.kind == Kind::Data;
      return false;
    };
    for (int rank = 0; rank < 4; ++rank) {
      net.start(rank, 40 * kPerChunk, 0, [&](Request& request) { request.pattern.kind = kind; });
    }
    CHECK(net.run());
    return count;
  };
  CHECK(dataPackets(Pattern::Allreduce) == 240);
  CHECK(dataPackets(Pattern::ReduceScatter) == 120 && dataPackets(Pattern::Allgather) == 120);
}

TEST(ranks_count_the_time_that_they_wait_for_a_late_one) {
  Simulation net(3, 1);
  for (int rank : {0, 2}) net.start(rank, 300);
  CHECK(!net.run(2s));
  net.start(1, 300);
  CHECK(net.run());
  CHECK(std::abs(net.ranks[0].counters.secondsWaited - 2) < 0.01);
  CHECK(net.ranks[1].counters.secondsWaited < 0.01);
}
