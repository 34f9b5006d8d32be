#include "optireduce/local/neighbours.h"

#include <sys/eventfd.h>

namespace optireduce {

namespace {
// Shared out among a rank's incoming rings, which should stay in the last-level cache.
constexpr size_t kInboxBytes = 3 << 20, kSmallestRing = 384 << 10;
// Enough to spread the cost of a turn, and little enough that the sums leave while in the cache.
constexpr size_t kMostBytesReadAtOnce = 256 << 10;

// What follows the header in a record that points to the board.
struct OnBoard {
  uint64_t place, bytes;
};
}  // namespace

Neighbours::Neighbours(int rank)
    : rank_(rank),
      doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an event descriptor") {}

// Each gets the ring that it is to write, and this rank's doorbell and board.
void Neighbours::offerTo(const std::map<int, Invitation>& neighbours) {
  if (neighbours.empty()) return;
  const size_t bytes = std::max(kInboxBytes / neighbours.size(), kSmallestRing);
  const Descriptor board = SharedMemory::create(bytes);
  board_.emplace(board);
  for (const auto& [peer, invitation] : neighbours) {
    const Descriptor memory = SharedMemory::create(bytes);
    links_[peer].in.emplace(memory);
    if (!Mailbox::post(invitation, rank_, {memory.get(), doorbell_.get(), board.get()})) {
      throw Error("cannot hand memory to rank ", peer, ": ", std::strerror(errno));
    }
  }
}

void Neighbours::acceptOffers() {
  for (Mailbox::Letter& offer : mailbox_->collect(3)) {
    const auto link = links_.find(offer.rank);
    if (link == links_.end()) continue;
    link->second.out.emplace(offer.enclosed[0]);
    link->second.doorbell.emplace(std::move(offer.enclosed[1]));
    link->second.board.emplace(offer.enclosed[2]);
  }
  mailbox_.reset();
  for (const auto& [peer, link] : links_) {
    if (!link.out) throw Error("the memory of rank ", peer, " did not come");
  }
}

std::vector<uint32_t> Neighbours::credits(const GroupShape& group) const {
  std::vector<uint32_t> all(group.ranks);
  for (const auto& [peer, link] : links_)
    all[peer] = link.in->credit(group.chunkBytes, link.mostLent());
  return all;
}

// A neighbour that has frozen keeps the board full. The others then get copies in their rings.
bool Neighbours::send(int peer, const Header& header, Bytes payload, const Label& label) {
  Link& link = links_.at(peer);
  uint8_t head[kHeaderBytes + sizeof(OnBoard)];
  encode(header, head);
  const auto found = label ? board_->find(label, payload.size) : std::nullopt;
  const auto place = found || !label ? found : board_->post(label, payload, oldestUnread());
  if (place) {
    writeAt(head + kHeaderBytes, OnBoard{*place, payload.size});
    link.out->write({head, sizeof head}, {});
    link.unread.push_back({link.out->place(), *place});
  } else {
    link.out->write({head, kHeaderBytes}, payload);
  }
  if (link.out->readerNeedsWaking()) eventfd_write(link.doorbell->get(), 1);
  return found.has_value();
}

uint64_t Neighbours::oldestUnread() {
  uint64_t oldest = UINT64_MAX;
  for (auto& [peer, link] : links_) {
    const uint64_t read = link.out->readUpTo();
    while (!link.unread.empty() && link.unread.front().endInRing <= read) link.unread.pop_front();
    for (const Pointer& pointer : link.unread) oldest = std::min(oldest, pointer.placeOnBoard);
  }
  return oldest;
}

bool Neighbours::receive(Reader& reader) {
  bool came = false;
  for (auto& [peer, link] : links_) {
    for (size_t bytes = 0; bytes < kMostBytesReadAtOnce; came = true) {
      const auto size = receiveOne(peer, link, reader);
      if (!size) break;
      bytes += kHeaderBytes + *size;
    }
  }
  return came;
}

std::optional<size_t> Neighbours::receiveOne(int peer, Link& link, Reader& reader) {
  const uint64_t place = link.in->place();
  const auto record = link.in->next();
  if (!record) return {};
  Bytes payload = record->payload;
  const bool isOnBoard = record->head.size == kHeaderBytes + sizeof(OnBoard);
  if (isOnBoard) {
    const auto where = readAt<OnBoard>(record->head.data + kHeaderBytes);
    payload = link.board->read(where.place, where.bytes);
  } else if (record->head.size != kHeaderBytes) {
    throw SharedMemory::damage();
  }
  const auto train = decode(record->head.data, payload);
  const bool isLent = train && train->header.kind == Kind::Data && !isOnBoard;
  reader.takeTrain(peer, train, isLent);
  if (isLent) link.loans.push_back({place, *train});
  for (; link.lent() > link.mostLent(); link.loans.pop_front()) {
    reader.recall(link.loans.front().train);
  }
  link.in->release(link.lent());
  return payload.size;
}

bool Neighbours::announceSleep() {
  bool empty = true;
  for (auto& [peer, link] : links_) empty &= link.in->announceSleep();
  return empty;
}

void Neighbours::announceWaking(bool wasRung) {
  for (auto& [peer, link] : links_) link.in->announceWaking();
  eventfd_t rings;
  if (wasRung) eventfd_read(doorbell_.get(), &rings);
}

}  // namespace optireduce
