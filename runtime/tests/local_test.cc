// Shared memory between the ranks of a host.
#include <poll.h>
#include <sys/stat.h>

#include <random>

#include "loopback.h"
#include "optireduce/channel.h"
#include "optireduce/protocol/incast.h"

namespace {

void put(Ring& ring, const Header& header, const std::vector<uint8_t>& payload) {
  uint8_t head[kHeaderBytes];
  encode(header, head);
  ring.write({head, sizeof head}, {payload.data(), payload.size()});
}

std::vector<uint8_t> copyOf(Bytes bytes) { return {bytes.data, bytes.data + bytes.size}; }

std::deque<Neighbours> hostOf(int count) {
  std::deque<Neighbours> ranks;
  for (int rank = 0; rank < count; ++rank) ranks.emplace_back(rank);
  for (int rank = 0; rank < count; ++rank) {
    std::map<int, Neighbours::Invitation> others;
    for (int peer = 0; peer < count; ++peer) others[peer] = ranks[peer].invitation();
    others.erase(rank);
    ranks[rank].offerTo(others);
  }
  for (Neighbours& rank : ranks) rank.acceptOffers();
  return ranks;
}

// Each operation has a bucket of its own, and a train says which part of it it should hold.
constexpr size_t kChunk = 1448, kChunks = 2000;
Bytes partOf(const Header& train, size_t bytes) {
  static const auto values = [] {
    std::vector<uint8_t> all((kChunks + 100) * kChunk);
    std::generate(all.begin(), all.end(), std::mt19937(3));
    return all;
  }();
  return {values.data() + train.operation + train.index * kChunk, bytes};
}

struct CheckingReader : Neighbours::Reader {
  static void check(const Packet& train) {
    const Bytes wanted = partOf(train.header, train.payload.size);
    CHECK(std::memcmp(train.payload.data, wanted.data, wanted.size) == 0);
  }
  void takeTrain(int, const std::optional<Packet>& train, bool isLent) override {
    check(train.value());
    chunks += train->payload.size / kChunk;
    lent += isLent;
  }
  void recall(const Packet& train) override {
    check(train);
    ++recalled;
  }

  size_t chunks = 0, lent = 0, recalled = 0;
};

}  // namespace

TEST(a_ring_keeps_order_as_it_wraps_and_drops_only_when_it_is_full) {
  std::mt19937 random(1);
  const Descriptor memory = SharedMemory::create(0);
  Ring writer(memory), reader(memory);
  const auto contentOf = [](uint32_t number) {
    return std::vector<uint8_t>(1 + number * 7919 % kMostBytesInTrain, number);
  };
  uint32_t next = 0;
  for (int round = 0; round < 300; ++round) {
    const uint32_t first = next;
    for (int count = 1 + random() % 3; count > 0; --count, ++next) {
      const auto content = contentOf(next);
      put(writer, {Kind::Data, 0, 0, 0, next}, content);
    }
    for (uint32_t number = first; number < next; ++number, reader.release()) {
      const Packet packet = decode(reader.next()->joined()).value();
      CHECK(packet.header.sequence == number);
      CHECK(copyOf(packet.payload) == contentOf(number));
    }
    CHECK(!reader.next());
  }
  const std::vector<uint8_t> chunk(1448);
  for (uint32_t number = 0; number < 1000; ++number) {
    put(writer, {Kind::Data, 0, 0, 0, number}, chunk);
  }
  uint32_t kept = 0;
  while (const auto record = reader.next())
    CHECK(decode(record->joined())->header.sequence == kept++);
  CHECK(kept > reader.credit(chunk.size()) && kept < 1000);
}

TEST(a_ring_that_was_overwritten_is_refused_or_read_within_its_bounds) {
  std::mt19937 random(2);
  int refused = 0, read = 0;
  for (int round = 0; round < 300; ++round) {
    const Descriptor memory = SharedMemory::create(0);
    Ring writer(memory), reader(memory);
    const std::vector<uint8_t> chunk(100);
    for (int i = 0; i < 4; ++i) put(writer, {}, chunk);
    // A count, or a length in a record.
    const off_t places[] = {0, 64, 1 << 16, (1 << 16) + 196};
    const uint32_t junk = random() >> random() % 32;
    CHECK(pwrite(memory.get(), &junk, sizeof junk, places[round % 4]) == sizeof junk);
    if (round % 4 == 1) put(writer, {}, chunk);
    refused += mentions(errorOf([&] {
                          for (; const auto record = reader.next(); reader.release()) {
                            read += !copyOf(record->joined()).empty();
                          }
                        }),
                        "overwritten");
  }
  CHECK(refused > 100 && read > 300);
}

TEST(shared_memory_has_no_name_and_cannot_be_shrunk_under_a_reader) {
  const Descriptor memory = SharedMemory::create(1 << 20);
  struct stat status{};
  CHECK(fstat(memory.get(), &status) == 0 && status.st_nlink == 0);
  CHECK(ftruncate(memory.get(), 0) != 0);
}

