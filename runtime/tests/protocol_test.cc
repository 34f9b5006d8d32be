// While there is time, the sum is exact, whatever the network does.
#include <set>

#include "simulation.h"

TEST(any_bad_network_gives_the_exact_sum_while_there_is_time) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    std::mt19937 choose(seed);
    SessionOptions options = withTimeout(30s);
    options.budget = 1 + choose() % 200;
    options.firstNumber = UINT32_MAX - 2;  // every counter wraps during the test
    options.group.groups = 1 + choose() % 3;
    const int width = (options.group.groups == 1 ? 2 : 1) + choose() % 3;
    Simulation net(options.group.groups * width, seed, options, 1 + seed % 3);
    net.loss = choose() % 30 / 100.0;
    net.repetition = choose() % 20 / 100.0;
    net.jitter = 1us * (1 + choose() % 5000);
    for (int round = 0; round < 4; ++round) {
      std::vector<Jobs> buckets;
      for (uint32_t tag = 0; tag < 5; ++tag) {
        buckets.push_back(net.startAll(1 + choose() % (tag ? 1500 : 8), tag));
      }
      CHECK(net.run());
      for (uint32_t tag = 0; tag < 5; ++tag) CHECK(net.allExact(buckets[tag], tag));
    }
    CHECK(net.total(&Counters::packetsRejected) == 0);
  }
}

TEST(more_than_sixty_four_ranks) {
  for (auto [ranks, groups] : {std::pair{65, 1}, {65, 5}, {256, 16}}) {
    SessionOptions options = withTimeout(30s);
    options.group.groups = groups;
    Simulation net(ranks, 1, options);
    net.step = 1ms;
    net.loss = 0.001;
    CHECK(net.allExact(net.allreduce(ranks * kPerChunk + 3)));
  }
}

TEST(two_dimensions_need_fewer_peers_and_no_more_bytes) {
  size_t bytes[2] = {};
  for (int groups : {1, 4}) {
    SessionOptions options;
    options.group.groups = groups;
    Simulation net(16, 1, options);
    std::set<int> peers;
    net.tap = [&](int to, const Header& header, const auto& packet) {
      if (header.kind != Kind::Data || header.sender != 5) return;
      peers.insert(to);
      bytes[groups > 1] += packet.size();
    };
    CHECK(net.allExact(net.allreduce(16 * 3 * kPerChunk)));
    CHECK(groups > 1 ? peers == std::set({4, 6, 7, 1, 9, 13}) : peers.size() == 15);
    CHECK(net.ranks[5].counters.groups == static_cast<uint64_t>(groups));
  }
  CHECK(bytes[0] == bytes[1]);
}

TEST(every_rank_owns_every_shard_in_turn) {
  // Even for one bucket of four, which comes round every fourth operation.
  Simulation net(4, 1);
  std::set<int> owners;
  for (uint32_t tag = 0; tag < 64; tag += 4) {
    net.tap = [&](int to, const Header& header, const auto&) {
      if (header.kind == Kind::Data && header.stage() == 0 && header.index == 0) owners.insert(to);
    };
    CHECK(net.allExact(net.allreduce(4 * kPerChunk, tag), tag));
  }
  CHECK(owners.size() == 4);
}

TEST(ranks_may_start_buckets_in_different_orders) {
  Simulation net(2, 1);
  for (uint32_t tag : {0, 1, 2}) net.start(0, 500, tag);
  for (uint32_t tag : {2, 1, 0}) net.start(1, 500, tag);
  CHECK(net.run());
  for (size_t i = 0; i < 6; ++i) CHECK(net.isExact(net.jobs[i], i < 3 ? i : 5 - i));
}

TEST(hundreds_of_buckets_may_be_in_flight) {
  Simulation net(3, 1, withTimeout(10ms));
  net.loss = 0.01;
  std::vector<Jobs> buckets;
  for (uint32_t tag = 0; tag < 300; ++tag) buckets.push_back(net.startAll(200, tag));
  CHECK(net.run());
  for (uint32_t tag = 0; tag < 300; ++tag) CHECK(net.allExact(buckets[tag], tag));
}

