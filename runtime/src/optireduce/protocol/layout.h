// Who owns which chunks in one operation, and who talks to whom.
//
// Plain TAR has one level, of all ranks. 2D TAR has two: the rank's own group, and then the ranks
// that have its place in the other groups. The first stages reduce, down the levels; the others
// spread the sums, back up.
#pragma once

#include "optireduce/protocol/options.h"
#include "optireduce/protocol/shard.h"

namespace optireduce {

// A reduce-scatter is the reducing stages alone, and an all-gather the spreading ones. In a
// broadcast the owners have their shards from the root, and spread them. These three are exact.
struct Pattern {
  // The numbers are shared with the Python package.
  enum Kind { Allreduce = 0, ReduceScatter = 1, Allgather = 2, Broadcast = 3 };
  Kind kind = Allreduce;
  int root = 0;

  // Whether the bucket is a shard for each rank, each a whole number of chunks.
  bool hasShards() const { return kind == ReduceScatter || kind == Allgather; }
};

class Layout {
 public:
  // In an all-reduce, ownership rotates with `count`.
  Layout(const GroupShape& group, uint32_t chunks, uint32_t count, Pattern pattern = {})
      : pattern_(pattern),
        rank_(group.rank),
        ranks_(group.ranks),
        width_(group.groups > 1 && !is(Pattern::Broadcast) ? group.ranks / group.groups : 1),
        chunks_(chunks),
        // Steps of the golden ratio, so that no number of buckets a step repeats the same owners.
        turn_(is(Pattern::Allreduce) ? uint64_t{count * 0x9e3779b9u} * ranks_ >> 32 : 0) {}

  bool is(Pattern::Kind kind) const { return pattern_.kind == kind; }
  bool isRoot(int rank) const { return is(Pattern::Broadcast) && rank == pattern_.root; }
  bool sends(int stage, int rank) const {
    if (!reduces(stage)) return !is(Pattern::ReduceScatter);
    return is(Pattern::Allreduce) || is(Pattern::ReduceScatter) || isRoot(rank);
  }

  int rank() const { return rank_; }
  int ranks() const { return ranks_; }
  int levels() const { return width_ > 1 ? 2 : 1; }
  int groups() const { return width_ > 1 ? ranks_ / width_ : 1; }
  int stages() const { return 2 * levels(); }
  bool reduces(int stage) const { return stage < levels(); }
  int levelOf(int stage) const { return reduces(stage) ? stage : stages() - 1 - stage; }
  int spreadingStage(int level) const { return stages() - 1 - level; }

  // A level's members, this rank among them, are numbered in rank order.
  int members(int level) const { return withinGroup(level) ? width_ : ranks_ / width_; }
  int placeOf(int level, int rank) const {
    return withinGroup(level) ? rank % width_ : rank / width_;
  }
  int member(int level, int place) const {
    return withinGroup(level) ? rank_ - rank_ % width_ + place : place * width_ + rank_ % width_;
  }
  bool isPeer(int level, int rank) const {
    return rank != rank_ && member(level, placeOf(level, rank)) == rank;
  }

  // The chunks that the rank sums at this level.
  Range summedBy(int level, int rank) const {
    const int height = ranks_ / width_;
    const int first = (rank % width_ + turn_) % width_ * height;
    if (withinGroup(level)) return shards(first, height);
    return shards(first + (rank / width_ + turn_ / width_) % height, 1);
  }
  Range ownedBy(int rank) const { return summedBy(levels() - 1, rank); }

  // The chunks that `from` sends to `to` in this stage, if they are peers in it.
  Range between(int stage, int from, int to) const {
    return sends(stage, from) ? summedBy(levelOf(stage), reduces(stage) ? to : from) : Range{};
  }
  // The part of the bucket that a rank receives in this stage, on average.
  double share(int stage) const {
    if (!sends(stage, pattern_.root)) return 0;
    const int level = levelOf(stage);
    return (members(level) - 1.0) / (withinGroup(level) ? width_ : ranks_);
  }

 private:
  bool withinGroup(int level) const { return level == 0 && width_ > 1; }
  Range shards(uint64_t first, uint64_t count) const {
    return {static_cast<uint32_t>(first * chunks_ / ranks_),
            static_cast<uint32_t>((first + count) * chunks_ / ranks_)};
  }

  Pattern pattern_;
  int rank_, ranks_, width_;
  uint32_t chunks_;
  int turn_;
};

}  // namespace optireduce
