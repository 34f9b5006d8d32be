#include "optireduce/net/udp_sender.h"

#include <netinet/udp.h>

#include "optireduce/net/kernel.h"
#include "optireduce/protocol/train.h"

namespace optireduce {

namespace {
// The kernel takes longer over a piece that is smaller than this than we do to copy it.
constexpr size_t kSmallestSentInPlace = 2048;
constexpr size_t kMostBacklogged = 256;
}  // namespace

UdpSender::UdpSender(int socket) : socket_(socket), copies_(new uint8_t[kMostBytesInTrain]) {
  const int none = 0;
  segmenting_ = setsockopt(socket, SOL_UDP, UDP_SEGMENT, &none, sizeof none) == 0;
}

void UdpSender::send(const Route& to, const Burst& burst) {
  for (size_t place = 0; place < burst.count; ++place) {
    const Bytes head = burst.head(place), part = burst.part(place);
    const size_t size = head.size + part.size;
    // A full train has a call to itself, and is not split to fill up another's.
    if (!mayJoin(to, size, place == 0 ? burst.count : 1)) {
      finishCall();
      call_ = {to.endpoint, to.source, size};
    }
    append(head, false);
    append(part, burst.bodyLasts && part.size >= kSmallestSentInPlace);
    call_.bytes += size;
    ++call_.count;
  }
}

bool UdpSender::mayJoin(const Route& to, size_t size, size_t count) const {
  return segmenting_ && call_.to == to.endpoint && size <= call_.segment &&
         call_.bytes == call_.count * call_.segment && (size == call_.segment || count == 1) &&
         call_.bytes + count * size <= kMostBytesInTrain &&
         call_.count + count <= kMostPacketsInTrain;
}

void UdpSender::append(Bytes part, bool inPlace) {
  if (inPlace) return parts_.push_back({const_cast<uint8_t*>(part.data), part.size});
  uint8_t* copy = copies_.get() + copied_;
  std::copy_n(part.data, part.size, copy);
  copied_ += part.size;
  const bool adjoins =
      !parts_.empty() &&
      static_cast<uint8_t*>(parts_.back().iov_base) + parts_.back().iov_len == copy;
  if (!adjoins) parts_.push_back({copy, 0});
  parts_.back().iov_len += part.size;
}

void UdpSender::finishCall() {
  if (call_.count == 0) return;
  const bool sent = backlog_.empty() && transmit(call_, parts_.data(), parts_.size());
  if (!sent && backlog_.size() < kMostBacklogged) {
    auto& bytes = backlog_.emplace_back(call_, std::vector<uint8_t>()).second;
    for (const iovec& part : parts_) {
      const auto* data = static_cast<const uint8_t*>(part.iov_base);
      bytes.insert(bytes.end(), data, data + part.iov_len);
    }
  }
  call_ = {};
  parts_.clear();
  copied_ = 0;
}

void UdpSender::flush() {
  for (; !backlog_.empty(); backlog_.pop_front()) {
    auto& [call, bytes] = backlog_.front();
    iovec whole{bytes.data(), bytes.size()};
    if (!transmit(call, &whole, 1)) break;
  }
  finishCall();
}

// False if it should be tried again. Other errors are loss, which the protocol deals with.
bool UdpSender::transmit(const Call& call, iovec* parts, size_t count) {
  sockaddr_in address = socketAddress(call.to);
  alignas(cmsghdr) char notes[CMSG_SPACE(sizeof(uint16_t)) + CMSG_SPACE(sizeof(in_pktinfo))] = {};
  msghdr message{&address, sizeof address, parts, count, notes, 0, 0};
  const auto note = [&](int level, int type, const auto& value) {
    auto* header = reinterpret_cast<cmsghdr*>(notes + message.msg_controllen);
    header->cmsg_len = CMSG_LEN(sizeof value);
    header->cmsg_level = level;
    header->cmsg_type = type;
    writeAt(CMSG_DATA(header), value);
    message.msg_controllen += CMSG_SPACE(sizeof value);
  };
  if (call.count > 1) note(SOL_UDP, UDP_SEGMENT, static_cast<uint16_t>(call.segment));
  if (call.source) note(IPPROTO_IP, IP_PKTINFO, in_pktinfo{0, {htonl(call.source)}, {}});
  if (sendmsg(socket_, &message, 0) >= 0) return true;
  if (call.count > 1 && (errno == EIO || errno == EINVAL)) segmenting_ = false;  // the NIC cannot
  return errno != EAGAIN && errno != EINTR;
}

}  // namespace optireduce
