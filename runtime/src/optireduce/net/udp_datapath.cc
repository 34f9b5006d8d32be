// The datapath on kernel sockets. It needs no privileges and no address map.
#include <linux/filter.h>
#include <netinet/udp.h>
#include <sys/epoll.h>

#include <algorithm>
#include <vector>

#include "optireduce/net/kernel.h"
#include "optireduce/net/udp_sender.h"
#include "optireduce/protocol/wire.h"

namespace optireduce {

namespace {

constexpr size_t kMostSockets = 16;
constexpr size_t kLargestRead = 65535;
// The kernel may merge a train into one read. Few of those are read at once, so that they are
// still in the cache when they are summed.
constexpr size_t kSmallReadsAtOnce = 32, kMergedReadsAtOnce = 3;

bool set(const Descriptor& socket, int level, int option, int value) {
  return setsockopt(socket.get(), level, option, &value, sizeof value) == 0;
}

Descriptor receivingSocket(int bufferBytes) {
  Descriptor socket = udpSocket();
  if (!set(socket, IPPROTO_IP, IP_RECVTOS, 1)) {
    throw Error("cannot set up the UDP socket: ", std::strerror(errno));
  }
  // The rest only make it faster, where the kernel has them and allows them.
  set(socket, SOL_UDP, UDP_GRO, 1);
  set(socket, SOL_SOCKET, SO_TIMESTAMPNS, 1);
  if (!set(socket, SOL_SOCKET, SO_RCVBUFFORCE, bufferBytes)) {
    set(socket, SOL_SOCKET, SO_RCVBUF, bufferBytes);
  }
  return socket;
}

size_t grantedBuffer(const Descriptor& socket) {
  int granted = 0;
  socklen_t size = sizeof granted;
  getsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &granted, &size);
  return granted;
}

class UdpDatapath : public Datapath {
 public:
  UdpDatapath(const Settings& settings, Ipv4 address, int bufferBytes)
      : first_(receivingSocket(bufferBytes)),
        sender_(first_.get()),
        incoming_(new uint8_t[kSmallReadsAtOnce * kLargestRead]) {
    const Interface interface = Interface::holding(address);
    const size_t mtu = std::min(interface.mtu, kLargestMtu);
    attachment_.endpoint = {address, bindFreePort(first_, address)};
    attachment_.mac = interface.mac;
    attachment_.maxDatagram = mtu - kIpAndUdpBytes;
    markPackets(first_, typeOfService(settings));
    if (!set(first_, SOL_SOCKET, SO_SNDBUFFORCE, bufferBytes)) {
      set(first_, SOL_SOCKET, SO_SNDBUF, bufferBytes);
    }
    // The kernel charges a datagram up to twice its length, and for its bookkeeping.
    attachment_.capacity = grantedBuffer(first_) / (2 * mtu + 512);
    if (grantedBuffer(first_) < kSocketBufferBytes) addSockets(bufferBytes);
  }

  const char* name() const override { return "udp"; }
  const char* steering() const override { return "socket"; }
  Attachment attachment() const override { return attachment_; }
  Route routeTo(const Attachment& peer, const std::string&) const override {
    return {peer.endpoint, {}};
  }
  int descriptor() const override { return ready_ ? ready_->get() : first_.get(); }
  bool hasRoom() const override { return sender_.hasRoom(); }
  void send(const Route& to, const Burst& burst) override { sender_.send(to, burst); }
  void flush() override { sender_.flush(); }

  const std::vector<Datagram>& receive() override {
    received_.clear();
    // One at a time, which the kernel gives in turn.
    epoll_event ready{0, {}};
    if (!ready_) {
      readFrom(first_.get());
    } else if (epoll_wait(ready_->get(), &ready, 1, 0) == 1) {
      readFrom(ready.data.fd);
    }
    return received_;
  }