TEST(only_a_rank_that_has_the_invitation_is_let_in) {
  Neighbours first(0), second(1);
  first.offerTo({{1, second.invitation()}});
  second.offerTo({{0, {first.invitation().name, first.invitation().secret + 1}}});
  CHECK(mentions(errorOf([&] { first.acceptOffers(); }), "rank 1 did not come"));
  // As when the other is in a container with a network of its own.
  CHECK(mentions(errorOf([&] { Neighbours(2).offerTo({{0, first.invitation()}}); }),
                 "cannot hand memory to rank 0"));
}

TEST(a_neighbour_is_woken_only_if_it_sleeps) {
  auto ranks = hostOf(2);
  Neighbours &first = ranks[0], &second = ranks[1];
  CheckingReader reader;
  pollfd bell{second.descriptor(), POLLIN, 0};
  first.send(1, {Kind::Probe}, {});
  CHECK(poll(&bell, 1, 0) == 0 && !second.announceSleep());
  second.announceWaking(false);
  CHECK(second.receive(reader) && second.announceSleep());
  first.send(1, {Kind::Probe}, {});
  CHECK(poll(&bell, 1, 0) == 1);
  second.announceWaking(true);
  CHECK(poll(&bell, 1, 0) == 0);
}

TEST(sums_and_lent_terms_stay_whole_however_unevenly_neighbours_read) {
  std::mt19937 random(4);
  auto ranks = hostOf(4);
  const uint32_t credit = ranks[1].credits({1, 1, 4, kChunk})[0];
  CheckingReader readers[4];
  size_t sent[4] = {}, shared = 0;
  for (uint32_t operation = 0; operation < 12; ++operation) {
    // Rank 3 freezes after its first sums, and wakes for the last operation.
    const bool frozen = operation > 5 && operation < 11;
    uint32_t next[4] = {};
    while (next[1] < kChunks || next[2] < kChunks) {
      const int peer = 1 + random() % 3;
      if (random() % 2 && !(frozen && peer == 3)) ranks[peer].receive(readers[peer]);
      const uint32_t count = 1 + random() % 44;
      if (next[peer] >= kChunks || sent[peer] - readers[peer].chunks + count > credit) continue;
      const bool isSum = random() % 3, isRepeated = random() % 20 == 0;
      Header train{Kind::Data, isSum, 0, 1, 0, operation, next[peer], 1};
      if (isRepeated) train.index = random() % kChunks;
      const Label label{isSum ? operation + 1 : 0, train.index * kChunk};
      shared += ranks[0].send(peer, train, partOf(train, count * kChunk), label);
      sent[peer] += count;
      if (isSum && !isRepeated) next[peer] += count;
    }
  }
  for (int peer = 1; peer < 4; ++peer) {
    while (ranks[peer].receive(readers[peer])) continue;
    CHECK(readers[peer].chunks == sent[peer] && readers[peer].recalled > 100);
    CHECK(readers[peer].lent > readers[peer].recalled);
  }
  CHECK(shared > 300);
}

TEST(a_pointer_past_any_board_is_refused) {
  const Board board(SharedMemory::create(0));
  CHECK(copyOf(board.read(UINT64_MAX, SharedMemory::kSmallest)) ==
        std::vector<uint8_t>(SharedMemory::kSmallest));
  CHECK(mentions(errorOf([&] { board.read(0, SharedMemory::kSmallest + 1); }), "overwritten"));
}

TEST(sums_have_a_new_label_when_an_operations_number_comes_round_again) {
  struct : Loopback {
    void send(const Route&, const Burst& burst) override { last = burst.label; }
    Label last;
  } datapath;
  SessionOptions options;
  options.group = {1, 0, 3, kChunk};
  Counters counters;
  Channel channel(options, std::vector<Route>(3), nullptr, datapath, counters);
  const auto labelOf = [&](int peer, Kind kind, uint8_t stage, uint32_t operation) {
    channel.send(peer, {kind, stage, 0, 1, 0, operation, 5, 1}, partOf({}, kChunk));
    return datapath.last;
  };
  const Label first = labelOf(1, Kind::Data, 1, 7);
  CHECK(first && first.offset == 5 * kChunk && !labelOf(1, Kind::Data, 0, 7));
  CHECK(!labelOf(1, Kind::Entered, 0, 8) && labelOf(2, Kind::Data, 1, 7) == first);
  labelOf(1, Kind::Entered, 0, 7);
  const Label second = labelOf(1, Kind::Data, 1, 7);
  CHECK(second.serial > first.serial && labelOf(1, Kind::Data, 1, 8).serial > second.serial);
}

TEST(neighbours_take_no_part_of_the_networks_credit) {
  SessionOptions options;
  options.group = {1, 1, 8, 1448, 2};
  options.localCredit = {50, 0, 50, 50, 0, 0, 0, 0};
  const Incast incast(options);
  CHECK(networkSenders(options) == std::vector{5});
  CHECK(incast.credit(0) == 50 && incast.credit(5) == options.budget);
}
