// A session joined to its transports: shared memory for ranks of this host, the datapath for the
// rest.
#pragma once

#include "optireduce/local/neighbours.h"
#include "optireduce/net/datapath.h"
#include "optireduce/protocol/session.h"

namespace optireduce {

// Puts a batch's trains together again, for `take(train, source)`. Returns the batch's bytes.
template <typename Take>
size_t forEachTrain(const std::vector<Datagram>& batch, Counters& counters, Take take) {
  size_t bytes = 0;
  std::optional<Arrival> train;
  Endpoint source;
  for (const Datagram& datagram : batch) {
    bytes += kIpAndUdpBytes + datagram.payload.size;
    auto packet = decode(datagram.payload);
    if (!packet) {
      ++counters.packetsRejected;
      continue;
    }
    packet->congested = datagram.congested;
    packet->waited = datagram.waited;
    if (train && datagram.from == source && train->extend(*packet)) continue;
    if (train) take(*train, source);
    train.emplace(*packet);
    source = datagram.from;
  }
  if (train) take(*train, source);
  return bytes;
}

class Channel : public Outlet, Neighbours::Reader {
 public:
  Channel(const SessionOptions& options, std::vector<Route> routes,
          std::shared_ptr<Neighbours> neighbours, Datapath& datapath, Counters& counters);

  bool hasRoom(int peer) const override { return isNeighbour(peer) || datapath_.hasRoom(); }
  void send(int peer, const Header& header, Bytes payload) override;

  void takeFromNetwork(const Arrival& train, const Endpoint& source, Time now);
  bool readsMemory() const { return neighbours && !damaged_; }
  // Returns whether anything had come.
  bool takeFromNeighbours(Time now);

  const std::shared_ptr<Neighbours> neighbours;  // or none
  Session session;

 private:
  bool isNeighbour(int peer) const { return neighbours && neighbours->has(peer); }
  Label labelOf(const Header& header);
  void takeTrain(int peer, const std::optional<Packet>& whole, bool isLent) override;
  void recall(const Packet& whole) override;

  size_t chunkBytes_;
  Layout layout_;
  std::vector<Route> routes_;
  Datapath& datapath_;
  Counters& counters_;
  bool damaged_ = false;
  Time now_{0};
  uint32_t labelled_ = 0;  // the operation that `serial_` stands for
  uint64_t serial_ = 0;
};

}  // namespace optireduce
