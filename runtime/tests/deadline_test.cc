// When time runs out: who waits, what is given up, and that all ranks end alike.
#include <cmath>

#include "simulation.h"

namespace {

SessionOptions tolerant(Duration timeout, bool repair = true) {
  SessionOptions options = withTimeout(timeout);
  options.loss.repair = repair;
  options.loss.maxLossPercent = 100;
  return options;
}

// Runs until this rank has sent so many packets, and freezes it there. False if it never does.
bool freezeAfter(Simulation& net, int rank, uint64_t packets, Duration length) {
  while (net.ranks[rank].counters.packetsSent < packets) {
    if (net.run(net.step)) return false;
  }
  net.ranks[rank].frozenUntil = net.now + length;
  return true;
}

}  // namespace

// In a session's first operation with tag 0, rank r owns shard r.

TEST(the_deadline_ends_stage_one_and_the_rest_is_scaled_up) {
  Simulation net(4, 1, withTimeout(20ms));
  net.drops = DataFilter{3, 0, 0, only(1)};
  const auto jobs = net.allreduce(4 * 5 * kPerChunk);
  CHECK(jobs[0]->finishedAt >= 20ms && jobs[0]->finishedAt < 22ms);
  for (size_t i = 0; i < jobs[0]->values.size(); ++i) {
    const float arrived = net.exactSum(i) - Simulation::input(3, i, 0);
    const float wanted = i / kPerChunk == 1 ? arrived * 4 / 3 : net.exactSum(i);
    CHECK(std::abs(jobs[0]->values[i] - wanted) < 1e-3);
  }
  CHECK(allAlike(jobs));
  for (const Job* job : jobs) CHECK(job->outcome.loss == 1.0 / 4 / 20);
  CHECK(net.ranks[0].counters.stage[0].bytesLost == Simulation::kChunkBytes);
  CHECK(net.ranks[0].counters.stage[1].bytesLost == 0);
  CHECK(net.total(&Counters::hardTimeouts) == 1 && net.total(&Counters::operationsInexact) == 4);
}

TEST(two_dimensions_scale_by_the_ranks_that_are_in_the_sum) {
  SessionOptions options = tolerant(20ms);
  options.group.groups = 2;
  for (int stage : {0, 1}) {
    Simulation net(6, 1, options);
    net.drops = DataFilter{stage == 0 ? 4 : 3, stage, std::nullopt, only(0)};
    const auto jobs = net.allreduce(6 * kPerChunk);
    // Rank 4's own term is missing; or rank 3 has failed to pass on its whole group's.
    float arrived = 0;
    const auto ranks = stage == 0 ? std::vector{0, 1, 2, 3, 5} : std::vector{0, 1, 2};
    for (int rank : ranks) arrived += Simulation::input(rank, 0, 0);
    CHECK(allAlike(jobs) && std::abs(jobs[0]->values[0] - arrived * 6 / ranks.size()) < 1e-3);
    CHECK(jobs[0]->values[kPerChunk] == net.exactSum(kPerChunk));
  }
}

TEST(a_sum_that_reaches_nobody_is_given_up_by_all_and_by_its_owner) {
  Simulation net(4, 1, withTimeout(20ms));
  net.drops = DataFilter{0, 1, std::nullopt, only(3)};
  const auto jobs = net.allreduce(4 * 5 * kPerChunk);
  CHECK(allAlike(jobs) && net.now < 42ms);
  for (size_t i = 0; i < jobs[0]->values.size(); ++i) {
    const bool givenUp = i / kPerChunk == 3 || i / kPerChunk == 4;
    CHECK(jobs[0]->values[i] == (givenUp ? 0 : net.exactSum(i)));
  }
  CHECK(net.ranks[2].counters.stage[1].bytesLost == 2 * Simulation::kChunkBytes);
}

TEST(a_slow_receiver_delays_only_itself_and_gets_the_same_sum) {
  Simulation net(4, 1, withTimeout(20ms));
  net.drops = [](int to, const Header& header) {
    return DataFilter{header.sender, 1, 2}(to, header);
  };
  const auto jobs = net.startAll(4 * 5 * kPerChunk);
  CHECK(!net.run(2s) && !jobs[2]->finished);
  for (int rank : {0, 1, 3}) CHECK(net.isExact(*jobs[rank]) && jobs[rank]->finishedAt < 42ms);
  net.drops = dropNothing;
  CHECK(net.settle(100ms) && net.allExact(jobs));
}

TEST(a_sum_that_only_some_have_is_passed_on_by_them) {
  Simulation net(4, 1, withTimeout(20ms));
  net.drops = DataFilter{0, 1, 2};
  CHECK(net.allExact(net.allreduce(4 * 5 * kPerChunk)) && net.now < 42ms);
}

