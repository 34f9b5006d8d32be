// The receiving half of the link with one peer: it notes what comes, and says so in Acks.
#pragma once

#include <map>

#include "optireduce/protocol/incast.h"
#include "optireduce/protocol/train.h"

namespace optireduce {

struct Message {
  Header header;
  std::vector<uint8_t> payload;

  Packet packet() const { return {header, {payload.data(), payload.size()}}; }
};

class Inbound {
 public:
  // Packets, since it was last taken.
  struct Tally {
    uint64_t sent = 0, arrived = 0;
  };

  explicit Inbound(uint32_t firstNumber);

  // Both are for any packet but an Ack.
  bool hasPossibleNumbers(const Header& header) const;
  void take(const Arrival& train, Time now);
  // Each message once, in the order that it was posted.
  std::optional<Message> nextMessage();

  void wantAck(uint8_t flags = 0);
  // So much has come since the last Ack that the next will soon not cover it.
  bool ackIsUrgent() const;
  // `header` names this rank and the job.
  void ackIfDue(int peer, Header header, const Incast& incast, Outlet& outlet, Time now);
  void moveTallyInto(Tally& total);

 private:
  void advanceTo(uint32_t sequence);

  Ack ack_;
  uint32_t frontier_, reported_, probed_;
  Time frontierCameAt_{0};
  uint32_t nextMessage_;
  uint32_t inOrder_ = 0;
  std::map<uint32_t, Message> messages_;
  std::optional<uint8_t> ackDue_;  // its flags
  Tally tally_;
};

}  // namespace optireduce
