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
  // For a ring of about so many bytes.
  static Descriptor createMemory(size_t bytes);
  explicit Ring(const Descriptor& memory);
  Ring(const Ring&) = delete;
  ~Ring();

  // The Data packets that always fit, beside the other kinds.
  uint32_t credit(size_t chunkBytes) const;

  // A whole train is one record. If the ring is full it is dropped, as a switch would drop it.
  void write(const Header& header, Bytes payload);
  // True once for each time that the reader has gone to sleep.
  bool readerNeedsWaking();

  // The oldest record, as a datagram, until pop(). Throws if the ring has been damaged.
  std::optional<Bytes> front();
  void pop();
  // Returns whether the ring is empty, so that the reader may sleep until it is woken.
  bool announceSleep();
  void announceWaking();

 private:
  struct Control {
    alignas(64) std::atomic<uint64_t> written;
    alignas(64) std::atomic<uint64_t> read;
    alignas(64) std::atomic<bool> readerSleeps;
  };

  const pid_t process_ = getpid();  // a forked child does not have the mapping
  size_t size_;
  Control* control_;
  uint8_t* records_;                     // mapped twice in a row, so that no record has to wrap
  uint64_t place_ = 0, frontBytes_ = 0;  // this side's own count, which the other cannot damage
};

}  // namespace optireduce
