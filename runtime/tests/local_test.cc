// Shared memory between the ranks of a host.
#include <poll.h>
#include <sys/stat.h>

#include <random>

#include "check.h"
#include "optireduce/local/neighbours.h"
#include "optireduce/protocol/incast.h"

namespace {

void put(Ring& ring, const Header& header, const std::vector<uint8_t>& payload) {
  uint8_t head[kHeaderBytes];
  encode(header, head);
  ring.write({head, sizeof head}, {payload.data(), payload.size()});
}

}  // namespace

TEST(a_ring_keeps_order_as_it_wraps_and_drops_only_when_it_is_full) {
  std::mt19937 random(1);
  const Descriptor memory = Ring::createMemory(0);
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
      const Packet packet = decode(reader.next().value()).value();
      const uint8_t* data = packet.payload.data;
      CHECK(packet.header.sequence == number);
      CHECK(std::vector(data, data + packet.payload.size) == contentOf(number));
    }
    CHECK(!reader.next());
  }
  const std::vector<uint8_t> chunk(1448);
  for (uint32_t number = 0; number < 1000; ++number) {
    put(writer, {Kind::Data, 0, 0, 0, number}, chunk);
  }
  uint32_t kept = 0;
  while (const auto record = reader.next()) CHECK(decode(*record)->header.sequence == kept++);
  CHECK(kept > reader.credit(chunk.size()) && kept < 1000);
}

TEST(a_ring_that_was_overwritten_is_refused_or_read_within_its_bounds) {
  std::mt19937 random(2);
  int refused = 0, read = 0;
  for (int round = 0; round < 300; ++round) {
    const Descriptor memory = Ring::createMemory(0);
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
                            read += !std::vector(record->data, record->data + record->size).empty();
                          }
                        }),
                        "overwritten");
  }
  CHECK(refused > 100 && read > 300);
}

TEST(shared_memory_has_no_name_and_cannot_be_shrunk_under_a_reader) {
  const Descriptor memory = Ring::createMemory(1 << 20);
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
  Neighbours first(0), second(1);
  first.offerTo({{1, second.invitation()}});
  second.offerTo({{0, first.invitation()}});
  first.acceptOffers();
  second.acceptOffers();
  pollfd bell{second.descriptor(), POLLIN, 0};
  first.send(1, {Kind::Probe}, {});
  CHECK(poll(&bell, 1, 0) == 0 && !second.announceSleep());
  second.announceWaking(false);
  CHECK(second.receive([](int peer, Bytes) { CHECK(peer == 0); }) && second.announceSleep());
  first.send(1, {Kind::Probe}, {});
  CHECK(poll(&bell, 1, 0) == 1);
  second.announceWaking(true);
  CHECK(poll(&bell, 1, 0) == 0);
}

TEST(neighbours_take_no_part_of_the_networks_credit) {
  SessionOptions options;
  options.group = {1, 1, 8, 1448, 2};
  options.localCredit = {50, 0, 50, 50, 0, 0, 0, 0};
  const Incast incast(options);
  CHECK(networkSenders(options) == std::vector{5});
  CHECK(incast.credit(0) == 50 && incast.credit(5) == options.budget);
}