TEST(whenever_a_rank_freezes_it_delays_the_others_by_their_bound) {
  for (int groups : {1, 2}) {
    int inexact = 0, exact = 0;
    for (uint64_t packets = 40;; packets += 6) {
      SessionOptions options = tolerant(10ms);
      options.group.groups = groups;
      Simulation net(6, packets, options, groups == 2 ? 3 : 1);
      net.step = 200us;
      const auto jobs = net.startAll(6 * 30 * kPerChunk);
      net.run(net.step);  // all have entered
      net.loss = 0.02;
      if (!freezeAfter(net, 2, packets, 100ms)) break;
      CHECK(net.settle() && allAlike(jobs));
      const Duration bound = 20ms * groups;
      for (int rank : {0, 1, 3, 4, 5}) CHECK(jobs[rank]->finishedAt < bound + 15ms);
      ++(jobs[0]->outcome.loss > 0 ? inexact : exact);
      CHECK(net.allExact(net.allreduce(500)));
    }
    CHECK(inexact > 10 && exact > 1);
  }
}

TEST(a_late_rank_loses_nothing) {
  Simulation net(3, 1, withTimeout(10ms));
  for (int rank : {0, 1}) net.start(rank, 5000);
  CHECK(!net.run(2s));
  CHECK(net.ranks[0].session.awaited() == std::vector<int>{2});
  net.start(2, 5000);
  CHECK(net.run(10ms));
  for (const Job& job : net.jobs) CHECK(net.isExact(job));
}

TEST(whatever_the_deadline_cuts_all_ranks_hold_the_same_bits) {
  int inexact = 0, skipped = 0;
  for (uint32_t seed = 0; seed < 120; ++seed) {
    std::mt19937 choose(seed);
    SessionOptions options = withTimeout(100us * (1 + choose() % 40));
    options.budget = 4 + choose() % 100;
    options.firstNumber = UINT32_MAX - 20;
    options.senderStopsAtDeadline = choose() % 2;
    options.group.groups = 1 + choose() % 3;
    const int width = (options.group.groups == 1 ? 2 : 1) + choose() % 3;
    Simulation net(options.group.groups * width, seed, options, 1 + seed % 3);
    net.loss = choose() % 30 / 100.0;
    net.repetition = choose() % 10 / 100.0;
    net.jitter = 1us * (1 + choose() % 1000);
    for (int round = 0; round < 3; ++round) {
      std::vector<Jobs> buckets;
      for (uint32_t tag = 0; tag < 2; ++tag) {
        buckets.push_back(net.startAll(1 + choose() % 3000, tag));
      }
      for (int freeze = choose() % 3; freeze > 0; --freeze) {
        net.run(100us * (choose() % 20));
        net.ranks[choose() % net.ranks.size()].frozenUntil = net.now + 1ms * (choose() % 30);
      }
      CHECK(net.run());
      for (const Jobs& jobs : buckets) {
        CHECK(allAlike(jobs) && !jobs[0]->outcome.failure);
        for (const Job* job : jobs) CHECK(job->outcome.loss == jobs[0]->outcome.loss);
        inexact += jobs[0]->outcome.loss > 0;
        skipped += jobs[0]->outcome.skipped;
      }
    }
    CHECK(net.settle() && net.total(&Counters::packetsRejected) == 0);
    CHECK(net.total(&Counters::operationsDiverged) == 0);
  }
  CHECK(inexact > 300 && skipped > 50 && skipped < inexact - 50);
}

TEST(repeats_do_not_hide_a_gap) {
  Simulation net(2, 1, withTimeout(20ms));
  net.repetition = 0.6;
  net.drops = DataFilter{1, 0, 0, only(2)};
  net.allreduce(2 * 20 * kPerChunk);
  CHECK(net.ranks[0].counters.stage[0].bytesLost == Simulation::kChunkBytes);
  CHECK(net.ranks[0].counters.stage[0].bytesOutOfSync > 0);
}

TEST(one_rank_can_lift_the_deadline_for_all) {
  for (bool repair : {true, false}) {
    Simulation net(4, 3, tolerant(1ms, repair));
    net.loss = 0.5;
    for (int rank = 0; rank < 4; ++rank) {
      net.start(rank, 4 * 50 * kPerChunk, 0, [&](Request& request) { request.exact = rank == 3; });
    }
    CHECK(net.run() && net.now > 10ms);
    for (const Job& job : net.jobs) CHECK(net.isExact(job));
  }
}

TEST(an_unset_deadline_follows_the_measured_rate) {
  constexpr size_t kElements = 2 * 100 * kPerChunk;
  SessionOptions options;
  options.tuning.deadlineFloorMs = 1;
  Simulation net(2, 1, options);
  net.drops = DataFilter{1, 0, 0, only(1)};
  const auto first = net.startAll(kElements);
  CHECK(!net.run(1s));  // no rate is known yet, so nothing may be given up
  net.drops = dropNothing;
  CHECK(net.run() && net.allExact(first));

  net.step = 500us;
  for (Duration packetTime : {50us, 200us, 50us}) {
    net.packetTime = packetTime;
    const double wireMs = 200 * packetTime / 1.0ms;
    int operations = 0;
    const double& bound = net.ranks[0].counters.boundMs;
    do {
      net.allreduce(kElements);
      net.jobs.clear();
      CHECK(++operations < 1500);
    } while (operations < 30 || bound > 6 * wireMs);
    CHECK(bound > 2 * wireMs && net.allExact(net.allreduce(kElements)));
  }
}

