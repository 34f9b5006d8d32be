// A rank's links to the other ranks of its group on the same host: a ring each way for each.
//
// They carry the packets that the network would, so a neighbour that is slow, frozen or dead is
// dealt with by the same protocol as any other rank.
#pragma once

#include <map>

#include "optireduce/local/ring.h"
#include "optireduce/protocol/options.h"

namespace optireduce {

// Where a group has no network between any of its ranks, no MTU limits a chunk.
constexpr size_t kChunkBytesWithinHost = 8128;

class Neighbours {
 public:
  // What a rank tells the group, so that its neighbours can hand it their memory.
  struct Invitation {
    uint64_t name = 0;
    uint64_t secret = 0;  // anybody on the host can list the name
  };

  // Setting up has three steps, and every rank must finish each before any begins the next.
  explicit Neighbours(int rank);
  Invitation invitation() const { return invitation_; }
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
        const auto record = link.in->front();
        if (!record) break;
        take(peer, *record);
        link.in->pop();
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
  Invitation invitation_;
  std::optional<Descriptor> listener_;
  Descriptor doorbell_;
  std::map<int, Link> links_;
};

}  // namespace optireduce
