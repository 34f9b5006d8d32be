// Routes for a datapath that writes its own frames, and so needs each next hop's MAC.
#pragma once

#include "optireduce/net/address_map.h"
#include "optireduce/net/datapath.h"
#include "optireduce/net/kernel.h"

namespace optireduce {

class DirectRoutes {
 public:
  // Throws unless the address map has this node.
  DirectRoutes(const Settings& settings, Ipv4 own)
      : addresses_(AddressMap::load(settings.addressMapPath)),
        own_(own),
        hasRails_(settings.rails.size() > 1) {
    if (mustBeListed(own)) addresses_.macOf(own, "this node");
  }

  void check(Ipv4 address, const Mac& mac, const std::string& who) const {
    if (mustBeListed(address)) addresses_.checkedMacOf(address, mac, who);
  }
  Route operator()(const Attachment& peer, const std::string& who) const {
    check(peer.endpoint.ip, peer.mac, who);
    return {peer.endpoint, routerTowards(peer.endpoint.ip, own_).value_or(peer.mac)};
  }

 private:
  // The map has one address for each node. For its other rails, the ranks' own word is taken.
  bool mustBeListed(Ipv4 address) const { return !hasRails_ || addresses_.has(address); }

  AddressMap addresses_;
  Ipv4 own_;
  bool hasRails_;
};

}  // namespace optireduce
