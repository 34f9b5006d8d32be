// The arithmetic of one all-reduce: which chunks have come, their sums, and what is to go out.
// It knows nothing of time.
#pragma once

#include "optireduce/protocol/cells.h"
#include "optireduce/protocol/lane.h"
#include "optireduce/protocol/layout.h"
#include "optireduce/protocol/train.h"

namespace optireduce {

class Reduction {
 public:
  // What one train carries.
  struct Piece {
    int stage;
    Range chunks;
    uint16_t weight;
    bool isRepair;
    Bytes bytes;
  };

  Reduction(const Layout& layout, const Bucket& bucket, size_t chunkBytes, Cells& cells,
            Counters& counters);
  Reduction(const Reduction&) = delete;
  ~Reduction();

  // False if the Data has no place in this operation.
  bool take(const Arrival& train);
  // Copies what it still needs of a train that was lent.
  void recall(const Header& first, uint32_t count);
  // Chunks of the stage that are not yet summed, or whose sum has not yet come.
  uint32_t outstanding(int stage) const { return outstanding_[stage]; }
  // Sums a bounded slice of a reducing stage's chunks, with whatever has come for them.
  void sumSomeAsTheyAre(int stage);

  Lane& lane(int stage, int peer) { return lanes_[peer * layout_.stages() + stage]; }
  // Terms go to this peer only so many chunks ahead of the sums that it has returned.
  void limitLead(int peer, uint32_t chunks) { leads_[peer].most = chunks; }
  bool hasDataFor(int peer);
  std::optional<Piece> nextFor(int peer, uint32_t mostChunks);
  // Sends this rank's own sum straight to a peer whose relay has not passed it on.
  void serveDirectly(int peer, uint32_t skippedChunks);
  // Passes on the rest of another owner's sum, all of which is here.
  void relay(int peer, const Shortfall& shortfall);

  // How many of the first chunks of this owner's sum are all here.
  uint32_t prefixOf(int owner);
  bool hasAllOf(int owner) { return prefixOf(owner) == layout_.ownedBy(owner).size(); }
  // The part of all ranks' values that the result lacks.
  double loss() const;

  // Each of these gives up on chunks, and counts them. None may be followed by more data.
  void zeroBeyond(int owner, uint32_t prefix);
  void estimateGaps();
  // Lets go of the bucket. With `keepCopy`, peers that lack a sum can still be served.
  void detach(bool keepCopy);

 private:
  struct Term {
    const uint8_t* bytes = nullptr;  // while it waits: in a cell, or in the train that it came in
    uint16_t weight = 0;
    bool isInCell = false;
  };
  // What has come for the chunks that this rank sums at one level.
  struct Pile {
    Range chunks;
    int members = 0, ownPlace = 0;
    std::vector<Term> terms;
    std::vector<uint16_t> awaited;  // terms, for each chunk; 0 once it has been summed
    uint32_t swept = 0;

    Term* termsOf(uint32_t chunk) { return &terms[size_t{chunk - chunks.first} * members]; }
    uint16_t& awaitedBy(uint32_t chunk) { return awaited[chunk - chunks.first]; }
  };

  struct Lead {
    uint32_t most = UINT32_MAX, returned = 0;
  };

  void leaveOutStages();
  void takeFromRoot(uint32_t chunk, Bytes payload);
  bool takeTerms(const Arrival& train, Range chunks);
  void takeSums(const Arrival& train, Range chunks);
  void moveToCell(Term& term, size_t bytes);
  void letGo(Term& term);
  void sum(int level, uint32_t chunk);
  void notePartial(uint32_t chunk, uint16_t weight);
  void noteSettled(uint32_t chunk, uint16_t weight);
  void passOnPartials();
  void passOnSettled();
  bool mayGo(int stage, int peer);
  uint16_t weightToSend(int stage, uint32_t chunk) const;

  const Layout& layout_;
  ElementType type_;
  Chunks chunks_;
  Range own_;
  Cells& cells_;
  Counters& counters_;
  std::vector<Pile> piles_;
  std::vector<Lane> lanes_;
  std::vector<uint16_t> partialWeights_;  // of the first level's sums, in 2D
  std::vector<uint16_t> weights_;         // of the final sums; 0 until one is here
  // Sums that have just been made or have come, and go into the lanes a run at a time.
  Range newPartials_, newlySettled_;
  std::vector<uint32_t> prefixes_;
  std::vector<Lead> leads_;
  std::vector<int> servedDirectly_;
  std::array<uint32_t, kMostStages> outstanding_{};
  std::vector<const uint8_t*> inputs_;
  std::optional<std::vector<uint8_t>> kept_;  // once detached
};

}  // namespace optireduce
