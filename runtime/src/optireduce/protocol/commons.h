// What the operations of one session share.
#pragma once

#include "optireduce/protocol/calibration.h"
#include "optireduce/protocol/cells.h"
#include "optireduce/protocol/incast.h"
#include "optireduce/protocol/outbound.h"
#include "optireduce/protocol/safeguard.h"

namespace optireduce {

struct Link {
  Inbound in;
  Outbound out;
  std::optional<std::string> gone;  // why the peer will say no more
};

struct Commons {
  Commons(const SessionOptions& given, Outlet& outlet, Counters& counters)
      : options(given),
        counters(counters),
        cells(given.group.chunkBytes, counters),
        deadline(given),
        earlyTimeout(given.tuning),
        safeguard(given.loss),
        incast(options) {
    for (int peer = 0; peer < options.group.ranks; ++peer) {
      links.push_back({Inbound(options.firstNumber),
                       Outbound(peer, incast.credit(peer), options, outlet, counters),
                       {}});
    }
  }

  void postToAll(const Message& message) {
    for (int peer = 0; peer < options.group.ranks; ++peer) {
      if (peer != options.group.rank) links[peer].out.post(message);
    }
  }

  const SessionOptions options;
  Counters& counters;
  Cells cells;
  Deadline deadline;
  EarlyTimeout earlyTimeout;
  Safeguard safeguard;
  Incast incast;
  std::deque<Link> links;  // by rank; this rank's own is never used
};

}  // namespace optireduce
