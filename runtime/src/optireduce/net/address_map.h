// dpdk.cfg: one IPv4=MAC line for each node.
#pragma once

#include <map>

#include "optireduce/net/address.h"

namespace optireduce {

class AddressMap {
 public:
  static AddressMap load(const std::string& path);
  static AddressMap parse(const std::string& content, const std::string& path);

  // `who` names the address's owner in the error.
  Mac macOf(Ipv4 ip, const std::string& who) const;
  // As macOf(), but the entry must also agree with the MAC that the owner says it has.
  Mac checkedMacOf(Ipv4 ip, const Mac& actual, const std::string& who) const;
  bool has(Ipv4 ip) const { return entries_.count(ip); }

 private:
  std::string path_;
  std::map<Ipv4, Mac> entries_;
};

}  // namespace optireduce
