// Collectives on several threads of each rank, over sockets on loopback.
#include "optireduce/stripes.h"

#include <deque>
#include <numeric>

#include "loopback.h"

namespace {

constexpr int kRanks = 4, kThreads = 3;
constexpr size_t kChunk = 1440, kInChunk = kChunk / sizeof(float);
// Enough to be cut, and no multiple of the threads.
constexpr size_t kShard = 280 * kInChunk, kElements = kRanks * kShard;

// Loses the first stage's data that it is to send.
class LossyDatapath : public Loopback {
 public:
  void send(const Route& to, const Burst& burst) override {
    if (burst.body.size < kChunk || burst.heads[3] % 4 != 0) Loopback::send(to, burst);
  }
};

struct Job {
  // With `lastThreadLoses`, no rank's terms get through on that thread.
  explicit Job(int groups = 1, bool lastThreadLoses = false) {
    std::vector<Route> routes[kThreads];
    for (int index = 0; index < kRanks * kThreads; ++index) {
      const auto open = [&]() -> std::unique_ptr<Datapath> {
        if (lastThreadLoses && index % kThreads == kThreads - 1)
          return std::make_unique<LossyDatapath>();
        return openUdp({}, *parseIpv4("127.0.0.1"));
      };
      routes[index % kThreads].push_back(
          {engines.emplace_back(open, std::nullopt).attachment().endpoint});
    }
    for (int rank = 0; rank < kRanks; ++rank) {
      SessionOptions options;
      options.group = {9, rank, kRanks, kChunk, groups};
      std::vector<Engine*> own;
      for (int thread = 0; thread < kThreads; ++thread) {
        options.timeout = lastThreadLoses && thread == kThreads - 1 ? 300ms : 1min;
        own.push_back(&engines[rank * kThreads + thread]);
        own.back()->addSession(options, routes[thread]);
      }
      ranks.emplace_back(own, options.group);
      values.emplace_back(kElements);
      std::iota(values[rank].begin(), values[rank].end(), rank);
    }
  }

  std::vector<Outcome> run(const std::function<void(int, Request&)>& change) {
    std::vector<std::future<Outcome>> running;
    for (int rank = 0; rank < kRanks; ++rank) {
      Request request{
          {reinterpret_cast<uint8_t*>(values[rank].data()), kElements, ElementType::Float32},
          0,
          {}};
      change(rank, request);
      running.push_back(std::async(
          std::launch::async, [this, rank, request] { return ranks[rank].run(request, {5min}); }));
    }
    std::vector<Outcome> outcomes;
    for (auto& each : running) outcomes.push_back(each.get());
    return outcomes;
  }

  Counters counters(int thread) { return engines[thread].status().counters; }

  std::deque<Engine> engines;
  std::vector<Stripes> ranks;
  std::vector<std::vector<float>> values;
};

float sumAt(size_t index) { return kRanks * index + kRanks * (kRanks - 1) / 2; }

}  // namespace

TEST(every_pattern_gives_the_same_result_in_stripes_and_counts_once) {
  for (int groups : {1, 2}) {
    for (auto kind :
         {Pattern::Allreduce, Pattern::ReduceScatter, Pattern::Allgather, Pattern::Broadcast}) {
      Job job(groups);
      for (const Outcome& outcome :
           job.run([&](int, Request& request) { request.pattern = {kind, 2}; })) {
        CHECK(!outcome.failure && outcome.loss == 0);
      }
      const Layout layout({9, 0, kRanks, kChunk, groups}, kRanks, 0);
      for (int owner = 0; owner < kRanks; ++owner) {
        const size_t first = layout.ownedBy(owner).first * kShard;
        for (int rank = 0; rank < kRanks; ++rank) {
          if (kind == Pattern::ReduceScatter && rank != owner) continue;
          for (size_t index = first; index < first + kShard; ++index) {
            const float moved = index + (kind == Pattern::Broadcast ? 2 : owner);
            CHECK(job.values[rank][index] ==
                  (kind <= Pattern::ReduceScatter ? sumAt(index) : moved));
          }
        }
      }
      CHECK(job.counters(0).operations == 1 && job.counters(0).threads == kThreads);
      CHECK(job.counters(2).operations == 0 && job.counters(2).packetsSent > 200);
    }
  }
}

TEST(a_small_or_uneven_sum_is_whole_and_exact) {
  for (size_t elements : {size_t{5000}, kElements - 7}) {
    Job job;
    job.run([&](int, Request& request) { request.bucket.elements = elements; });
    for (size_t index = 0; index < kElements; ++index) {
      CHECK(job.values[1][index] == (index < elements ? sumAt(index) : index + 1));
    }
    CHECK(job.counters(0).threads == (elements == 5000 ? 1 : kThreads));
  }
}

TEST(a_rank_in_a_call_too_small_to_cut_is_an_error_on_every_rank) {
  const auto outcomes = Job().run([](int rank, Request& request) {
    if (rank == 3) request.bucket.elements = 1000;
    request.call = text("a sum of ", request.bucket.elements);
  });
  for (const Outcome& outcome : outcomes) CHECK(mentions(outcome.failure.value(), "a sum of 1000"));
}

TEST(ranks_that_differ_over_the_transform_all_ask_again) {
  Job job;
  const auto outcomes = job.run([](int rank, Request& request) {
    (rank == 1 ? request.encodedFrom.emplace() : request.bucket.elements) = kElements - 3000;
  });
  for (const Outcome& outcome : outcomes) CHECK(!outcome.failure && outcome.againEncoded.value());
  CHECK(job.values[0][kShard] == kShard && job.counters(0).operations == 0);
}

TEST(one_stripe_that_is_skipped_skips_the_whole_bucket_on_every_rank) {
  Job job(1, true);
  for (const Outcome& outcome : job.run([](int, Request&) {}))
    CHECK(outcome.skipped && !outcome.failure);
  for (const auto& values : job.values) CHECK(values == std::vector<float>(kElements));
  const Counters counters = job.counters(0);
  CHECK(counters.operations == 1 && counters.operationsSkipped == 1 &&
        counters.operationsInexact == 1);
}
