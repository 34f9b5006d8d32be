// The packet format. docs/protocol.md describes it.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "optireduce/basics.h"

namespace optireduce {

constexpr uint8_t kWireVersion = 4;
constexpr size_t kHeaderBytes = 24;
constexpr size_t kSenderOffset = 4;
constexpr size_t kMostControlBytes = 256;  // the longest payload of any packet but Data
constexpr int kMaxRanks = 65535;
constexpr int kMostStages = 4;

enum class Kind : uint8_t {
  Data = 1,
  Probe = 2,  // "I have sent up to `sequence`: what has come?"
  Ack = 3,
  // The rest are messages, which arrive once each, and in order.
  Entered = 4,    // "I am in this operation"
  SentAll = 5,    // the tail mark: "I have sent you every chunk of this stage once"
  Enough = 6,     // "this stage has ended here: stop sending"
  Missing = 7,    // part of a vote: the sums that the deadline cut short here
  Voted = 8,      // "I have named all that I miss"
  Satisfied = 9,  // the same, and "I want no more data"
  Abort = 10,     // "my side of this group has failed"
};
inline bool isMessage(Kind kind) { return kind >= Kind::Entered; }

enum Flag : uint8_t {
  kStageBits = 3,
  kWantsAck = 4,
  kDrained = 8,     // on Data: the sender has no more for now
  kAsksAgain = 16,  // on an Ack: the early timeout has passed with chunks missing
  kOverLimit = 32,  // on Satisfied: the loss here calls for the safeguard
  kEstimated = 64,  // on Satisfied: the result here is not the others'
};

struct Header {
  Kind kind = Kind::Data;
  uint8_t flags = 0;
  uint16_t sender = 0;
  uint32_t job = 0;
  uint32_t sequence = 0;  // on an Ack: the highest known to have been sent
  uint32_t operation = 0;
  uint32_t index = 0;   // the chunk; a message's number; on an Ack, the last Probe's sequence
  uint16_t weight = 0;  // how many ranks' values the chunk holds

  int stage() const { return flags & kStageBits; }
};

struct Packet {
  Header header;
  Bytes payload;
  bool congested = false;
  Duration waited{0};  // on this host, before it was read
};

// Writes kHeaderBytes.
void encode(const Header& header, uint8_t* out);
// Nothing unless the payload's length also suits the kind, so the read() functions cannot fail.
std::optional<Packet> decode(Bytes datagram);
std::optional<Packet> decode(const uint8_t* header, Bytes payload);

// Counters on the wire wrap. This is how far `later` is ahead; negative if it is behind.
inline int32_t distance(uint32_t earlier, uint32_t later) { return later - earlier; }

// The lowest `count` bits, of 64 at most.
inline uint64_t lowBits(uint32_t count) { return count < 64 ? (uint64_t{1} << count) - 1 : ~0ull; }

struct Ack {
  // It need not cover the window, only what came since the last few Acks.
  static constexpr uint32_t kSpan = 1024;
  static constexpr size_t kBytes = 14 + kSpan / 8;

  uint16_t credit = 0;      // Data packets that may be on their way
  uint16_t incast = 1;      // how many senders share the receiver
  uint16_t reordering = 0;  // how many later packets may overtake one that is not lost
  uint32_t marked = 0;      // Data packets that have come with a congestion mark, in all
  Duration held{0};         // how long the newest packet had been on the receiver's host
  std::array<uint64_t, kSpan / 64> arrived{};  // a ring, by sequence

  // Both are for up to 64 packets. The lowest bit is the first one's.
  uint64_t bits(uint32_t first, uint32_t count) const;
  void set(uint32_t first, uint32_t count, bool value);
  void write(uint8_t (&out)[kBytes]) const;
  static Ack read(Bytes payload);
};

using StageTimes = std::array<Duration, kMostStages>;

// What a rank brings to an operation. All ranks see all entries, and so decide alike.
struct Entry {
  static constexpr size_t kCallBytes = 64;
  static constexpr size_t kBytes = 26 + 8 * kMostStages + kCallBytes;

  uint64_t elements = 0;
  uint8_t type = 0;
  uint32_t tag = 0;
  bool exact = false;    // no deadline may apply
  bool encoded = false;  // by the Hadamard transform
  bool stop = false;     // the loss safeguard ends the job here
  StageTimes allowance{}, usual{};
  // See Request for the rest.
  bool mayGoOn = false, standsIn = false;
  uint32_t residual = 0;  // its name
  double lossScale = 1;
  std::string call;

  std::vector<uint8_t> write() const;
  static Entry read(Bytes payload);
};

// One item of a Missing: of this owner's sum, only the first `chunks` are all here.
struct Shortfall {
  static constexpr size_t kBytes = 6;

  uint16_t owner = 0;
  uint32_t chunks = 0;

  void appendTo(std::vector<uint8_t>& payload) const;
  static Shortfall read(const uint8_t* at);
};

// Where the protocol hands its packets. Data stays valid until the session is next called; any
// other payload only until send() returns.
class Outlet {
 public:
  virtual ~Outlet() = default;
  // Whether Data for this peer is welcome now. Other packets may always be offered.
  virtual bool hasRoom(int peer) const = 0;
  // Data may hold several chunks, which Departure cuts into packets.
  virtual void send(int peer, const Header& header, Bytes payload) = 0;
};

}  // namespace optireduce
