// How datagrams reach the wire. The protocol does not know which implementation is under it.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "optireduce/net/address.h"
#include "optireduce/settings.h"

namespace optireduce {

constexpr uint16_t kDpdkPort = 11000;
constexpr size_t kIpAndUdpBytes = 28;
constexpr size_t kLargestMtu = 9000;

// The intent's DSCP with ECT(0): senders slow down when a switch marks their packets.
inline uint8_t typeOfService(const Settings& settings) { return settings.dscp << 2 | 0b10; }
inline bool congestionExperienced(uint8_t tos) { return (tos & 0b11) == 0b11; }

struct Datagram {
  Endpoint from;
  Bytes payload;
  bool congested = false;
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
  uint32_t capacity = 0;  // datagrams that can wait to be received
};

class Datapath {
 public:
  // Gets nothing for a frame that was steered here but is no valid datagram of ours.
  using Receiver = std::function<void(const std::optional<Datagram>&)>;

  virtual ~Datapath() = default;

  // "dpdk" or "udp".
  virtual const char* name() const = 0;
  // How traffic is told from the kernel's: "rte_flow", "xdp", "dedicated" or "socket".
  virtual const char* steering() const = 0;
  virtual Attachment attachment() const = 0;
  virtual Route routeTo(const Attachment& peer, const std::string& who) const = 0;
  // Datagrams for our port that went to the kernel although this datapath should have had them.
  virtual uint64_t leakedToKernel() = 0;
  // What has come in on each of the NIC's receive queues, where the datapath sees them.
  virtual std::vector<uint64_t> framesByQueue() const { return {}; }

  // How many more datagrams make a good batch. Some beyond it are taken; the rest are dropped.
  virtual size_t room() const = 0;
  virtual void send(const Route& to, Bytes head, Bytes body) = 0;
  virtual void flush() = 0;
  // Hands over one batch without waiting, and returns its size.
  virtual size_t receive(const Receiver& receiver) = 0;
  // Becomes readable when datagrams wait; -1 if the datapath can only be polled.
  virtual int descriptor() const = 0;
};

std::unique_ptr<Datapath> openUdp(const Settings& settings, Ipv4 address);
std::unique_ptr<Datapath> openDpdk(const Settings& settings, Ipv4 address);

}  // namespace optireduce