TEST(a_bucket_that_the_peer_has_not_reached_holds_up_no_other) {
  Simulation net(2, 1);
  net.start(0, 500, 1);
  CHECK(!net.run(5s));
  const auto jobs = net.startAll(500);
  CHECK(!net.run(10ms) && net.allExact(jobs));
}

TEST(a_clean_network_needs_no_repair) {
  Simulation net(4, 1);
  net.allreduce(4 * 300 * kPerChunk);
  const Counters& counters = net.ranks[0].counters;
  CHECK(counters.operations == 1 && counters.packetsRepaired == 0 && counters.rateCuts == 0);
  for (const StageCounters& stage : counters.stage) {
    CHECK(stage.bytesExpected == 3 * 300 * Simulation::kChunkBytes);
    CHECK(stage.bytesLost == 0 && stage.bytesOutOfSync == 0);
  }
}

TEST(repair_sends_only_what_was_lost) {
  Simulation net(4, 1);
  std::mt19937 choose(1);
  uint64_t dropped = 0;
  net.drops = [&](int, const Header& header) {
    return header.kind == Kind::Data && choose() % 20 == 0 && ++dropped;
  };
  CHECK(net.allExact(net.allreduce(4 * 500 * kPerChunk)));
  CHECK(dropped > 400 && net.total(&Counters::packetsRepaired) == dropped);
}

TEST(a_late_packet_of_an_earlier_operation_is_counted_by_stage_and_does_no_harm) {
  for (int stage : {0, 1}) {
    Simulation net(2, 1);
    std::vector<uint8_t> copy;
    net.tap = [&](int to, const Header& header, const auto& bytes) {
      if (to == 0 && header.kind == Kind::Data && header.stage() == stage) copy = bytes;
    };
    net.allreduce(2 * kPerChunk, 256);  // the same slot as the next, with other values
    const auto later = net.startAll(2 * kPerChunk);
    net.deliver(0, copy);
    CHECK(net.run() && net.allExact(later));
    CHECK(net.ranks[0].counters.stage[stage].bytesOutOfSync == Simulation::kChunkBytes);
    CHECK(net.ranks[0].counters.stage[1 - stage].bytesOutOfSync == 0);
  }
}

TEST(scratch_memory_stays_within_one_bucket_and_stops_growing) {
  Simulation net(4, 1, withTimeout(5ms));
  constexpr size_t kChunks = 4 * 64;
  net.drops = DataFilter{3, 0};  // the worst case: every other term has to wait
  for (int round = 0; round < 50; ++round) net.allreduce(kChunks * kPerChunk);
  const uint64_t scratch = net.ranks[0].counters.scratchBytes;
  CHECK(scratch > 0 && scratch <= kChunks * Simulation::kChunkBytes);
}

TEST(an_exact_sum_keeps_in_step_with_its_slowest_rank_and_so_needs_little_scratch) {
  SessionOptions options;
  options.budget = 96;
  Simulation net(4, 1, options);
  net.packetTime = 12us;
  const auto jobs = net.startAll(4 * 2000 * kPerChunk);
  net.run(5 * net.step);
  net.ranks[3].frozenUntil = net.now + 100ms;
  net.loss = 0.02;
  CHECK(net.run() && net.allExact(jobs));
  CHECK(net.ranks[0].counters.scratchBytes <= 256 * Simulation::kChunkBytes);
}

TEST(unequal_tensors_fail_on_every_rank) {
  Simulation net(3, 1);
  for (int rank = 0; rank < 3; ++rank) net.start(rank, 300 + (rank == 1));
  CHECK(net.run(1s));
  for (const Job& job : net.jobs) CHECK(job.outcome.failure);
  CHECK(mentions(*net.jobs[0].outcome.failure, "rank 1"));
  CHECK(net.start(0, 300).outcome.failure);
}

