// Memory that processes of one host pass to each other: a page for counters, and a circle of bytes.
//
// It has no name in any file system, so nobody else can open it, the size of /dev/shm does not
// limit it, and the kernel frees it however the processes end.
#pragma once

#include "optireduce/net/descriptor.h"

namespace optireduce {

class SharedMemory {
 public:
  static constexpr size_t kPage = 64 << 10;  // a multiple of any kernel's
  static constexpr size_t kSmallest = 4 * kPage, kLargest = 64 << 20;

  // With a circle of about so many bytes.
  static Descriptor create(size_t bytes);
  static Error damage();

  explicit SharedMemory(const Descriptor& memory);
  SharedMemory(const SharedMemory&) = delete;
  ~SharedMemory();

  void* counters() const { return start_; }
  size_t size() const { return size_; }
  // The circle is mapped twice in a row, so size() bytes follow any place.
  uint8_t* at(uint64_t place) const { return start_ + kPage + place % size_; }

 private:
  const pid_t process_ = getpid();  // a forked child does not have the mapping
  size_t size_;
  uint8_t* start_;
};

inline size_t roundedUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace optireduce
