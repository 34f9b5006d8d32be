#include "optireduce/local/ring.h"

namespace optireduce {

namespace {

// A record begins with one cache line: the two lengths, and at its end the head.
constexpr size_t kLine = 64;
// The Ack for a train may leave before the train's room is free. The rest is for messages.
constexpr size_t kReserve = kMostBytesInTrain + (16 << 10);

size_t recordBytes(size_t payload) { return kLine + roundedUp(payload, kLine); }

}  // namespace

Ring::Ring(const Descriptor& memory)
    : memory_(memory), control_(static_cast<Control*>(memory_.counters())) {}

uint32_t Ring::credit(size_t chunkBytes, size_t held) const {
  return (size() - kReserve - held) / recordBytes(chunkBytes);
}

void Ring::write(Bytes head, Bytes payload) {
  if (used() > size() - recordBytes(payload.size)) return;
  uint8_t* record = memory_.at(place_);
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

std::optional<Ring::Record> Ring::next() {
  const uint64_t waiting = control_->written.load(std::memory_order_acquire) - place_;
  if (waiting == 0) return {};
  const uint8_t* record = memory_.at(place_);
  const size_t payload = readAt<uint32_t>(record), head = readAt<uint32_t>(record + 4);
  if (payload > kMostBytesInTrain || head > kMostHeadBytes || recordBytes(payload) > waiting ||
      waiting > size()) {
    throw SharedMemory::damage();
  }
  place_ += recordBytes(payload);
  return Record{{record + kLine - head, head}, {record + kLine, payload}};
}

void Ring::release(size_t held) {
  control_->read.store(place_, std::memory_order_release);
  control_->released.store(place_ - held, std::memory_order_release);
}

}  // namespace optireduce
