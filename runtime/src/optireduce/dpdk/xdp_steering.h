// An XDP program that gives our UDP ports to AF_XDP sockets, and all else to the kernel.
#pragma once

#include <vector>

#include "optireduce/net/kernel.h"

namespace optireduce {

class XdpSteering {
 public:
  XdpSteering(const Interface& interface, Ipv4 address, const std::vector<uint16_t>& udpPorts,
              bool native);

  // The map in which each receive queue's socket must be entered.
  int socketMap() const { return map_.get(); }

 private:
  Descriptor map_;
  Descriptor program_;
  // The kernel detaches the program when this closes, so even SIGKILL leaves the port clean.
  Descriptor link_;
};

}  // namespace optireduce
