// Linked in place of the DPDK datapath when the runtime is built without DPDK.
#include "optireduce/net/datapath.h"

namespace optireduce {

std::unique_ptr<Datapath> openDpdk(const Settings&, Ipv4) {
  throw Error(
      "this copy of the runtime was built without DPDK; `make deploy` installs one with it");
}

bool dpdkIsFaster(const Settings&, Ipv4) { return true; }  // so that openDpdk() gives the reason

}  // namespace optireduce
