#include "optireduce/local/mailbox.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <random>

namespace optireduce {

namespace {

constexpr size_t kMostEnclosed = 3;

struct Envelope {
  Envelope(const Envelope&) = delete;
  explicit Envelope(uint64_t secret = 0, int64_t rank = 0) : content{secret, rank} {}

  struct {
    uint64_t secret;
    int64_t rank;
  } content;
  iovec body{&content, sizeof content};
  alignas(cmsghdr) char rights[CMSG_SPACE(kMostEnclosed * sizeof(int))] = {};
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

Mailbox::Mailbox() : invitation_{randomNumber(), randomNumber()}, listener_(localSocket()) {
  if (!withAddress(bind, listener_, invitation_.name) || listen(listener_.get(), SOMAXCONN)) {
    throw Error("cannot listen on a local socket: ", std::strerror(errno));
  }
}

std::optional<Descriptor> Mailbox::post(const Invitation& to, int rank,
                                        const std::vector<int>& enclosed) {
  Envelope envelope(to.secret, rank);
  const size_t bytes = std::min(enclosed.size(), kMostEnclosed) * sizeof(int);
  envelope.message.msg_controllen = CMSG_SPACE(bytes);
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message);
  rights->cmsg_len = CMSG_LEN(bytes);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), enclosed.data(), bytes);
  Descriptor line = localSocket();
  if (!withAddress(connect, line, to.name)) return {};
  if (sendmsg(line.get(), &envelope.message, MSG_NOSIGNAL) < 0) return {};
  return line;
}

std::vector<Mailbox::Letter> Mailbox::collect(size_t enclosed) {
  std::vector<Letter> letters;
  for (int attempt = 0; attempt <= SOMAXCONN; ++attempt) {
    const int accepted = accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (accepted < 0) break;
    Descriptor line(accepted, "accept");
    Envelope envelope;
    const ssize_t size = recvmsg(line.get(), &envelope.message, MSG_CMSG_CLOEXEC);
    const cmsghdr* rights = size < 0 ? nullptr : CMSG_FIRSTHDR(&envelope.message);
    std::vector<Descriptor> given;
    for (size_t at = 0; rights && CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      given.emplace_back(readAt<int>(CMSG_DATA(rights) + at), "receive a descriptor");
    }
    if (envelope.content.secret != invitation_.secret || given.size() != enclosed) continue;
    letters.push_back({envelope.content.rank, std::move(given), std::move(line)});
  }
  return letters;
}

}  // namespace optireduce
