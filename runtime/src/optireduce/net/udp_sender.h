// Sends datagrams through a kernel socket, as many in one system call as segmentation allows.
#pragma once

#include <sys/uio.h>

#include <deque>

#include "optireduce/net/datapath.h"

namespace optireduce {

class UdpSender {
 public:
  explicit UdpSender(int socket);

  bool hasRoom() const { return backlog_.empty(); }
  void send(const Route& to, const Burst& burst);
  void flush();

 private:
  // Datagrams for one peer. All but the last have the size `segment`.
  struct Call {
    Endpoint to;
    Ipv4 source = 0;
    size_t segment = 0, bytes = 0, count = 0;
  };

  bool mayJoin(const Route& to, size_t size, size_t count) const;
  void append(Bytes part, bool inPlace);
  void finishCall();
  bool transmit(const Call& call, iovec* parts, size_t count);

  int socket_;
  bool segmenting_;
  Call call_;
  std::vector<iovec> parts_;
  std::unique_ptr<uint8_t[]> copies_;
  size_t copied_ = 0;
  std::deque<std::pair<Call, std::vector<uint8_t>>> backlog_;  // what a full socket did not take
};

}  // namespace optireduce
