// Packets from one process to another, through memory that only they have.
//
// The memory has no name in any file system, so nobody else can open it, the size of /dev/shm does
// not limit it, and the kernel frees it however the processes end.
#pragma once

#include <atomic>

#include "optireduce/net/descriptor.h"
#include "optireduce/protocol/train.h"

namespace optireduce {

// One process writes, and the other reads. Neither ever waits for the other.
class Ring {
 public:
  static constexpr size_t kMostHeadBytes = 56;

  // For a ring of about so many bytes.
  static Descriptor createMemory(size_t bytes);
  explicit Ring(const Descriptor& memory);
  Ring(const Ring&) = delete;
  ~Ring();

  // The Data packets that always fit, beside the other kinds.
  uint32_t credit(size_t chunkBytes) const;

  bool isHalfEmpty() const { return used() <= size_ / 2; }
  // One record, of at most a train. If the ring is full it is dropped, as a switch would drop it.
  void write(Bytes head, Bytes payload);
  // True once for each time that the reader has gone to sleep.
  bool readerNeedsWaking();

  // The next record, with its head and payload joined. Throws if the ring has been damaged.
  std::optional<Bytes> next();
  // Gives the writer the room of all that has been read.
  void release() { control_->read.store(place_, std::memory_order_release); }
  // Returns whether the ring is empty, so that the reader may sleep until it is woken.
  bool announceSleep();
  void announceWaking();

 private:
  struct Control {
    alignas(64) std::atomic<uint64_t> written;
    alignas(64) std::atomic<uint64_t> read;
    alignas(64) std::atomic<bool> readerSleeps;
  };

  uint64_t used() const { return place_ - control_->read.load(std::memory_order_acquire); }

  const pid_t process_ = getpid();  // a forked child does not have the mapping
  size_t size_;
  Control* control_;
  uint8_t* records_;    // mapped twice in a row, so that no record has to wrap
  uint64_t place_ = 0;  // this side's own count, which the other cannot damage
};

}  // namespace optireduce
