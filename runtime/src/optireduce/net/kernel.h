// What the kernel knows about interfaces, routes and neighbours.
#pragma once

#include <netinet/in.h>

#include "optireduce/net/address.h"
#include "optireduce/net/descriptor.h"

namespace optireduce {

struct Interface {
  std::string name;
  int index = 0;
  size_t mtu = 0;
  Mac mac{};
  bool promiscuous = false;
  std::string driver;
  std::string busAddress;
  int receiveQueues = 1;
  uint16_t vlan = 0;
  std::string vlanParent;

  static Interface named(const std::string& name);
  static Interface holding(Ipv4 address);
};

// The first IPv4 address of the interface.
std::optional<Ipv4> addressOf(const std::string& interface);
// The index of the interface that the kernel would send through; nothing if the peer is this host.
std::optional<int> interfaceTowards(Ipv4 peer, Ipv4 source);
// Nothing if the peer is on this link; else the MAC of the router that leads to it.
std::optional<Mac> routerTowards(Ipv4 peer, Ipv4 source);
// The largest IP packet that the kernel, and any router that answers, would pass that way.
size_t pathMtu(Ipv4 peer, Ipv4 source);

Descriptor udpSocket();
// What it sends bears this type of service, and is never fragmented.
void markPackets(const Descriptor& socket, uint8_t tos);
sockaddr_in socketAddress(const Endpoint& endpoint);
bool tryBind(const Descriptor& socket, const Endpoint& endpoint);
// Takes the first of the runtime's UDP ports after DPDK's own that is free.
uint16_t bindFreePort(const Descriptor& socket, Ipv4 address);

}  // namespace optireduce
