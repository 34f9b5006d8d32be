// The ways into DPDK. A build without it has absent.cc in their place.
#pragma once

#include "optireduce/cores.h"
#include "optireduce/local/relay.h"

namespace optireduce {

// Datapaths on one port, each with a UDP port of its own, and each for one thread.
Datapaths openDpdk(const Settings& settings, Ipv4 address, int count, const Company& company = {});

// It is where it drives the NIC itself. Under AF_XDP the kernel still handles each packet, and one
// at a time, where a socket hands it a whole train.
bool dpdkIsFaster(const Settings& settings, Ipv4 address);

// Several processes can open a ConnectX, each with queues of its own. No other port allows that.
bool dpdkServesOneProcess(const Settings& settings, Ipv4 address);

// Starts the program that drives the port for these ranks. If it cannot, their lines close.
void startRelay(std::vector<Ticket> tickets, Ipv4 address);

}  // namespace optireduce
