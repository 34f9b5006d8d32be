// A train is Data packets that follow one another on a link, with chunks that follow one another
// in the bucket. The protocol works by the train; the wire knows only packets, any of which can
// be lost by itself.
#pragma once

#include <algorithm>

#include "optireduce/protocol/wire.h"

namespace optireduce {

// Both limits are those of one UDP send with segmentation.
constexpr uint32_t kMostPacketsInTrain = 64;
constexpr size_t kMostBytesInTrain = 65507;
// These speak of a train's end, and only its last packet carries them.
constexpr uint8_t kTailFlags = kWantsAck | kDrained;

inline uint32_t longestTrain(size_t chunkBytes) {
  return std::clamp<size_t>(kMostBytesInTrain / (kHeaderBytes + chunkBytes), 1,
                            kMostPacketsInTrain);
}

// The packets that one call of Outlet::send() stands for.
struct Departure {
  Departure(const Header& header, Bytes payload, size_t chunkBytes)
      : first(header),
        payload(payload),
        step(header.kind == Kind::Data ? chunkBytes : payload.size),
        count(payload.size > step ? (payload.size + step - 1) / step : 1) {}

  Packet operator[](uint32_t place) const {
    Packet packet{first,
                  {payload.data + place * step, std::min(step, payload.size - place * step)}};
    packet.header.sequence += place;
    packet.header.index += place;
    if (place + 1 < count) packet.header.flags &= ~kTailFlags;
    return packet;
  }

  Header first;
  Bytes payload;
  size_t step;
  uint32_t count;
};

// A train as it was received. Any other kind of packet is a train of one.
struct Arrival {
  explicit Arrival(const Packet& packet) : first(packet) { payloads[0] = packet.payload; }

  // Takes the packet if it is the next of this train.
  bool extend(const Packet& packet) {
    Header& ours = first.header;
    const Header& next = packet.header;
    if (count == kMostPacketsInTrain || ours.kind != Kind::Data || next.kind != Kind::Data ||
        next.sequence != ours.sequence + count || next.index != uint64_t{ours.index} + count ||
        (next.flags & ~kTailFlags) != ours.flags || next.operation != ours.operation ||
        next.weight != ours.weight || next.sender != ours.sender || next.job != ours.job ||
        packet.congested != first.congested) {
      return false;
    }
    ours.flags = next.flags;
    first.waited = packet.waited;
    payloads[count++] = packet.payload;
    return true;
  }
  size_t bytes() const {
    size_t total = 0;
    for (uint32_t place = 0; place < count; ++place) total += payloads[place].size;
    return total;
  }

  Packet first;  // with the flags of the last
  uint32_t count = 1;
  bool isLent = false;  // its payloads stay where they are until Session::recall()
  Bytes payloads[kMostPacketsInTrain];
};

}  // namespace optireduce
