// Where a rank writes each of its sums once, for all of its neighbours to read.
#pragma once

#include <deque>
#include <optional>

#include "optireduce/local/shared_memory.h"
#include "optireduce/net/datapath.h"

namespace optireduce {

class Board {
 public:
  explicit Board(const Descriptor& memory) : memory_(memory) {}

  // The place of these bytes, if they have been posted and are still there.
  std::optional<uint64_t> find(const Label& label, size_t bytes) const;
  // Nothing if that would overwrite the oldest place that somebody has yet to read.
  std::optional<uint64_t> post(const Label& label, Bytes bytes, uint64_t oldestUnread);

  // Throws if no board could have so many.
  Bytes read(uint64_t place, size_t bytes) const;

 private:
  // Bytes that follow one another both in the bucket and on the board.
  struct Run {
    Label first;
    uint64_t place;
    size_t bytes;
  };

  SharedMemory memory_;
  std::deque<Run> runs_;  // the newest first
  uint64_t written_ = 0;
};

}  // namespace optireduce
