#include "optireduce/channel.h"

#include <atomic>

namespace optireduce {

namespace {
std::atomic<uint64_t> lastSerial{0};
}  // namespace

Channel::Channel(const SessionOptions& options, std::vector<Route> routes,
                 std::shared_ptr<Neighbours> neighbours, Datapath& datapath, Counters& counters)
    : neighbours(std::move(neighbours)),
      session(options, *this, counters),
      chunkBytes_(options.group.chunkBytes),
      layout_(options.group, 0, 0),
      routes_(std::move(routes)),
      datapath_(datapath),
      counters_(counters) {}

// A sum never changes once it has been sent. An operation's number does come round again, but a
// rank enters an operation before it sends any of it.
Label Channel::labelOf(const Header& header) {
  if (header.kind == Kind::Entered && header.operation == labelled_) serial_ = 0;
  const int stage = header.stage();
  if (header.kind != Kind::Data || layout_.reduces(stage)) return {};
  if (layout_.members(layout_.levelOf(stage)) <= 2) return {};
  if (std::exchange(labelled_, header.operation) != header.operation || !serial_) {
    serial_ = ++lastSerial;
  }
  return {serial_, uint64_t{header.index} * chunkBytes_};
}

void Channel::send(int peer, const Header& header, Bytes payload) {
  const Departure train(header, payload, chunkBytes_);
  const Label label = labelOf(header);
  counters_.packetsSent += train.count;
  if (isNeighbour(peer)) {
    counters_.packetsThroughMemory += train.count;
    if (neighbours->send(peer, header, payload, label))
      counters_.packetsSharingACopy += train.count;
    return;
  }
  uint8_t heads[kMostPacketsInTrain * kHeaderBytes];
  for (uint32_t place = 0; place < train.count; ++place) {
    encode(train[place].header, heads + place * kHeaderBytes);
  }
  const bool lasts = header.kind == Kind::Data;
  datapath_.send(routes_[peer],
                 {heads, kHeaderBytes, payload, train.step, train.count, lasts, label});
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
  now_ = now;
  try {
    return neighbours->receive(*this);
  } catch (const Error& error) {
    damaged_ = true;
    session.fail(error.what());
    return true;
  }
}

void Channel::takeTrain(int peer, const std::optional<Packet>& whole, bool isLent) {
  const auto reject = [&] { ++counters_.packetsRejected; };
  if (!whole || whole->header.sender != peer) return reject();
  const Departure packets(whole->header, whole->payload, chunkBytes_);
  Arrival train(packets[0]);
  train.isLent = isLent;
  for (uint32_t place = 1; place < packets.count; ++place) {
    if (!train.extend(packets[place])) return reject();
  }
  counters_.packetsReceived += train.count;
  session.take(train, now_);
}

void Channel::recall(const Packet& whole) {
  if (!isNeighbour(whole.header.sender)) return;
  session.recall(whole.header, Departure(whole.header, whole.payload, chunkBytes_).count);
}

}  // namespace optireduce