 private:
  // Without privileges a socket gets only net.core.rmem_max, which is 208 KiB on most hosts. But
  // that is for each socket, so several share the port, and a sender's rank picks one. The first
  // was bound without sharing, so the port was nobody else's.
  void addSockets(int bufferBytes) {
    set(first_, SOL_SOCKET, SO_REUSEPORT, 1);
    while (others_.size() + 1 < kMostSockets) {
      Descriptor socket = receivingSocket(bufferBytes);
      if (!set(socket, SOL_SOCKET, SO_REUSEPORT, 1) || !tryBind(socket, attachment_.endpoint))
        break;
      others_.push_back(std::move(socket));
    }
    const uint32_t sockets = others_.size() + 1;
    sock_filter code[] = {BPF_STMT(BPF_LD | BPF_H | BPF_ABS, kSenderOffset),
                          BPF_STMT(BPF_ALU | BPF_MOD | BPF_K, sockets),
                          BPF_STMT(BPF_RET | BPF_A, 0)};
    const sock_fprog program{std::size(code), code};
    if (setsockopt(first_.get(), SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof program)) {
      return others_.clear();
    }
    attachment_.buffers = sockets;
    ready_.emplace(epoll_create1(EPOLL_CLOEXEC), "create an epoll descriptor");
    watch(first_);
    for (const Descriptor& socket : others_) watch(socket);
  }

  void watch(const Descriptor& socket) {
    epoll_event event{EPOLLIN, {}};
    event.data.fd = socket.get();
    if (epoll_ctl(ready_->get(), EPOLL_CTL_ADD, socket.get(), &event) != 0) {
      throw Error("cannot watch a UDP socket: ", std::strerror(errno));
    }
  }

  void readFrom(int socket) {
    mmsghdr messages[kSmallReadsAtOnce];
    iovec buffers[kSmallReadsAtOnce];
    sockaddr_in senders[kSmallReadsAtOnce];
    alignas(cmsghdr) char notes[kSmallReadsAtOnce][3 * CMSG_SPACE(sizeof(timespec))];
    for (size_t i = 0; i < readsAtOnce_; ++i) {
      buffers[i] = {incoming_.get() + i * kLargestRead, kLargestRead};
      messages[i].msg_hdr = {
          &senders[i], sizeof senders[i], &buffers[i], 1, notes[i], sizeof notes[i], 0};
    }
    const int count = recvmmsg(socket, messages, readsAtOnce_, 0, nullptr);
    if (count <= 0) return;
    const Duration now = std::chrono::system_clock::now().time_since_epoch();
    size_t longest = 0;
    for (int i = 0; i < count; ++i) {
      split(messages[i], now);
      longest = std::max<size_t>(longest, messages[i].msg_len);
    }
    readsAtOnce_ = longest > kLargestRead / 2 ? kMergedReadsAtOnce
                                              : std::min(readsAtOnce_ + 1, kSmallReadsAtOnce);
  }

  void split(mmsghdr& message, Duration now) {
    msghdr& header = message.msg_hdr;
    const auto* sender = static_cast<const sockaddr_in*>(header.msg_name);
    Datagram datagram{{ntohl(sender->sin_addr.s_addr), ntohs(sender->sin_port)}, {}};
    size_t segment = message.msg_len;
    for (cmsghdr* note = CMSG_FIRSTHDR(&header); note; note = CMSG_NXTHDR(&header, note)) {
      if (note->cmsg_level == SOL_UDP && note->cmsg_type == UDP_GRO) {
        segment = readAt<int>(CMSG_DATA(note));
      } else if (note->cmsg_level == IPPROTO_IP && note->cmsg_type == IP_TOS) {
        datagram.congested = congestionExperienced(*CMSG_DATA(note));
      } else if (note->cmsg_level == SOL_SOCKET && note->cmsg_type == SCM_TIMESTAMPNS) {
        const auto came = readAt<timespec>(CMSG_DATA(note));
        const Duration waited = now - std::chrono::seconds(came.tv_sec) - Duration(came.tv_nsec);
        datagram.waited = std::max(waited, Duration(0));
      }
    }
    const auto* data = static_cast<const uint8_t*>(header.msg_iov->iov_base);
    for (size_t at = 0; at < message.msg_len; at += segment) {
      datagram.payload = {data + at, std::min(segment, message.msg_len - at)};
      received_.push_back(datagram);
    }
  }

  Descriptor first_;
  std::vector<Descriptor> others_;
  std::optional<Descriptor> ready_;  // with several sockets
  UdpSender sender_;
  Attachment attachment_;
  std::unique_ptr<uint8_t[]> incoming_;
  size_t readsAtOnce_ = kSmallReadsAtOnce;
  std::vector<Datagram> received_;
};

}  // namespace

std::unique_ptr<Datapath> openUdp(const Settings& settings, Ipv4 address, int bufferBytes) {
  return std::make_unique<UdpDatapath>(settings, address, bufferBytes);
}

}  // namespace optireduce
