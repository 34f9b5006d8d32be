// The datapath on DPDK: one UDP port, with frames that we write and check ourselves.
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_mbuf.h>

#include "optireduce/dpdk/dpdk.h"
#include "optireduce/dpdk/port.h"
#include "optireduce/dpdk/shared_bodies.h"
#include "optireduce/net/direct_routes.h"
#include "optireduce/net/udp_sender.h"

namespace optireduce {

namespace {

constexpr uint16_t kBurst = 32;
constexpr size_t kBatch = 96;
constexpr size_t kQueueLimit = 1024;
// A smaller body is not worth a second descriptor.
constexpr size_t kSmallestSegment = 1024;

using Frames = std::vector<rte_mbuf*>;

void discard(Frames& frames) {
  for (rte_mbuf* frame : frames) rte_pktmbuf_free(frame);
  frames.clear();
}

Bytes bytesOf(const rte_mbuf* frame) {
  return {rte_pktmbuf_mtod(frame, const uint8_t*), frame->data_len};
}

// Frames that one thread has taken from a queue, for the thread that has their UDP port.
struct Inbox {
  std::mutex mutex;
  Frames frames;
  bool isRead = true;
};

// What the datapaths of one port have in common.
struct Shared {
  Shared(const Settings& settings, Ipv4 address, int count, const Company& company)
      : routes(settings, address), inboxes(count) {
    const PortChoice choice = choosePort(Interface::holding(address), settings.device);
    const bool besideOthers = choice.steering == Steering::Flow && company.onPort > 1;
    // Holding the UDP ports in the kernel too shows any packet that leaks. Holding the first keeps
    // a second job away.
    for (int place = 0; place < count; ++place) {
      const Descriptor& socket = reservations.emplace_back(udpSocket());
      markPackets(socket, typeOfService(settings));
      if (place > 0 || besideOthers) {
        udpPorts.push_back(bindFreePort(socket, address));
      } else if (tryBind(socket, {address, kDpdkPort})) {
        udpPorts.push_back(kDpdkPort);
      } else {
        throw Error("UDP port ", kDpdkPort, " on ", show(address),
                    " is taken: another job is using DPDK on this node");
      }
    }
    port.emplace(settings, choice, address, udpPorts, company.onHost);
    routes.check(address, port->source().mac, "this node");
  }

  DirectRoutes routes;
  std::vector<Descriptor> reservations;
  std::vector<uint16_t> udpPorts;
  std::vector<Inbox> inboxes;
  std::optional<Port> port;
};

class DpdkDatapath : public Datapath {
 public:
  DpdkDatapath(std::shared_ptr<Shared> shared, uint16_t place)
      : shared_(std::move(shared)),
        port_(*shared_->port),
        place_(place),
        sendQueue_(place % port_.sendQueues()),
        source_(port_.source()),
        bodies_(port_.queue(sendQueue_).pool, source_),
        otherRails_(shared_->reservations[place].get()) {
    source_.endpoint.port = shared_->udpPorts[place];
    outgoing_.reserve(kQueueLimit);
    tally_.framesByQueue.resize(port_.receiveQueues());
  }
  // The other datapaths go on, and need the buffers.
  ~DpdkDatapath() override {
    Inbox& inbox = shared_->inboxes[place_];
    const std::lock_guard lock(inbox.mutex);
    inbox.isRead = false;
    for (Frames* frames : {&inbox.frames, &held_, &outgoing_}) discard(*frames);
  }

  const char* name() const override { return "dpdk"; }
  const char* steering() const override {
    if (port_.steering() == Steering::Dedicated) return "dedicated";
    return port_.steering() == Steering::Flow ? "rte_flow" : "xdp";
  }
  Attachment attachment() const override {
    return {source_.endpoint, source_.mac, static_cast<uint32_t>(port_.mtu() - kIpAndUdpBytes),
            capacity()};
  }
  Route routeTo(const Attachment& peer, const std::string& who) const override {
    return shared_->routes(peer, who);
  }
  PortTally tally() override {
    for (char byte; recv(shared_->reservations[place_].get(), &byte, 1, 0) >= 0;)
      ++tally_.leakedToKernel;
    tally_.framesSharingACopy = bodies_.reused;
    return tally_;
  }
  int descriptor() const override { return -1; }
  bool hasRoom() const override { return outgoing_.size() < kBatch && otherRails_.hasRoom(); }

  void send(const Route& to, const Burst& burst) override {
    if (to.source) return otherRails_.send(to, burst);
    const size_t first = outgoing_.size();
    if (first + burst.count > kQueueLimit) return;
    outgoing_.resize(first + burst.count);
    if (rte_pktmbuf_alloc_bulk(port_.queue(sendQueue_).pool, &outgoing_[first], burst.count) != 0) {
      return outgoing_.resize(first);
    }
    for (size_t place = 0; place < burst.count; ++place) {
      rte_mbuf* buffer = outgoing_[first + place];
      fill(buffer, to, burst, place);
      if (!source_.nicSums) continue;
      buffer->ol_flags = PKT_TX_IPV4 | PKT_TX_UDP_CKSUM;
      buffer->l2_len = source_.vlan ? kLinkHeaderBytes : RTE_ETHER_HDR_LEN;
      buffer->l3_len = sizeof(rte_ipv4_hdr);
    }
  }

