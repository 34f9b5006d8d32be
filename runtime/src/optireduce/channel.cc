#include "optireduce/channel.h"

namespace optireduce {

Channel::Channel(const SessionOptions& options, std::vector<Route> routes,
                 std::shared_ptr<Neighbours> neighbours, Datapath& datapath, Counters& counters)
    : neighbours(std::move(neighbours)),
      session(options, *this, counters),
      chunkBytes_(options.group.chunkBytes),
      routes_(std::move(routes)),
      datapath_(datapath),
      counters_(counters) {}

void Channel::send(int peer, const Header& header, Bytes payload) {
  const Departure train(header, payload, chunkBytes_);
  counters_.packetsSent += train.count;
  if (isNeighbour(peer)) {
    counters_.packetsThroughMemory += train.count;
    return neighbours->send(peer, header, payload);
  }
  uint8_t heads[kMostPacketsInTrain * kHeaderBytes];
  for (uint32_t place = 0; place < train.count; ++place) {
    encode(train[place].header, heads + place * kHeaderBytes);
  }
  const bool lasts = header.kind == Kind::Data;
  datapath_.send(routes_[peer], {heads, kHeaderBytes, payload, train.step, train.count, lasts});
}

void Channel::takeFromNetwork(const Arrival& train, const Endpoint& source, Time now) {
  const size_t peer = train.first.header.sender;
  if (peer >= routes_.size() || isNeighbour(peer) || !routes_[peer].maySendFrom(source)) {
    counters_.packetsRejected += train.count;
    return;
  }
  counters_.packetsReceived += train.count;
  session.take(train, now);
}

bool Channel::takeFromNeighbours(Time now) {
  if (!readsMemory()) return false;
  try {
    return neighbours->receive([&](int peer, Bytes record) {
      counters_.packetsRejected += !takeRecord(peer, record, now);
    });
  } catch (const Error& error) {
    damaged_ = true;
    session.fail(error.what());
    return true;
  }
}

bool Channel::takeRecord(int peer, Bytes record, Time now) {
  const auto whole = decode(record);
  if (!whole || whole->header.sender != peer) return false;
  const Departure packets(whole->header, whole->payload, chunkBytes_);
  Arrival train(packets[0]);
  for (uint32_t place = 1; place < packets.count; ++place) {
    if (!train.extend(packets[place])) return false;
  }
  counters_.packetsReceived += train.count;
  session.take(train, now);
  return true;
}

}  // namespace optireduce