TEST(the_send_timer_stops_the_sender) {
  for (bool stops : {false, true}) {
    SessionOptions options = tolerant(5ms);
    options.senderStopsAtDeadline = stops;
    Simulation net(2, 1, options);
    Time lastData{0};
    net.drops = [&](int to, const Header& header) {
      if (DataFilter{1, 0}(to, header)) lastData = net.now;
      return header.kind == Kind::Data || header.kind == Kind::Enough;  // nothing else may stop it
    };
    net.startAll(2 * 10 * kPerChunk);
    net.run(50ms);
    CHECK((lastData < 5500us) == stops);
  }
}

TEST(without_repair_the_early_timeout_ends_a_stage_and_nothing_is_sent_twice) {
  Simulation net(4, 1, tolerant(1s, false));
  net.drops = DataFilter{3, 0, 0, only(1)};
  const auto jobs = net.allreduce(4 * 5 * kPerChunk);
  CHECK(net.now < 3ms && allAlike(jobs) && jobs[0]->outcome.loss == 1.0 / 4 / 20);
  CHECK(net.total(&Counters::earlyTimeouts) == 1 && net.total(&Counters::hardTimeouts) == 0);
  CHECK(net.total(&Counters::packetsRepaired) == 0);
}

TEST(without_repair_a_gap_in_a_sum_is_estimated_and_every_rank_hears_of_it) {
  Simulation net(4, 1, tolerant(1s, false));
  net.drops = DataFilter{0, 1, 2, only(0)};
  const auto jobs = net.allreduce(4 * 5 * kPerChunk);
  CHECK(net.isExact(*jobs[1]));
  CHECK(jobs[2]->values[3] == 4 * Simulation::input(2, 3, 0));
  CHECK(jobs[2]->values[kPerChunk] == net.exactSum(kPerChunk));
  CHECK(net.ranks[2].counters.stage[1].bytesLost == Simulation::kChunkBytes);
  CHECK(net.settle() && net.total(&Counters::operationsDiverged) == 4);
}

TEST(without_repair_any_bad_network_ends_and_no_difference_goes_unnoticed) {
  int diverged = 0;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    std::mt19937 choose(seed);
    SessionOptions options = withTimeout(100us * (1 + choose() % 100));
    options.loss.repair = false;
    options.group.groups = 1 + choose() % 2;
    Simulation net(options.group.groups * (2 + choose() % 3), seed, options);
    net.loss = choose() % 3 * (choose() % 20) / 100.0;
    net.jitter = 1us * (1 + choose() % 500);
    const auto jobs = net.allreduce(1 + choose() % 3000);
    CHECK(net.settle());
    for (const Job* job : jobs) CHECK(job->outcome.skipped == jobs[0]->outcome.skipped);
    const uint64_t noticed = net.total(&Counters::operationsDiverged);
    CHECK(noticed == net.ranks.size() || (noticed == 0 && allAlike(jobs)));
    diverged += !allAlike(jobs);
  }
  CHECK(diverged > 10);
}

TEST(with_repair_the_early_timeout_asks_again) {
  Simulation net(2, 1, withTimeout(1s));
  // The last chunk is lost once, and so is the Ack that would have shown it.
  bool lost = false, asked = false;
  net.drops = [&](int to, const Header& header) {
    if (DataFilter{0, 1, 1, only(4)}(to, header)) return !std::exchange(lost, true);
    asked |= header.kind == Kind::Ack && header.flags & kAsksAgain;
    return lost && !asked && to == 0 && header.kind == Kind::Ack;
  };
  CHECK(net.allExact(net.allreduce(2 * 5 * kPerChunk)));
  CHECK(asked && net.ranks[1].counters.earlyTimeouts == 1);
}

TEST(the_early_wait_doubles_with_loss_and_creeps_back) {
  EarlyTimeout timeout({});
  const std::pair<double, double> steps[] = {{0.05, 10}, {0.2, 20}, {0.2, 40}, {0.2, 50}, {0, 49}};
  for (auto [loss, percent] : steps) {
    timeout.observeLoss(loss);
    CHECK(timeout.percent() == percent);
  }
  timeout.observe(0, 1000, 100ms);
  timeout.observe(0, 1000, 200ms);
  CHECK(timeout.usual(0, 2000) == 390ms && timeout.usual(1, 2000) == 0ms);
  CHECK(timeout.wait(100ms) == 49ms);
}
