// A rank's links to the other ranks of its group on the same host: a ring each way for each.
//
// They carry the packets that the network would, so a neighbour that is slow, frozen or dead is
// dealt with by the same protocol as any other rank.
#pragma once

#include <map>

#include "optireduce/local/mailbox.h"
#include "optireduce/local/ring.h"
#include "optireduce/protocol/options.h"

namespace optireduce {

// Where a group has no network between any of its ranks, no MTU limits a chunk.
constexpr size_t kChunkBytesWithinHost = 8128;

class Neighbours {
 public:
  using Invitation = Mailbox::Invitation;

  // Setting up has three steps, and every rank must finish each before any begins the next.
  explicit Neighbours(int rank);
  Invitation invitation() const { return mailbox_->invitation(); }
  void offerTo(const std::map<int, Invitation>& neighbours);
  void acceptOffers();

  bool has(int peer) const { return links_.count(peer); }
  // For SessionOptions::localCredit.
  std::vector<uint32_t> credits(const GroupShape& group) const;

  void send(int peer, const Header& header, Bytes payload);
  // Gives `take` about one train from each neighbour, as (peer, datagram). Returns whether any
  // came.
  template <typename Take>
  bool receive(Take take) {
    bool came = false;
    for (auto& [peer, link] : links_) {
      for (size_t bytes = 0; bytes < kMostBytesInTrain; came = true) {
        const auto record = link.in->next();
        if (!record) break;
        take(peer, *record);
        link.in->release();
        bytes += record->size;
      }
    }
    return came;
  }

  // Becomes readable when something is sent after announceSleep().
  int descriptor() const { return doorbell_.get(); }
  // False if something has come already.
  bool announceSleep();
  void announceWaking(bool wasRung);

 private:
  struct Link {
    std::optional<Ring> in, out;
    std::optional<Descriptor> doorbell;
  };

  int rank_;
  std::optional<Mailbox> mailbox_{std::in_place};
  Descriptor doorbell_;
  std::map<int, Link> links_;
};

}  // namespace optireduce
