// One rank's side of one group, as a state machine with no clock, socket or thread of its own.
#pragma once

#include <array>
#include <list>

#include "optireduce/protocol/operation.h"
#include "optireduce/protocol/stand_in.h"

namespace optireduce {

class Session {
 public:
  // How soon poll() has more to do, if no packet comes.
  enum class Urgency { Idle, Timers, Pacing, Now };

  Session(const SessionOptions& options, Outlet& outlet, Counters& counters);
  Session(const Session&) = delete;

  void start(Request request);
  void take(const Arrival& arrival, Time now);
  // A train that was lent is about to be overwritten.
  void recall(const Header& first, uint32_t count);
  Urgency poll(Time now);

  // The peer's process has gone. That is an error only while this rank still needs it.
  void peerLeft(int peer);
  // Ends every operation, now and later, with this reason, and tells the peers.
  void fail(const std::string& reason);

  // Whether a caller is waiting, or the stand-in is in an operation.
  bool busy() const;
  // Whether a slow peer still needs this rank's data.
  bool serving() const { return !operations_.empty(); }
  bool allDelivered() const;
  // The ranks that the oldest operation is waiting for.
  std::vector<int> awaited();

 private:
  // Gloo lets tags repeat and start out of order, so an operation is named by its tag's slot
  // and by how many times that slot has been used.
  static constexpr uint32_t kSlots = 256;
  static constexpr uint32_t kGenerations = 1u << 24;

  const GroupShape& group() const { return commons_.options.group; }
  uint32_t nextIdFor(uint32_t tag) const;
  void startOperation(Request request);
  Operation* find(uint32_t id);
  bool hasStarted(uint32_t id) const;
  bool takeChecked(const Arrival& arrival, Time now);
  bool takeMessage(const Packet& packet, Time now);
  void peerIsGone(int peer, const std::string& reason);
  void settleWithGonePeers();
  bool pollOperations(Time now);
  Urgency pollStandIn(Time now);
  bool hasDataFor(int peer);
  void ackIfDue(int peer, Time now);
  uint32_t packetsInTurn(int peer) const;
  Urgency sendTo(int peer, Time now);

  Commons commons_;
  Outlet& outlet_;
  StandIn standIn_;
  std::list<Operation> operations_;       // by tag, which is an order that all ranks share
  std::map<uint32_t, RollCall> awaited_;  // operations that peers have entered, and this rank not
  std::array<uint32_t, kSlots> nextGeneration_;
  int turn_;
  bool wasWaiting_ = false;  // for a late rank, at the last poll
  Time lastPoll_{0};
  std::optional<std::string> failure_;
};

}  // namespace optireduce
