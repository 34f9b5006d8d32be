#include "optireduce/local/neighbours.h"

#include <sys/eventfd.h>

namespace optireduce {

namespace {
// Shared out among a rank's incoming rings, which should stay in the last-level cache.
constexpr size_t kInboxBytes = 2 << 20;
}  // namespace

Neighbours::Neighbours(int rank)
    : rank_(rank),
      doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an event descriptor") {}

// Each gets the ring that it is to write, and this rank's doorbell.
void Neighbours::offerTo(const std::map<int, Invitation>& neighbours) {
  for (const auto& [peer, invitation] : neighbours) {
    const Descriptor memory = Ring::createMemory(kInboxBytes / neighbours.size());
    links_[peer].in.emplace(memory);
    if (!Mailbox::post(invitation, rank_, memory.get(), doorbell_.get())) {
      throw Error("cannot hand memory to rank ", peer, ": ", std::strerror(errno));
    }
  }
}

void Neighbours::acceptOffers() {
  for (Mailbox::Letter& offer : mailbox_->collect()) {
    const auto link = links_.find(offer.rank);
    if (link == links_.end()) continue;
    link->second.out.emplace(offer.first);
    link->second.doorbell.emplace(std::move(offer.second));
  }
  mailbox_.reset();
  for (const auto& [peer, link] : links_) {
    if (!link.out) throw Error("the memory of rank ", peer, " did not come");
  }
}

std::vector<uint32_t> Neighbours::credits(const GroupShape& group) const {
  std::vector<uint32_t> all(group.ranks);
  for (const auto& [peer, link] : links_) all[peer] = link.in->credit(group.chunkBytes);
  return all;
}

void Neighbours::send(int peer, const Header& header, Bytes payload) {
  Link& link = links_.at(peer);
  uint8_t head[kHeaderBytes];
  encode(header, head);
  link.out->write({head, sizeof head}, payload);
  if (link.out->readerNeedsWaking()) eventfd_write(link.doorbell->get(), 1);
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
