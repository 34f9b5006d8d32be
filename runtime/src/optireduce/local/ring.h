// Packets from one process to another, through memory that only they have.
#pragma once

#include <atomic>

#include "optireduce/local/shared_memory.h"
#include "optireduce/protocol/train.h"

namespace optireduce {

// One process writes, and the other reads. Neither ever waits for the other.
class Ring {
 public:
  static constexpr size_t kMostHeadBytes = 56;

  struct Record {
    Bytes head, payload;

    Bytes joined() const { return {head.data, head.size + payload.size}; }
  };

  explicit Ring(const Descriptor& memory);

  size_t size() const { return memory_.size(); }
  // The bytes that this side has written, or read.
  uint64_t place() const { return place_; }
  // The Data packets that always fit, beside the other kinds and the bytes that the reader holds.
  uint32_t credit(size_t chunkBytes, size_t held = 0) const;

  bool isHalfEmpty() const { return used() <= size() / 2; }
  // One record, of at most a train. If the ring is full it is dropped, as a switch would drop it.
  void write(Bytes head, Bytes payload);
  // How far the reader has come, though it may still hold some of those records.
  uint64_t readUpTo() const { return control_->read.load(std::memory_order_acquire); }
  // True once for each time that the reader has gone to sleep.
  bool readerNeedsWaking();

  // Throws if the ring has been damaged.
  std::optional<Record> next();
  // Gives the writer the room of all that has been read, but for the last bytes of it.
  void release(size_t held = 0);
  // Returns whether the ring is empty, so that the reader may sleep until it is woken.
  bool announceSleep();
  void announceWaking();

 private:
  struct Control {
    alignas(64) std::atomic<uint64_t> written;
    alignas(64) std::atomic<uint64_t> released;
    std::atomic<uint64_t> read;
    alignas(64) std::atomic<bool> readerSleeps;
  };

  uint64_t used() const { return place_ - control_->released.load(std::memory_order_acquire); }

  SharedMemory memory_;
  Control* control_;
  uint64_t place_ = 0;  // this side's own count, which the other cannot damage
};

}  // namespace optireduce
