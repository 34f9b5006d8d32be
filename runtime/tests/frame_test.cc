#include "optireduce/net/frame.h"

#include <algorithm>
#include <random>

#include "check.h"

namespace {

const FrameSource kSource{{0xc0000201, 11000}, {0, 0, 0x5e, 0, 0x53, 1}, 0, 16 << 2 | 2};
const Route kTarget{{0xc0000202, 11000}, {0, 0, 0x5e, 0, 0x53, 2}};

std::vector<uint8_t> frameOf(const FrameSource& source, const std::vector<uint8_t>& payload) {
  std::vector<uint8_t> frame(payload.size() + kLinkHeaderBytes + kIpAndUdpBytes);
  frame.resize(writeFrame(frame.data(), source, kTarget, {payload.data(), 1},
                          {payload.data() + 1, payload.size() - 1}));
  return frame;
}

// The checksum as RFC 1071 words it, to check the quick version against.
uint16_t plainSum(std::vector<uint8_t> bytes) {
  bytes.resize((bytes.size() + 1) / 2 * 2);
  uint32_t total = 0;
  for (size_t i = 0; i < bytes.size(); i += 2) total += bytes[i] * 256 + bytes[i + 1];
  while (total > 0xffff) total = (total & 0xffff) + (total >> 16);
  return total;
}

}  // namespace

TEST(a_nic_that_sums_from_the_udp_header_on_completes_the_same_frame) {
  FrameSource offloading = kSource;
  offloading.nicSums = true;
  const std::vector<uint8_t> payload(8971, 0xff);
  auto frame = frameOf(offloading, payload);
  CHECK(!readFrame({frame.data(), frame.size()}, kTarget.endpoint));
  CHECK(readFrame({frame.data(), frame.size()}, kTarget.endpoint, true));
  put16(&frame[40], ~plainSum({frame.begin() + 34, frame.end()}));
  CHECK(frame == frameOf(kSource, payload));
}

TEST(frames_carry_dscp_ecn_vlan_and_valid_checksums) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    FrameSource source = kSource;
    source.vlan = round % 2 ? 100 : 0;
    std::vector<uint8_t> payload(1 + random() % 1500);
    for (uint8_t& byte : payload) byte = random();
    auto frame = frameOf(source, payload);
    if (source.vlan) CHECK(get32(&frame[12]) == (0x8100u << 16 | 2 << 13 | 100));

    const auto ip = frame.begin() + (source.vlan ? 18 : 14);
    CHECK(ip[1] == 0x42 && plainSum({ip, ip + 20}) == 0xffff);
    std::vector<uint8_t> covered{0, 17, ip[24], ip[25]};
    covered.insert(covered.end(), ip + 12, frame.end());
    CHECK(plainSum(covered) == 0xffff);

    frame.resize(std::max<size_t>(frame.size(), 60));  // as a NIC pads short frames
    const auto read = readFrame({frame.data(), frame.size()}, kTarget.endpoint);
    CHECK(read && read->from == source.endpoint && !read->congested);
    CHECK(payload == std::vector(read->payload.data, read->payload.data + read->payload.size));
  }
}

TEST(a_frame_in_two_segments_is_the_same_frame) {
  std::mt19937 random(2);
  for (int round = 0; round < 300; ++round) {
    FrameSource source = kSource;
    source.vlan = round % 2 ? 100 : 0;
    source.nicSums = round % 3 == 0;
    std::vector<uint8_t> payload(25 + random() % 8900, 0xff);
    if (round % 5) std::generate(payload.begin(), payload.end(), std::ref(random));
    std::vector<uint8_t> frame(100), body(payload.size() - 24);
    const Segment next = writeSegment(body.data(), source, {payload.data() + 24, body.size()});
    frame.resize(writeFrame(frame.data(), source, kTarget, {payload.data(), 24}, {}, next));
    frame.insert(frame.end(), body.begin(), body.end());
    CHECK(frame == frameOf(source, payload));
  }
}

TEST(a_damaged_or_stray_frame_is_refused) {
  const auto frame = frameOf(kSource, std::vector<uint8_t>(41, 7));
  for (size_t bit = 12 * 8; bit < frame.size() * 8; ++bit) {
    auto damaged = frame;
    damaged[bit / 8] ^= 1 << bit % 8;
    CHECK(!readFrame({damaged.data(), damaged.size()}, kTarget.endpoint));
  }
  for (size_t size = 0; size < frame.size(); ++size) {
    const std::vector cut(frame.begin(), frame.begin() + size);
    CHECK(!readFrame({cut.data(), size}, kTarget.endpoint));
  }
  CHECK(!readFrame({frame.data(), frame.size()}, {kTarget.endpoint.ip, 11001}));
  CHECK(!readFrame({frame.data(), frame.size()}, {kTarget.endpoint.ip + 1, 11000}));
}

TEST(a_congestion_mark_is_seen) {
  FrameSource marked = kSource;
  marked.tos |= 3;
  const auto frame = frameOf(marked, {1, 2});
  CHECK(readFrame({frame.data(), frame.size()}, kTarget.endpoint)->congested);
}
