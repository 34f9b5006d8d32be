// Linked in place of the DPDK datapath when the runtime is built without DPDK.
#include "optireduce/dpdk/dpdk.h"

namespace optireduce {

Datapaths openDpdk(const Settings&, Ipv4, int, const Company&) {
  throw Error(
      "this copy of the runtime was built without DPDK; `make deploy` installs one with it");
}

// These lead to openDpdk(), which gives the reason.
bool dpdkIsFaster(const Settings&, Ipv4) { return true; }
bool dpdkServesOneProcess(const Settings&, Ipv4) { return false; }
void startRelay(std::vector<Ticket>, Ipv4) {}

}  // namespace optireduce
