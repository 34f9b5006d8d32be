#include "optireduce/local/board.h"

namespace optireduce {

namespace {
constexpr size_t kMostRuns = 32;
}  // namespace

std::optional<uint64_t> Board::find(const Label& label, size_t bytes) const {
  for (const Run& run : runs_) {
    if (run.first.serial != label.serial || label.offset < run.first.offset) continue;
    const uint64_t skipped = label.offset - run.first.offset, place = run.place + skipped;
    if (skipped + bytes <= run.bytes && written_ - place <= memory_.size()) return place;
  }
  return {};
}

std::optional<uint64_t> Board::post(const Label& label, Bytes bytes, uint64_t oldestUnread) {
  if (written_ + bytes.size - std::min(oldestUnread, written_) > memory_.size()) return {};
  if (runs_.empty() || !(runs_[0].first.after(runs_[0].bytes) == label)) {
    if (runs_.size() == kMostRuns) runs_.pop_back();
    runs_.push_front({label, written_, 0});
  }
  runs_[0].bytes += bytes.size;
  std::copy_n(bytes.data, bytes.size, memory_.at(written_));
  return std::exchange(written_, written_ + bytes.size);
}

Bytes Board::read(uint64_t place, size_t bytes) const {
  if (bytes > memory_.size()) throw SharedMemory::damage();
  return {memory_.at(place), bytes};
}

}  // namespace optireduce
