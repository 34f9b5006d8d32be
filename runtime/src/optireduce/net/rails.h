// A host's fabric ports, and which of them this rank uses.
#pragma once

#include <filesystem>
#include <vector>

#include "optireduce/net/address.h"
#include "optireduce/settings.h"

namespace optireduce {

constexpr size_t kMostRails = 32;

// From an interface's directory in /sys. A VLAN or a bond is where its first port is.
std::filesystem::path deviceOf(const std::filesystem::path& port);

// The place in `settings.rails` of the one nearest this rank's GPU. Ranks with no GPU take the
// rails in turn. `root` holds proc/ and sys/.
size_t nearestRail(const Settings& settings, const std::filesystem::path& root = "/");

class Rails {
 public:
  // Without OPTIREDUCE_RAILS there is one, at `glooAddress`.
  Rails(const Settings& settings, Ipv4 glooAddress);

  const std::vector<Ipv4>& addresses() const { return addresses_; }
  Ipv4 own() const { return addresses_[own_]; }
  // This rank's own address, unless the kernel's route to the peer leaves by another rail.
  Ipv4 sourceTowards(Ipv4 peer) const;

 private:
  std::vector<Ipv4> addresses_;
  std::vector<int> interfaces_;
  size_t own_ = 0;
};

}  // namespace optireduce
