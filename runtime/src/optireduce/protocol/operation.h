// One all-reduce, from the roll call to the verdict: when its stages end, and what then counts.
#pragma once

#include "optireduce/protocol/ballot.h"
#include "optireduce/protocol/commons.h"
#include "optireduce/protocol/reduction.h"
#include "optireduce/protocol/request.h"
#include "optireduce/protocol/roll_call.h"

namespace optireduce {

class Operation {
 public:
  // `rollCall` holds the entries that came before this rank's own.
  Operation(Commons& commons, uint32_t id, uint32_t count, Request request, RollCall rollCall);

  uint32_t id() const { return id_; }
  uint32_t tag() const { return request_.tag; }

  // Data, or a message. False if it has no place in this operation.
  bool take(const Arrival& arrival, Time now);
  void recall(const Header& first, uint32_t count) { reduction_.recall(first, count); }
  // The link has found that this Data packet of ours did not arrive.
  void noteLoss(int peer, const Header& data);
  // False if this rank still needed the peer.
  bool goOnWithout(int peer);

  // The clock runs only once every rank has entered: until then they are late, not slow.
  bool clockMayRun() const { return phase_ != Phase::RollCall && !handedBack() && !overdue(); }
  bool awaitsLateRanks() const { return phase_ == Phase::RollCall && !rollCall_.complete(); }
  void advanceClock(Duration tick) { clock_ += tick; }
  // Returns whether more could be done at once. Throws if the group cannot go on.
  bool poll(Time now);

  bool hasDataFor(int peer) { return phase_ != Phase::RollCall && reduction_.hasDataFor(peer); }
  std::optional<Reduction::Piece> nextFor(int peer, uint32_t mostChunks);
  void markTails(int peer);

  // Once handed back, it stays only to serve the peers that are not yet satisfied.
  bool handedBack() const { return phase_ >= Phase::HandedBack; }
  bool finished() const { return phase_ == Phase::Finished; }
  bool waitsFor(int peer);
  void fail(const std::string& reason);

 private:
  enum class Phase { RollCall, Stages, Voted, Satisfied, HandedBack, Finished };

  struct Stage {
    double bytes = 0;
    uint32_t chunks = 0;
    Duration deadline{0}, usual{0};  // the first is counted from the operation's start
    int tailsAwaited = 0;
    Time lastHeard{0};
    bool ended = false, askedAgain = false;
    Duration endedAt{0};
  };
  struct Peer {
    std::array<bool, kMostStages> tailSent{}, tailHeard{};
    bool satisfied = false;
    std::vector<Shortfall> lacks;
  };

  int rank() const { return layout_.rank(); }
  int ranks() const { return layout_.ranks(); }
  bool repairs() const { return exact_ || commons_.options.loss.repair; }
  bool isPast(Duration deadline) const { return !exact_ && clock_ >= deadline; }
  bool overdue() const { return isPast(stages_.back().deadline); }
  bool allPeersSatisfied() const { return satisfiedPeers_ == ranks() - 1; }
  bool expectsFrom(int stage, int peer) const;
  Message message(Kind kind, uint8_t flags = 0) const;

  void enter();
  void begin();
  bool takeMissing(const Packet& packet);
  void noteVoted(int peer);
  void relayWhatIsHere();
  void noteSatisfied(int peer, uint8_t flags);
  void keepInStep();
  bool pollStage(int stage, Time now);
  void endStage(int stage, bool timedOut);
  void stopSendingLateStages();
  void vote();
  bool hasWhatWasKept();
  void declareSatisfied();
  bool mayHandBack();
  void handBack();
  void learnFrom(const Outcome& outcome);
  void report(const Outcome& outcome, Phase next);

  Commons& commons_;
  Counters uncounted_;  // a path test's
  Counters& counters_;
  uint32_t id_;
  Request request_;
  RollCall rollCall_;
  Layout layout_;
  Reduction reduction_;
  Ballot ballot_;
  std::vector<Stage> stages_;
  std::vector<Peer> peers_;
  std::vector<std::pair<int, Shortfall>> relaysDue_;
  Phase phase_ = Phase::RollCall;
  Duration clock_{0};
  bool exact_ = true;
  bool timedOut_ = false;
  bool overLimitHere_ = false;
  bool diverged_ = false;
  int satisfiedPeers_ = 0, peersOverLimit_ = 0;
};

}  // namespace optireduce
