#include "optireduce/local/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

namespace optireduce {

Descriptor SharedMemory::create(size_t bytes) {
  Descriptor memory(memfd_create("optireduce", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                    "create shared memory");
  if (ftruncate(memory.get(), kPage + roundedUp(std::clamp(bytes, kSmallest, kLargest), kPage)) ||
      fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)) {
    throw Error("cannot size the shared memory: ", std::strerror(errno));
  }
  return memory;
}

Error SharedMemory::damage() {
  return Error("the memory shared with another process of this host has been overwritten");
}

SharedMemory::SharedMemory(const Descriptor& memory) {
  struct stat status{};
  fstat(memory.get(), &status);
  size_ = status.st_size - kPage;
  if (size_ < kSmallest || size_ > kLargest || size_ % kPage) {
    throw Error("a rank offered shared memory of ", status.st_size, " bytes");
  }
  const size_t whole = kPage + 2 * size_;
  void* room = mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  start_ = static_cast<uint8_t*>(room);
  const auto map = [&](size_t at, size_t bytes, size_t offset) {
    return mmap(start_ + at, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, memory.get(),
                offset) != MAP_FAILED;
  };
  if (room == MAP_FAILED || !map(0, kPage + size_, 0) || !map(kPage + size_, size_, kPage)) {
    const int error = errno;
    if (room != MAP_FAILED) munmap(room, whole);
    throw Error("cannot map shared memory: ", std::strerror(error));
  }
  madvise(room, whole, MADV_DONTFORK);  // a data loader that outlives the job must not keep it
}

SharedMemory::~SharedMemory() {
  if (process_ == getpid()) munmap(start_, kPage + 2 * size_);
}

}  // namespace optireduce
