// Ethernet, VLAN, IPv4 and UDP headers, for a datapath that has no kernel to write them.
#pragma once

#include "optireduce/net/datapath.h"

namespace optireduce {

constexpr size_t kLinkHeaderBytes = 18;  // with a VLAN tag

struct FrameSource {
  Endpoint endpoint;
  Mac mac{};
  uint16_t vlan = 0;  // 0: untagged
  uint8_t tos = 0;
  bool nicSums = false;  // the NIC finishes the UDP checksum, from that of the pseudo-header
};

// The end of a frame, in a buffer of its own.
struct Segment {
  size_t size = 0;
  uint16_t sum = 0;
};
Segment writeSegment(uint8_t* out, const FrameSource& from, Bytes bytes);

// Returns the length of what it wrote. `out` must hold both parts and all the headers. If a
// segment follows, the parts must have an even number of bytes.
size_t writeFrame(uint8_t* out, const FrameSource& from, const Route& to, Bytes head, Bytes body,
                  Segment next = {});

// Of a frame that readFrame() could take. For any other it means nothing.
uint16_t destinationPort(Bytes frame);

// Nothing unless this is a whole, undamaged UDP datagram for `local`.
std::optional<Datagram> readFrame(Bytes frame, const Endpoint& local, bool nicChecked = false);

}  // namespace optireduce
