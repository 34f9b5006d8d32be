#include "optireduce/local/neighbours.h"

#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <random>

namespace optireduce {

namespace {

// Shared out among a rank's incoming rings, which should stay in the last-level cache.
constexpr size_t kInboxBytes = 2 << 20;

// It comes with two descriptors: the ring that the receiver is to write, and its reader's doorbell.
struct Offer {
  uint64_t secret;
  int64_t rank;
};

struct Envelope {
  Envelope(const Envelope&) = delete;
  explicit Envelope(Offer offer = {}) : offer(offer) {}

  Offer offer;
  iovec body{&offer, sizeof offer};
  alignas(cmsghdr) char rights[CMSG_SPACE(2 * sizeof(int))] = {};
  msghdr message{nullptr, 0, &body, 1, rights, sizeof rights, 0};
};

Descriptor localSocket() {
  return {socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "open a local socket"};
}

// An abstract address, which is no file. Containers that share the host's network share these.
template <typename Call>
bool withAddress(Call call, const Descriptor& socket, uint64_t name) {
  sockaddr_un address{AF_UNIX, {}};
  const size_t length = text("optireduce-", name).copy(address.sun_path + 1, 64);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + 1 + length) == 0;
}

uint64_t randomNumber() {
  std::random_device source;
  return uint64_t{source()} << 32 | source();
}

}  // namespace

Neighbours::Neighbours(int rank)
    : rank_(rank),
      invitation_{randomNumber(), randomNumber()},
      listener_(localSocket()),
      doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an event descriptor") {
  if (!withAddress(bind, *listener_, invitation_.name) || listen(listener_->get(), SOMAXCONN)) {
    throw Error("cannot listen on a local socket: ", std::strerror(errno));
  }
}

void Neighbours::offerTo(const std::map<int, Invitation>& neighbours) {
  for (const auto& [peer, invitation] : neighbours) {
    const Descriptor memory = Ring::createMemory(kInboxBytes / neighbours.size());
    links_[peer].in.emplace(memory);
    Envelope envelope({invitation.secret, rank_});
    const int descriptors[] = {memory.get(), doorbell_.get()};
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message);
    rights->cmsg_len = CMSG_LEN(sizeof descriptors);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors, sizeof descriptors);
    const Descriptor connection = localSocket();
    if (!withAddress(connect, connection, invitation.name) ||
        sendmsg(connection.get(), &envelope.message, MSG_NOSIGNAL) < 0) {
      throw Error("cannot hand memory to rank ", peer, ": ", std::strerror(errno));
    }
  }
}

// Every offer is already waiting, so nothing here blocks.
void Neighbours::acceptOffers() {
  for (int attempt = 0; attempt <= SOMAXCONN; ++attempt) {
    const int accepted = accept4(listener_->get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (accepted < 0) break;
    const Descriptor connection(accepted, "accept");
    Envelope envelope;
    const ssize_t size = recvmsg(connection.get(), &envelope.message, MSG_CMSG_CLOEXEC);
    const cmsghdr* rights = size < 0 ? nullptr : CMSG_FIRSTHDR(&envelope.message);
    std::vector<Descriptor> given;
    for (size_t at = 0; rights && CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      given.emplace_back(readAt<int>(CMSG_DATA(rights) + at), "receive a descriptor");
    }
    const auto link = links_.find(envelope.offer.rank);
    if (envelope.offer.secret != invitation_.secret || given.size() != 2 || link == links_.end()) {
      continue;
    }
    link->second.out.emplace(given[0]);
    link->second.doorbell.emplace(std::move(given[1]));
  }
  listener_.reset();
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
  link.out->write(header, payload);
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
