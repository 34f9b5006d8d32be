// The chunks that wait to go to one peer in one stage.
#pragma once

#include <vector>

#include "optireduce/protocol/shard.h"

namespace optireduce {

class Lane {
 public:
  bool empty() const { return fresh_.empty() && repairs_.empty(); }
  bool repairIsNext() const { return !repairs_.empty(); }

  void add(Range chunks) {
    if (!stopped_) fresh_.push(chunks);
  }
  void addRepair(uint32_t chunk) {
    if (!stopped_) repairs_.push({chunk, chunk + 1});
  }
  Range next() const { return (repairIsNext() ? repairs_ : fresh_).front(); }
  // Takes away so many of next()'s first chunks.
  void pop(uint32_t count) { (repairIsNext() ? repairs_ : fresh_).pop(count); }
  // For good: nothing more can be added.
  void stop() {
    stopped_ = true;
    fresh_ = repairs_ = {};
  }

 private:
  class Runs {
   public:
    bool empty() const { return runs_.empty(); }
    void push(Range chunks) {
      if (chunks.size() == 0) return;
      if (!empty() && runs_.back().end == chunks.first) {
        runs_.back().end = chunks.end;
      } else {
        runs_.push_back(chunks);
      }
    }
    Range front() const { return runs_[next_]; }
    void pop(uint32_t count) {
      runs_[next_].first += count;
      if (runs_[next_].size() == 0 && ++next_ == runs_.size()) {
        runs_.clear();
        next_ = 0;
      }
    }

   private:
    std::vector<Range> runs_;
    size_t next_ = 0;
  };

  Runs fresh_, repairs_;
  bool stopped_ = false;
};

}  // namespace optireduce
