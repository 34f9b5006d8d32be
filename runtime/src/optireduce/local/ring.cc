#include "optireduce/local/ring.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace optireduce {

namespace {

// A record begins with one cache line: the two lengths, and at its end the head.
constexpr size_t kLine = 64;
constexpr size_t kPage = 64 << 10;  // a multiple of any kernel's
// The Ack for a train may leave before the train's room is free. The rest is for messages.
constexpr size_t kReserve = kMostBytesInTrain + (16 << 10);
constexpr size_t kSmallest = 4 * kPage, kLargest = 64 << 20;

size_t roundedUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }
size_t recordBytes(size_t payload) { return kLine + roundedUp(payload, kLine); }

}  // namespace

Descriptor Ring::createMemory(size_t bytes) {
  Descriptor memory(memfd_create("optireduce", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                    "create shared memory");
  if (ftruncate(memory.get(), kPage + roundedUp(std::clamp(bytes, kSmallest, kLargest), kPage)) ||
      fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)) {
    throw Error("cannot size the shared memory: ", std::strerror(errno));
  }
  return memory;
}

Ring::Ring(const Descriptor& memory) {
  struct stat status{};
  fstat(memory.get(), &status);
  size_ = status.st_size - kPage;
  if (size_ < kSmallest || size_ > kLargest || size_ % kPage) {
    throw Error("a rank offered shared memory of ", status.st_size, " bytes");
  }
  const size_t whole = kPage + 2 * size_;
  void* room = mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const auto map = [&](size_t at, size_t bytes, size_t offset) {
    return mmap(static_cast<uint8_t*>(room) + at, bytes, PROT_READ | PROT_WRITE,
                MAP_SHARED | MAP_FIXED, memory.get(), offset) != MAP_FAILED;
  };
  if (room == MAP_FAILED || !map(0, kPage + size_, 0) || !map(kPage + size_, size_, kPage)) {
    const int error = errno;
    if (room != MAP_FAILED) munmap(room, whole);
    throw Error("cannot map shared memory: ", std::strerror(error));
  }
  madvise(room, whole, MADV_DONTFORK);  // a data loader that outlives the job must not keep it
  control_ = static_cast<Control*>(room);
  records_ = static_cast<uint8_t*>(room) + kPage;
}

Ring::~Ring() {
  if (process_ == getpid()) munmap(control_, kPage + 2 * size_);
}

uint32_t Ring::credit(size_t chunkBytes) const {
  return (size_ - kReserve) / recordBytes(chunkBytes);
}

void Ring::write(Bytes head, Bytes payload) {
  if (used() > size_ - recordBytes(payload.size)) return;
  uint8_t* record = records_ + place_ % size_;
  writeAt<uint32_t>(record, payload.size);
  writeAt<uint32_t>(record + 4, head.size);
  std::copy_n(head.data, head.size, record + kLine - head.size);
  std::copy_n(payload.data, payload.size, record + kLine);
  control_->written = place_ += recordBytes(payload.size);
}

// The writer stores `written` and then loads the flag; the reader does the reverse. All four are
// sequentially consistent, so at least one of them sees the other's store.
bool Ring::readerNeedsWaking() {
  return control_->readerSleeps && control_->readerSleeps.exchange(false);
}

bool Ring::announceSleep() {
  control_->readerSleeps = true;
  return control_->written == place_;
}

void Ring::announceWaking() { control_->readerSleeps.store(false, std::memory_order_relaxed); }

std::optional<Bytes> Ring::next() {
  const uint64_t waiting = control_->written.load(std::memory_order_acquire) - place_;
  if (waiting == 0) return {};
  const uint8_t* record = records_ + place_ % size_;
  const size_t payload = readAt<uint32_t>(record), head = readAt<uint32_t>(record + 4);
  if (payload > kMostBytesInTrain || head > kMostHeadBytes || recordBytes(payload) > waiting ||
      waiting > size_) {
    throw Error("the memory shared with another process of this host has been overwritten");
  }
  place_ += recordBytes(payload);
  return Bytes{record + kLine - head, head + payload};
}

}  // namespace optireduce