  void flush() override {
    otherRails_.flush();
    if (outgoing_.empty()) return;
    const std::lock_guard lock(port_.queue(sendQueue_).sending);
    size_t sent = 0;
    while (sent < outgoing_.size()) {
      const uint16_t count = std::min<size_t>(kBurst, outgoing_.size() - sent);
      const uint16_t taken = rte_eth_tx_burst(port_.id(), sendQueue_, &outgoing_[sent], count);
      sent += taken;
      if (taken < count) break;
    }
    outgoing_.erase(outgoing_.begin(), outgoing_.begin() + sent);
  }

  const std::vector<Datagram>& receive() override {
    discard(held_);
    received_.clear();
    if (port_.steering() == Steering::Flow) {
      takeFrom(place_, held_);
    } else if (!sharesQueues()) {
      for (uint16_t queue = 0; queue < port_.receiveQueues(); ++queue) takeFrom(queue, held_);
    } else {
      for (uint16_t queue = 0; queue < port_.receiveQueues(); ++queue) sortFrom(queue);
      Inbox& inbox = shared_->inboxes[place_];
      const std::lock_guard lock(inbox.mutex);
      held_.swap(inbox.frames);
    }
    for (rte_mbuf* frame : held_) {
      ++tally_.framesByQueue[frame->hash.usr];
      const bool checked = (frame->ol_flags & PKT_RX_L4_CKSUM_MASK) == PKT_RX_L4_CKSUM_GOOD;
      const auto datagram = readFrame(bytesOf(frame), source_.endpoint, checked);
      if (datagram) received_.push_back(*datagram);
      tally_.framesRejected += !datagram && !isChatter(bytesOf(frame));
    }
    return received_;
  }

 private:
  void fill(rte_mbuf* buffer, const Route& to, const Burst& burst, size_t place) {
    Bytes part = burst.part(place);
    Segment next;
    if (burst.label && port_.joinsSegments() && part.size >= kSmallestSegment) {
      if (const auto* body =
              bodies_.take(burst.label.after(place * burst.step), part, burst.step)) {
        buffer->next = body->buffer;
        buffer->nb_segs = 2;
        next = body->segment;
        part = {};
      }
    }
    uint8_t* out = rte_pktmbuf_mtod(buffer, uint8_t*);
    buffer->data_len = writeFrame(out, source_, to, burst.head(place), part, next);
    buffer->pkt_len = buffer->data_len + next.size;
  }

  // A whole port also hears its neighbours' ARP, LLDP and the like, which is no sign of trouble.
  bool isChatter(Bytes frame) const {
    return port_.steering() == Steering::Dedicated && frame.size >= source_.mac.size() &&
           !std::equal(source_.mac.begin(), source_.mac.end(), frame.data);
  }

  bool sharesQueues() const {
    return port_.steering() != Steering::Flow && shared_->udpPorts.size() > 1;
  }
  uint32_t capacity() const {
    return sharesQueues() ? Port::kRingSize / shared_->udpPorts.size() : Port::kRingSize;
  }

  void takeFrom(uint16_t queue, Frames& frames) {
    rte_mbuf* burst[kBurst];
    const uint16_t count = rte_eth_rx_burst(port_.id(), queue, burst, kBurst);
    std::for_each_n(burst, count, [=](rte_mbuf* frame) { frame->hash.usr = queue; });
    frames.insert(frames.end(), burst, burst + count);
  }

  // Any thread may empty any queue, so that none waits for another that sleeps. The queue stays
  // locked until its frames are sorted, which keeps them in order.
  void sortFrom(uint16_t queue) {
    const std::unique_lock polling(port_.queue(queue).receiving, std::try_to_lock);
    if (!polling) return;
    takeFrom(queue, unsorted_);
    const std::vector<uint16_t>& ports = shared_->udpPorts;
    for (rte_mbuf* frame : unsorted_) {
      const auto owner = std::find(ports.begin(), ports.end(), destinationPort(bytesOf(frame)));
      // What is nobody's is this thread's to reject.
      Inbox& inbox = shared_->inboxes[owner == ports.end() ? place_ : owner - ports.begin()];
      const std::lock_guard lock(inbox.mutex);
      if (inbox.isRead && inbox.frames.size() < Port::kRingSize) {
        inbox.frames.push_back(frame);
      } else {
        rte_pktmbuf_free(frame);
      }
    }
    unsorted_.clear();
  }

  std::shared_ptr<Shared> shared_;
  Port& port_;
  uint16_t place_, sendQueue_;
  FrameSource source_;
  SharedBodies bodies_;
  // DPDK holds one port. The little that goes to a rail which it does not reach, the kernel sends.
  UdpSender otherRails_;
  Frames outgoing_, unsorted_, held_;  // `held_` has the bytes of `received_`
  std::vector<Datagram> received_;
  PortTally tally_;
};

Steering steeringOf(const Settings& settings, Ipv4 address) {
  return choosePort(Interface::holding(address), settings.device).steering;
}

}  // namespace

Datapaths openDpdk(const Settings& settings, Ipv4 address, int count, const Company& company) {
  const auto shared = std::make_shared<Shared>(settings, address, count, company);
  Datapaths datapaths;
  for (int place = 0; place < count; ++place) {
    datapaths.push_back(std::make_unique<DpdkDatapath>(shared, place));
  }
  return datapaths;
}

bool dpdkIsFaster(const Settings& settings, Ipv4 address) {
  return steeringOf(settings, address) != Steering::Xdp;
}

bool dpdkServesOneProcess(const Settings& settings, Ipv4 address) {
  return steeringOf(settings, address) != Steering::Flow;
}

}  // namespace optireduce
