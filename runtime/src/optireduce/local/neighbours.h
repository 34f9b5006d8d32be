// A rank's links to the other ranks of its group on the same host: a ring each way for each.
//
// They carry the packets that the network would, so a neighbour that is slow, frozen or dead is
// dealt with by the same protocol as any other rank. Two things save copies. A sum is written once,
// on this rank's board, and the rings say where. And a term stays in its ring for a while, so that
// it can be summed from there.
#pragma once

#include <map>

#include "optireduce/local/board.h"
#include "optireduce/local/mailbox.h"
#include "optireduce/local/ring.h"
#include "optireduce/protocol/options.h"

namespace optireduce {

// Where a group has no network between any of its ranks, no MTU limits a chunk.
constexpr size_t kChunkBytesWithinHost = 8128;

class Neighbours {
 public:
  using Invitation = Mailbox::Invitation;

  // Each packet stands for a whole train.
  class Reader {
   public:
    virtual ~Reader() = default;
    // The payload of a train that is lent stays in place until it has been recalled.
    virtual void takeTrain(int peer, const std::optional<Packet>& train, bool isLent) = 0;
    virtual void recall(const Packet& train) = 0;
  };

  // Setting up has three steps, and every rank must finish each before any begins the next.
  explicit Neighbours(int rank);
  Invitation invitation() const { return mailbox_->invitation(); }
  void offerTo(const std::map<int, Invitation>& neighbours);
  void acceptOffers();

  bool has(int peer) const { return links_.count(peer); }
  // For SessionOptions::localCredit.
  std::vector<uint32_t> credits(const GroupShape& group) const;

  // Returns whether the payload had been copied already, for another neighbour.
  bool send(int peer, const Header& header, Bytes payload, const Label& label = {});
  // Gives the reader up to a few trains from each neighbour. Returns whether any came.
  bool receive(Reader& reader);

  // Becomes readable when something is sent after announceSleep().
  int descriptor() const { return doorbell_.get(); }
  // False if something has come already.
  bool announceSleep();
  void announceWaking(bool wasRung);

 private:
  struct Loan {
    uint64_t place;
    Packet train;
  };
  // A record that points to the board.
  struct Pointer {
    uint64_t endInRing, placeOnBoard;
  };
  struct Link {
    std::optional<Ring> in, out;
    std::optional<Board> board;  // the neighbour's
    std::optional<Descriptor> doorbell;
    std::deque<Loan> loans;
    std::deque<Pointer> unread;

    size_t mostLent() const { return in->size() / 3; }
    size_t lent() const { return loans.empty() ? 0 : in->place() - loans.front().place; }
  };

  uint64_t oldestUnread();
  // Returns the payload's size, or nothing if the ring is empty.
  std::optional<size_t> receiveOne(int peer, Link& link, Reader& reader);

  int rank_;
  std::optional<Mailbox> mailbox_{std::in_place};
  Descriptor doorbell_;
  std::optional<Board> board_;
  std::map<int, Link> links_;
};

}  // namespace optireduce
