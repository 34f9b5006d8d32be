// One port for several ranks, where only one process can drive it. That process, the relay, passes
// each rank's datagrams between the port and a pair of rings.
//
// The relay is no rank, so a rank that freezes, dies or ends early takes no other's port with it.
// A rank and the relay also share a socket, the line. On it they wake each other, and each learns
// at once that the other has gone.
#pragma once

#include "optireduce/local/mailbox.h"
#include "optireduce/net/datapath.h"

namespace optireduce {

// What a rank and the relay both hold. The rings are named as the rank sees them.
struct Ticket {
  Descriptor in, out, line;

  // Leaves the other half in the mailbox of the rank that will start the relay.
  static Ticket post(const Mailbox::Invitation& to, int rank);
  static std::vector<Ticket> collect(Mailbox& mailbox);
};

using Router = std::function<Route(const Attachment& peer, const std::string& who)>;

// The rank's side. It waits for the relay to open the port, and throws the relay's error.
std::unique_ptr<Datapath> joinRelay(Ticket ticket, Router router);

// The relay's side, with a thread for each rank. `open` gives a datapath for each ticket. It
// returns once every rank has gone.
void runRelay(const std::vector<Ticket>& tickets, const std::function<Datapaths()>& open);

}  // namespace optireduce
