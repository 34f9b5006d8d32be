// Malformed, stray and forged packets. The sanitizers judge what the checks cannot see.
#include "simulation.h"

TEST(a_header_survives_the_wire_and_random_bytes_are_read_or_refused) {
  std::mt19937 random(1);
  int read = 0;
  for (int round = 0; round < 200'000; ++round) {
    std::vector<uint8_t> bytes(random() % 2 ? kHeaderBytes : random() % 200);
    for (uint8_t& byte : bytes) byte = random();
    const uint8_t plausible[] = {0x4f, kWireVersion, static_cast<uint8_t>(random() % 12)};
    if (round % 8) std::copy_n(plausible, std::min<size_t>(3, bytes.size()), bytes.begin());
    const auto packet = decode({bytes.data(), bytes.size()});
    if (!packet) continue;
    ++read;
    uint8_t again[kHeaderBytes];
    encode(packet->header, again);
    CHECK(std::equal(again, again + kHeaderBytes, bytes.begin()));
    CHECK(packet->payload.size == bytes.size() - kHeaderBytes);
    if (packet->header.kind == Kind::Ack) Ack::read(packet->payload);
    if (packet->header.kind == Kind::Entered) Entry::read(packet->payload);
  }
  CHECK(read > 10'000 && read < 100'000);
}

TEST(an_acks_bitmap_agrees_with_one_bit_at_a_time) {
  std::mt19937 random(1);
  Ack ack;
  std::array<bool, Ack::kSpan> plain{};
  for (int round = 0; round < 5000; ++round) {
    uint32_t first = random(), count = 1 + random() % 64;
    const bool value = random() % 2;
    ack.set(first, count, value);
    for (uint32_t i = 0; i < count; ++i) plain[(first + i) % Ack::kSpan] = value;
    uint8_t bytes[Ack::kBytes];
    ack.write(bytes);
    first = random(), count = 1 + random() % 64;
    uint64_t wanted = 0;
    for (uint32_t i = 0; i < count; ++i) wanted |= uint64_t{plain[(first + i) % Ack::kSpan]} << i;
    CHECK(Ack::read({bytes, sizeof bytes}).bits(first, count) == wanted);
  }
}

TEST(a_train_is_put_together_only_from_packets_that_follow_one_another) {
  const uint8_t bytes[20] = {};
  const Departure train({Kind::Data, 1 | kWantsAck, 3, 77, UINT32_MAX, 5, 9, 4}, {bytes, 20}, 8);
  const std::function<void(Packet&)> damage[] = {
      [](Packet& packet) { packet.header.kind = Kind::Probe; },
      [](Packet& packet) { packet.header.flags = 0; },
      [](Packet& packet) { ++packet.header.sender; },
      [](Packet& packet) { ++packet.header.job; },
      [](Packet& packet) { ++packet.header.sequence; },
      [](Packet& packet) { ++packet.header.operation; },
      [](Packet& packet) { ++packet.header.index; },
      [](Packet& packet) { ++packet.header.weight; },
      [](Packet& packet) { packet.congested = true; },
  };
  Arrival arrival(train[0]);
  for (const auto& apply : damage) {
    Packet packet = train[1];
    apply(packet);
    CHECK(!arrival.extend(packet));
  }
  CHECK(train.count == 3 && arrival.extend(train[1]) && arrival.extend(train[2]));
  CHECK(arrival.bytes() == 20 && arrival.first.header.flags == (1 | kWantsAck));
}

TEST(packets_that_do_not_fit_are_counted_and_dropped) {
  Simulation net(2, 1);
  std::optional<Header> sample;
  net.drops = [&](int to, const Header& header) {
    if (to != 0 || header.kind != Kind::Data || sample) return false;
    sample = header;
    return true;
  };
  const auto jobs = net.startAll(2 * 10 * kPerChunk);
  while (!sample) net.run(net.step);
  const uint8_t junk[2 * Simulation::kChunkBytes] = {0xff, 0xff, 0xff, 0x7f};
  const std::function<void(Packet&)> damage[] = {
      [](Packet& packet) { packet.header.index = 10; },  // the other rank's shard
      [](Packet& packet) { packet.header.index = UINT32_MAX; },
      [](Packet& packet) { packet.payload.size += 4; },
      [](Packet& packet) { packet.payload.size -= 4; },
      [](Packet& packet) { packet.header.sender = 2; },
      [](Packet& packet) { packet.header.sender = 0; },
      [](Packet& packet) { packet.header.job += 1; },
      [](Packet& packet) { packet.header.weight = 0; },
      [](Packet& packet) { packet.header.weight = 2; },
      [](Packet& packet) { packet.header.flags = 1; },  // a sum of our own shard
      [](Packet& packet) { packet.header.flags = 3; },
      [](Packet& packet) { packet.header.sequence += 1 << 20; },
      [](Packet& packet) { packet.header = {Kind::Ack, 0, 1, 77, 1000}; },
  };
  for (const auto& apply : damage) {
    Packet packet{*sample, {junk, Simulation::kChunkBytes}};
    apply(packet);
    net.ranks[0].session.take(Arrival(packet), net.now);
  }
  CHECK(net.ranks[0].counters.packetsRejected == std::size(damage));
  CHECK(net.run() && net.allExact(jobs));
}

// A forged packet may spoil a sum or end the session, but must never reach outside a buffer.
TEST(mutated_packets_stay_in_bounds) {
  uint64_t rejected = 0, finished = 0;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    SessionOptions options = withTimeout(400us);
    options.group.groups = 1 + seed % 2;
    options.loss.repair = seed % 3;
    Simulation net(4, seed, options);
    net.loss = 0.05;
    std::vector<std::pair<int, std::vector<uint8_t>>> fresh;
    net.tap = [&](int to, const Header&, const auto& bytes) { fresh.emplace_back(to, bytes); };
    net.startAll(1000 + seed);
    // The forgery comes before the packet that it copies, and so takes that one's place.
    for (int step = 0; step < 60 && !net.settle(net.step); ++step) {
      for (auto& [to, bytes] : std::exchange(fresh, {})) {
        if (net.random() % 12) continue;
        const size_t at = net.random() % std::min<size_t>(bytes.size(), kHeaderBytes + 12);
        bytes[at] = net.random() % 2 ? net.random() : net.random() % 11;
        if (net.random() % 8 == 0) bytes.resize(kHeaderBytes + net.random() % 4 * 6);
        net.deliver(to, bytes);
      }
    }
    rejected += net.total(&Counters::packetsRejected);
    finished += net.total(&Counters::operations);
  }
  CHECK(rejected > 1000 && finished > 100);
}
