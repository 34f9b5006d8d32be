// Sessions joined by a seeded network that loses, repeats, reorders and queues packets.
#pragma once

#include <deque>
#include <random>

#include "check.h"
#include "optireduce/protocol/session.h"

struct Job {
  std::vector<float> values;
  bool finished = false;
  Outcome outcome;
  Time finishedAt{0};
};
using Jobs = std::vector<Job*>;

inline SessionOptions withTimeout(Duration timeout) {
  SessionOptions options;
  options.timeout = timeout;
  return options;
}

inline bool allAlike(const Jobs& jobs) {
  return std::all_of(jobs.begin(), jobs.end(), [&](const Job* job) {
    return job->finished && job->values == jobs[0]->values &&
           job->outcome.skipped == jobs[0]->outcome.skipped;
  });
}

class Simulation {
 public:
  static constexpr size_t kChunkBytes = 64;
  static constexpr size_t kPerChunk = kChunkBytes / sizeof(float);

  // Datagrams, and whether each has a congestion mark.
  using Batch = std::vector<std::pair<std::vector<uint8_t>, bool>>;

  struct Rank : Outlet {
    Rank(Simulation& network, const SessionOptions& options)
        : network(network), session(options, *this, counters) {}
    bool hasRoom(int) const override { return true; }
    void send(int peer, const Header& header, Bytes payload) override {
      const Departure train(header, payload, kChunkBytes);
      counters.packetsSent += train.count;
      network.trains += header.kind == Kind::Data;
      for (uint32_t place = 0; place < train.count; ++place) {
        network.carry(peer, train[place].header, train[place].payload);
      }
    }

    Simulation& network;
    Counters counters;
    Session session;
    // A frozen rank does nothing, and its clock stands still, as the engine's does.
    Time frozenUntil{0};
    Time clock{0};
    Batch inbox;
    std::deque<std::pair<Arrival, Batch>> loans;
    Time portFreeAt{0}, nicFreeAt{0};
  };

  // Each run of `onHost` ranks has the credit of shared memory between them, and lends its trains.
  Simulation(int count, uint32_t seed, SessionOptions options = {}, int onHost = 1)
      : random(seed), onHost_(onHost) {
    for (int rank = 0; rank < count; ++rank) {
      options.group = {77, rank, count, kChunkBytes, options.group.groups};
      options.localCredit.clear();
      for (int peer = 0; peer < count; ++peer) {
        options.localCredit.push_back(peer != rank && peer / onHost == rank / onHost ? 40 : 0);
      }
      ranks.emplace_back(*this, options);
    }
  }

  // Small whole numbers, which add exactly, and differ by rank, place and tag.
  static float input(int rank, size_t index, uint32_t tag) {
    return 1 + (index * 7 + tag) % 251 + rank;
  }
  float exactSum(size_t index, uint32_t tag = 0) const {
    return input(0, index, tag) * ranks.size() + ranks.size() * (ranks.size() - 1) / 2;
  }

  using Change = std::function<void(Request&)>;
  Job& start(int rank, size_t elements, uint32_t tag = 0, const Change& change = {}) {
    Job& job = jobs.emplace_back();
    for (size_t i = 0; i < elements; ++i) job.values.push_back(input(rank, i, tag));
    const Bucket bucket{reinterpret_cast<uint8_t*>(job.values.data()), elements,
                        ElementType::Float32};
    Request request{bucket, tag, [this, &job](const Outcome& outcome) {
                      CHECK(!job.finished);
                      // The bucket is freed, so that the sanitizer sees any later use of it.
                      job = {std::vector(job.values), true, outcome, now};
                    }};
    if (change) change(request);
    ranks[rank].session.start(request);
    return job;
  }
  Jobs startAll(size_t elements, uint32_t tag = 0) {
    Jobs started;
    for (size_t rank = 0; rank < ranks.size(); ++rank) {
      started.push_back(&start(rank, elements, tag));
    }
    return started;
  }
  Jobs allreduce(size_t elements, uint32_t tag = 0) {
    const Jobs started = startAll(elements, tag);
    CHECK(run());
    return started;
  }

  bool isExact(const Job& job, uint32_t tag = 0) const {
    for (size_t i = 0; i < job.values.size(); ++i) {
      if (job.values[i] != exactSum(i, tag)) return false;
    }
    return job.finished && !job.outcome.failure && job.outcome.loss == 0;
  }
  bool allExact(const Jobs& all, uint32_t tag = 0) const {
    return std::all_of(all.begin(), all.end(), [&](const Job* job) { return isExact(*job, tag); });
  }
  uint64_t total(uint64_t Counters::* counter) const {
    uint64_t sum = 0;
    for (const Rank& rank : ranks) sum += rank.counters.*counter;
    return sum;
  }

  // Runs until no caller waits, or for the limit. Returns whether none does.
  bool run(Duration limit = 60s) { return runWhile(&Session::busy, limit); }
  // The same, until no rank has anything left to serve.
  bool settle(Duration limit = 60s) { return runWhile(&Session::serving, limit); }

  void deliver(int to, const std::vector<uint8_t>& bytes) { deliver(to, Batch{{bytes, false}}); }
  void deliver(int to, const Batch& batch) {
    std::optional<Arrival> train;
    for (const auto& [bytes, congested] : batch) {
      auto packet = decode({bytes.data(), bytes.size()});
      if (!packet) continue;
      packet->congested = congested;
      if (train && train->extend(*packet)) continue;
      if (train) give(to, *train);
      train.emplace(*packet);
    }
    if (train) give(to, *train);
  }

