#include "optireduce/protocol/wire.h"

#include <algorithm>

namespace optireduce {

namespace {

using std::chrono::microseconds;

constexpr uint8_t kMagic = 0x4f;
constexpr uint8_t kUnknownFlags = 0x80;

bool suits(Kind kind, size_t payload) {
  switch (kind) {
    case Kind::Data:
      return payload > 0;
    case Kind::Ack:
      return payload == Ack::kBytes;
    case Kind::Entered:
      return payload == Entry::kBytes;
    case Kind::Missing:
      return payload <= kMostControlBytes && payload % Shortfall::kBytes == 0;
    case Kind::Abort:
      return payload <= kMostControlBytes;
    case Kind::Probe:
    case Kind::SentAll:
    case Kind::Enough:
    case Kind::Voted:
    case Kind::Satisfied:
      return payload == 0;
  }
  return false;
}

void putTime(uint8_t* at, Duration time) {
  put32(at, std::min<int64_t>(std::chrono::ceil<microseconds>(time).count(), UINT32_MAX));
}

}  // namespace

void encode(const Header& header, uint8_t* out) {
  out[0] = kMagic;
  out[1] = kWireVersion;
  out[2] = static_cast<uint8_t>(header.kind);
  out[3] = header.flags;
  put16(out + kSenderOffset, header.sender);
  put32(out + 6, header.job);
  put32(out + 10, header.sequence);
  put32(out + 14, header.operation);
  put32(out + 18, header.index);
  put16(out + 22, header.weight);
}

std::optional<Packet> decode(Bytes datagram) {
  if (datagram.size < kHeaderBytes) return {};
  return decode(datagram.data, {datagram.data + kHeaderBytes, datagram.size - kHeaderBytes});
}

std::optional<Packet> decode(const uint8_t* in, Bytes payload) {
  if (in[0] != kMagic || in[1] != kWireVersion) return {};
  const Packet packet{{static_cast<Kind>(in[2]), in[3], get16(in + 4), get32(in + 6),
                       get32(in + 10), get32(in + 14), get32(in + 18), get16(in + 22)},
                      payload};
  if (in[3] & kUnknownFlags || !suits(packet.header.kind, packet.payload.size)) return {};
  return packet;
}

uint64_t Ack::bits(uint32_t first, uint32_t count) const {
  const uint32_t word = first % kSpan / 64, shift = first % 64;
  const uint64_t next = arrived[(word + 1) % arrived.size()];
  return (arrived[word] >> shift | (shift ? next << (64 - shift) : 0)) & lowBits(count);
}

void Ack::set(uint32_t first, uint32_t count, bool value) {
  const uint32_t word = first % kSpan / 64, shift = first % 64;
  const auto assign = [&](uint64_t& bits, uint64_t mask) {
    bits = value ? bits | mask : bits & ~mask;
  };
  assign(arrived[word], lowBits(count) << shift);
  if (shift) assign(arrived[(word + 1) % arrived.size()], lowBits(count) >> (64 - shift));
}

void Ack::write(uint8_t (&out)[kBytes]) const {
  put16(out, credit);
  put16(out + 2, incast);
  put16(out + 4, reordering);
  put32(out + 6, marked);
  putTime(out + 10, held);
  for (size_t word = 0; word < arrived.size(); ++word) put64(out + 14 + 8 * word, arrived[word]);
}

Ack Ack::read(Bytes payload) {
  const uint8_t* in = payload.data;
  Ack ack{get16(in), get16(in + 2), get16(in + 4), get32(in + 6), microseconds(get32(in + 10))};
  for (size_t word = 0; word < ack.arrived.size(); ++word) {
    ack.arrived[word] = get64(in + 14 + 8 * word);
  }
  return ack;
}

std::vector<uint8_t> Entry::write() const {
  std::vector<uint8_t> out(kBytes);
  put64(&out[0], elements);
  out[8] = type;
  put32(&out[9], tag);
  out[13] = exact | encoded << 1 | stop << 2 | mayGoOn << 3 | standsIn << 4;
  put32(&out[14], residual);
  put64(&out[18], readAt<uint64_t>(reinterpret_cast<const uint8_t*>(&lossScale)));
  for (int stage = 0; stage < kMostStages; ++stage) {
    putTime(&out[26 + 8 * stage], allowance[stage]);
    putTime(&out[30 + 8 * stage], usual[stage]);
  }
  call.copy(reinterpret_cast<char*>(&out[kBytes - kCallBytes]), kCallBytes);
  return out;
}

Entry Entry::read(Bytes payload) {
  const uint8_t* in = payload.data;
  Entry entry;
  entry.elements = get64(in);
  entry.type = in[8];
  entry.tag = get32(in + 9);
  entry.exact = in[13] & 1;
  entry.encoded = in[13] & 2;
  entry.stop = in[13] & 4;
  entry.mayGoOn = in[13] & 8;
  entry.standsIn = in[13] & 16;
  entry.residual = get32(in + 14);
  writeAt(reinterpret_cast<uint8_t*>(&entry.lossScale), get64(in + 18));
  for (int stage = 0; stage < kMostStages; ++stage) {
    entry.allowance[stage] = microseconds(get32(in + 26 + 8 * stage));
    entry.usual[stage] = microseconds(get32(in + 30 + 8 * stage));
  }
  for (in += kBytes - kCallBytes; entry.call.size() < kCallBytes && *in; ++in) {
    entry.call += *in < ' ' || *in > '~' ? '?' : *in;
  }
  return entry;
}

void Shortfall::appendTo(std::vector<uint8_t>& payload) const {
  payload.resize(payload.size() + kBytes);
  uint8_t* at = &payload[payload.size() - kBytes];
  put16(at, owner);
  put32(at + 2, chunks);
}

Shortfall Shortfall::read(const uint8_t* at) { return {get16(at), get32(at + 2)}; }

}  // namespace optireduce