TEST(a_rank_that_left_is_an_error_only_while_it_owes_data) {
  Simulation early(2, 1);
  const Job& waiting = early.start(0, 300);
  early.ranks[0].session.peerLeft(1);
  CHECK(mentions(waiting.outcome.failure.value(), "rank 1 closed"));

  Simulation late(2, 1);
  late.drops = [](int to, const Header& header) {
    return to == 0 && header.kind == Kind::Satisfied;
  };
  const auto jobs = late.startAll(300);
  CHECK(!late.run(100ms) && jobs[1]->finished);
  late.ranks[0].session.peerLeft(1);
  CHECK(late.run(1ms) && late.isExact(*jobs[0]));
}

TEST(one_ranks_failure_reaches_the_others_through_loss) {
  Simulation net(3, 1);
  net.loss = 0.5;
  for (int rank : {0, 1}) net.start(rank, 300);
  net.ranks[2].session.fail("out of \x1b memory");
  CHECK(net.run(1s));
  for (const Job& job : net.jobs) {
    CHECK(mentions(job.outcome.failure.value(), "rank 2 gave up: out of ? memory"));
  }
}

TEST(the_transform_is_on_all_ranks_or_on_none) {
  const auto encoded = [](Request& request) { request.encodedFrom = 300; };
  for (bool oneIsExact : {false, true}) {
    Simulation net(3, 1, withTimeout(1s));
    net.start(0, 320, 0, encoded);
    net.start(1, 300, 0, [&](Request& request) { request.exact = oneIsExact; });
    net.start(2, 300);
    CHECK(net.run());
    for (int rank = 0; rank < 3; ++rank) {
      CHECK(net.jobs[rank].outcome.againEncoded == !oneIsExact);
      CHECK(net.jobs[rank].values[7] == Simulation::input(rank, 7, 0));
    }
    Jobs again;
    for (int rank = 0; rank < 3; ++rank) again.push_back(&net.start(rank, 320, 0, encoded));
    CHECK(net.run() && net.allExact(again) && net.total(&Counters::operationsEncoded) == 3);
  }
}

TEST(a_roll_call_alone_moves_no_data_and_names_a_call_that_differs) {
  const auto calling = [](std::string call, bool onlyRollCall) {
    return [=](Request& request) {
      request.call = call;
      request.onlyRollCall = onlyRollCall;
    };
  };
  Simulation net(3, 1);
  net.loss = 0.3;
  for (int rank = 0; rank < 3; ++rank) net.start(rank, 0, 0, calling("a sum of 5 int32", true));
  CHECK(net.run() && net.total(&Counters::operations) == 0);
  for (const Job& job : net.jobs) CHECK(job.finished && !job.outcome.failure);

  Jobs unlike{&net.start(0, 0, 1, calling("a sum of 300 int32", true))};
  for (int rank : {1, 2}) {
    unlike.push_back(&net.start(rank, 300, 1, calling("a sum of 300 float32", false)));
  }
  CHECK(net.run(1s));
  for (const Job* job : unlike) {
    CHECK(mentions(job->outcome.failure.value(), "300 int32"));
    CHECK(mentions(job->outcome.failure.value(), "300 float32"));
  }
}

TEST(a_stall_in_an_exact_sum_does_not_stretch_later_deadlines) {
  Simulation net(3, 1);
  for (uint32_t tag = 0; tag < 6; ++tag) net.allreduce(3000, tag);
  const double before = net.ranks[0].counters.boundMs;
  Jobs jobs;
  for (int rank = 0; rank < 3; ++rank) {
    jobs.push_back(&net.start(rank, 3000, 6, [](Request& request) { request.exact = true; }));
  }
  net.drops = DataFilter{1, 0};
  CHECK(!net.run(10s));
  net.drops = dropNothing;
  CHECK(net.run() && net.allExact(jobs, 6));
  net.allreduce(3000, 7);
  CHECK(before > 0 && net.ranks[0].counters.boundMs < 2 * before);
}