  std::mt19937 random;
  Duration step = 100us;
  int turnsInStep = 1;
  double loss = 0, repetition = 0;
  Duration latency = 50us, jitter{1};
  // The switch's port to each rank: a Data packet's time on it, and the lengths of its queue at
  // which it marks and drops.
  Duration packetTime{0};
  int markAt = INT32_MAX, dropAt = INT32_MAX;
  // Whether a rank's own port is as slow, and so sends one packet after another.
  bool slowNics = false;
  std::function<void()> eachStep = [] {};
  uint64_t overflowed = 0, trains = 0;
  std::function<bool(int to, const Header&)> drops = [](int, const Header&) { return false; };
  std::function<void(int to, const Header&, const std::vector<uint8_t>&)> tap;
  std::deque<Rank> ranks;
  std::deque<Job> jobs;
  Time now{0};

 private:
  struct Flight {
    int to;
    std::vector<uint8_t> bytes;
    bool congested;
  };

  bool chance(double odds) { return odds > 0 && random() < odds * random.max(); }

  // A loan is freed as it is recalled, so that the sanitizer sees any later use of it.
  void give(int to, Arrival train) {
    Rank& rank = ranks[to];
    const Header& header = train.first.header;
    train.isLent = onHost_ > 1 && header.sender / onHost_ == to / onHost_;
    if (!train.isLent) return rank.session.take(train, rank.clock);
    Batch& copies = rank.loans.emplace_back(train, train.count).second;
    for (uint32_t place = 0; place < train.count; ++place) {
      Bytes& payload = train.payloads[place];
      copies[place].first.assign(payload.data, payload.data + payload.size);
      payload.data = copies[place].first.data();
    }
    rank.session.take(train, rank.clock);
    for (; rank.loans.size() > 1 + header.sequence % 16; rank.loans.pop_front()) {
      const Arrival& oldest = rank.loans.front().first;
      if (oldest.first.header.kind == Kind::Data)
        rank.session.recall(oldest.first.header, oldest.count);
    }
  }

  bool runWhile(bool (Session::*condition)() const, Duration limit) {
    for (const Time end = now + limit; now < end;) {
      now += step;
      eachStep();
      while (!inNics_.empty() && inNics_.begin()->first <= now) {
        const Flight flight = std::move(inNics_.extract(inNics_.begin()).mapped());
        crossSwitch(flight.to, flight.bytes);
      }
      while (!wire_.empty() && wire_.begin()->first <= now) {
        Flight flight = std::move(wire_.extract(wire_.begin()).mapped());
        ranks[flight.to].inbox.emplace_back(std::move(flight.bytes), flight.congested);
      }
      bool holds = false;
      for (size_t index = 0; index < ranks.size(); ++index) {
        Rank& rank = ranks[index];
        if (now >= rank.frozenUntil) {
          rank.clock += step;
          deliver(index, std::exchange(rank.inbox, {}));
          // As the engine does, but not for ever, so that a test can step in between.
          for (int turn = 0; turn < turnsInStep; ++turn) {
            if (rank.session.poll(rank.clock) != Session::Urgency::Now) break;
          }
        }
        holds |= (rank.session.*condition)();
      }
      if (!holds) return true;
    }
    return false;
  }

  void carry(int to, const Header& header, Bytes payload) {
    CHECK(payload.size <= (header.kind == Kind::Data ? kChunkBytes : kMostControlBytes));
    uint8_t encoded[kHeaderBytes];
    encode(header, encoded);
    std::vector<uint8_t> bytes(kHeaderBytes + payload.size);
    std::copy_n(payload.data, payload.size, std::copy_n(encoded, kHeaderBytes, bytes.data()));
    if (tap) tap(to, header, bytes);
    if (drops(to, header) || chance(loss)) return;
    if (!slowNics) return crossSwitch(to, bytes);
    Time& leavesAt = ranks[header.sender].nicFreeAt;
    leavesAt = std::max(leavesAt, now) + (header.kind == Kind::Data ? packetTime : packetTime / 8);
    inNics_.emplace(leavesAt, Flight{to, bytes, false});
  }

  void crossSwitch(int to, const std::vector<uint8_t>& bytes) {
    Time& freeAt = ranks[to].portFreeAt = std::max(ranks[to].portFreeAt, now);
    const int queue = packetTime.count() ? (freeAt - now) / packetTime : 0;
    if (queue >= dropAt) {
      ++overflowed;
      return;
    }
    if (decode({bytes.data(), bytes.size()})->header.kind == Kind::Data) freeAt += packetTime;
    do {
      wire_.emplace(freeAt + latency + Duration(random() % jitter.count()),
                    Flight{to, bytes, queue >= markAt});
    } while (chance(repetition));
  }

  int onHost_;
  std::multimap<Time, Flight> inNics_, wire_;
};

constexpr size_t kPerChunk = Simulation::kPerChunk;

// Drops one rank's Data of one stage: for one receiver or all, from one chunk or another on.
struct DataFilter {
  int from, stage;
  std::optional<int> to = std::nullopt;
  std::function<bool(uint32_t chunk)> chunks = [](uint32_t) { return true; };

  bool operator()(int receiver, const Header& header) const {
    return header.kind == Kind::Data && header.sender == from && header.stage() == stage &&
           to.value_or(receiver) == receiver && chunks(header.index);
  }
};
inline auto only(uint32_t wanted) {
  return [wanted](uint32_t chunk) { return chunk == wanted; };
}
inline bool dropNothing(int, const Header&) { return false; }
