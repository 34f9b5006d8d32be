// How datagrams reach the wire. The protocol does not know which implementation is under it.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "optireduce/net/address.h"
#include "optireduce/settings.h"

namespace optireduce {

constexpr uint16_t kDpdkPort = 11000;
constexpr uint16_t kLastPort = 11064;  // those between are for whoever takes them first
constexpr size_t kIpAndUdpBytes = 28;
constexpr size_t kLargestMtu = 9000;
constexpr int kSocketBufferBytes = 4 << 20;

// The intent's DSCP with ECT(0): senders slow down when a switch marks their packets.
inline uint8_t typeOfService(const Settings& settings) { return settings.dscp << 2 | 0b10; }
inline bool congestionExperienced(uint8_t tos) { return (tos & 0b11) == 0b11; }

struct Datagram {
  Endpoint from;
  Bytes payload;
  bool congested = false;
  Duration waited{0};  // on this host, where the kernel tells
};

// Names bytes that go to several peers, so that a transport need copy them only once.
struct Label {
  uint64_t serial = 0;  // of a bucket's sums, and never used again. 0 for bytes with no name
  uint64_t offset = 0;

  explicit operator bool() const { return serial != 0; }
  bool operator==(const Label& other) const {
    return serial == other.serial && offset == other.offset;
  }
  Label after(size_t bytes) const { return {serial, offset + bytes}; }
};

// Datagrams for one peer. Each is one of the heads, and the next `step` bytes of the body.
struct Burst {
  const uint8_t* heads;
  size_t headBytes;
  Bytes body;
  size_t step;
  size_t count;
  bool bodyLasts;    // until flush(), so that it need not be copied
  Label label = {};  // of the body

  Bytes head(size_t place) const { return {heads + place * headBytes, headBytes}; }
  Bytes part(size_t place) const {
    return {body.data + place * step, std::min(step, body.size - place * step)};
  }
};

struct Route {
  Endpoint endpoint;
  Mac nextHop{};  // unused where the kernel sends
  // Where rails do not reach each other, a rank sends through its host's port on the peer's rail.
  Ipv4 source = 0;  // 0 for the datapath's own address
  std::vector<Ipv4> peerRails = {};

  bool maySendFrom(const Endpoint& from) const {
    return from == endpoint || (from.port == endpoint.port &&
                                std::count(peerRails.begin(), peerRails.end(), from.ip) > 0);
  }
};

// What other ranks need to know of a datapath.
struct Attachment {
  Endpoint endpoint;
  Mac mac{};
  uint32_t maxDatagram = 0;
  uint32_t capacity = 0;  // datagrams that can wait in one buffer to be received
  uint32_t buffers = 1;   // the sender's rank, modulo this, says in which

  // How many can wait when these ranks send equal shares.
  uint32_t capacityFor(const std::vector<int>& senders) const {
    std::vector<size_t> sharing(buffers);
    for (int rank : senders) ++sharing[rank % buffers];
    const size_t most = *std::max_element(sharing.begin(), sharing.end());
    return most > 0 ? capacity * senders.size() / most : capacity;
  }
};

// What a datapath that takes frames from the kernel has seen.
struct PortTally {
  uint64_t leakedToKernel = 0;  // datagrams for our UDP port that went there all the same
  uint64_t framesRejected = 0;  // steered here, but damaged, or no datagram of ours
  std::vector<uint64_t> framesByQueue;
  uint64_t framesSharingACopy = 0;

  void add(const PortTally& other) {
    leakedToKernel += other.leakedToKernel;
    framesRejected += other.framesRejected;
    framesSharingACopy += other.framesSharingACopy;
    framesByQueue.resize(std::max(framesByQueue.size(), other.framesByQueue.size()));
    for (size_t queue = 0; queue < other.framesByQueue.size(); ++queue) {
      framesByQueue[queue] += other.framesByQueue[queue];
    }
  }
};

class Datapath {
 public:
  virtual ~Datapath() = default;

  // "dpdk" or "udp".
  virtual const char* name() const = 0;
  // How traffic is told from the kernel's: "rte_flow", "xdp", "dedicated" or "socket".
  virtual const char* steering() const = 0;
  virtual Attachment attachment() const = 0;
  virtual Route routeTo(const Attachment& peer, const std::string& who) const = 0;
  virtual PortTally tally() { return {}; }

  // Without room some more is still taken, and the rest is dropped.
  virtual bool hasRoom() const = 0;
  virtual void send(const Route& to, const Burst& burst) = 0;
  virtual void flush() = 0;
  // One batch, without waiting. It is valid until the next call.
  virtual const std::vector<Datagram>& receive() = 0;
  // Becomes readable when datagrams wait; -1 if the datapath can only be polled.
  virtual int descriptor() const = 0;
};

using Datapaths = std::vector<std::unique_ptr<Datapath>>;

std::unique_ptr<Datapath> openUdp(const Settings& settings, Ipv4 address,
                                  int bufferBytes = kSocketBufferBytes);

}  // namespace optireduce
