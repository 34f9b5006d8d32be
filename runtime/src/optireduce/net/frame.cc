#include "optireduce/net/frame.h"

#include <arpa/inet.h>
#include <net/ethernet.h>

#include <algorithm>
#include <cstring>

#include "optireduce/vectors.h"

namespace optireduce {

namespace {

constexpr size_t kIpBytes = 20;
constexpr size_t kUdpBytes = 8;
constexpr uint16_t kDontFragment = 0x4000;
constexpr uint16_t kFragmentBits = 0x3fff;

// The Internet checksum's sum, folded to 16 bits. Its byte order is that of its input, so the
// words can be added as they lie in memory and swapped once at the end.
uint32_t onesSum(const uint8_t* data, size_t size, uint16_t start = 0) {
  uint64_t total = htons(start) + withWidestVectors([=] {
                     uint32_t halves = 0;  // which the 65,535 bytes of a datagram cannot overflow
                     for (size_t i = 0; i < size / 4; ++i) {
                       const auto word = readAt<uint32_t>(data + 4 * i);
                       halves += (word & 0xffff) + (word >> 16);
                     }
                     return uint64_t{halves};
                   });
  uint32_t rest = 0;
  std::memcpy(&rest, data + size / 4 * 4, size % 4);
  total += rest;
  while (total >> 16) total = (total & 0xffff) + (total >> 16);
  return ntohs(total);
}

uint16_t pseudoHeaderSum(const uint8_t* ip, size_t length, uint16_t start = 0) {
  uint32_t total = start + IPPROTO_UDP + length;
  for (size_t at = 12; at < kIpBytes; at += 2) total += get16(ip + at);
  while (total >> 16) total = (total & 0xffff) + (total >> 16);
  return total;
}

uint16_t udpSum(const uint8_t* ip, const uint8_t* udp, size_t length, Segment last = {}) {
  return onesSum(udp, length - last.size, pseudoHeaderSum(ip, length, last.sum));
}

size_t linkHeaderBytes(Bytes frame) {
  return get16(frame.data + 12) == ETHERTYPE_VLAN ? kLinkHeaderBytes : ETHER_HDR_LEN;
}

}  // namespace

Segment writeSegment(uint8_t* out, const FrameSource& from, Bytes bytes) {
  std::copy_n(bytes.data, bytes.size, out);
  return {bytes.size, static_cast<uint16_t>(from.nicSums ? 0 : onesSum(out, bytes.size))};
}

size_t writeFrame(uint8_t* out, const FrameSource& from, const Route& to, Bytes head, Bytes body,
                  Segment next) {
  uint8_t* at = std::copy(to.nextHop.begin(), to.nextHop.end(), out);
  at = std::copy(from.mac.begin(), from.mac.end(), at);
  if (from.vlan) {
    put16(at, ETHERTYPE_VLAN);
    put16(at + 2, (from.tos >> 5) << 13 | from.vlan);  // for switches that trust the tag, not DSCP
    at += 4;
  }
  put16(at, ETHERTYPE_IP);

  uint8_t* ip = at + 2;
  uint8_t* udp = ip + kIpBytes;
  const size_t length = kUdpBytes + head.size + body.size + next.size;
  std::memset(ip, 0, kIpBytes + kUdpBytes);
  ip[0] = 0x45;
  ip[1] = from.tos;
  put16(ip + 2, kIpBytes + length);
  put16(ip + 6, kDontFragment);
  ip[8] = 64;
  ip[9] = IPPROTO_UDP;
  put32(ip + 12, from.endpoint.ip);
  put32(ip + 16, to.endpoint.ip);
  put16(ip + 10, ~onesSum(ip, kIpBytes));

  put16(udp, from.endpoint.port);
  put16(udp + 2, to.endpoint.port);
  put16(udp + 4, length);
  std::copy_n(body.data, body.size, std::copy_n(head.data, head.size, udp + kUdpBytes));
  const uint16_t checksum =
      from.nicSums ? pseudoHeaderSum(ip, length) : ~udpSum(ip, udp, length, next);
  put16(udp + 6, checksum ? checksum : 0xffff);  // zero would mean "not computed"
  return udp + length - next.size - out;
}

uint16_t destinationPort(Bytes frame) {
  if (frame.size < kLinkHeaderBytes + kIpBytes + kUdpBytes) return 0;
  return get16(frame.data + linkHeaderBytes(frame) + kIpBytes + 2);
}

std::optional<Datagram> readFrame(Bytes frame, const Endpoint& local, bool nicChecked) {
  if (frame.size < ETHER_HDR_LEN + kIpBytes + kUdpBytes) return {};
  const size_t link = linkHeaderBytes(frame);
  const uint8_t* ip = frame.data + link;
  const size_t total = get16(ip + 2);
  if (get16(ip - 2) != ETHERTYPE_IP || ip[0] != 0x45 || ip[9] != IPPROTO_UDP) return {};
  if (total < kIpBytes + kUdpBytes || total > frame.size - link) return {};
  if (get16(ip + 6) & kFragmentBits || get32(ip + 16) != local.ip) return {};

  const uint8_t* udp = ip + kIpBytes;
  const size_t length = total - kIpBytes;
  if (get16(udp + 2) != local.port || get16(udp + 4) != length || get16(udp + 6) == 0) return {};
  if (onesSum(ip, kIpBytes) != 0xffff) return {};
  if (!nicChecked && udpSum(ip, udp, length) != 0xffff) return {};
  return Datagram{{get32(ip + 12), get16(udp)},
                  {udp + kUdpBytes, length - kUdpBytes},
                  congestionExperienced(ip[1])};
}

}  // namespace optireduce
