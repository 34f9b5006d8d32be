// The datapath on DPDK: one port, with frames that we write and check ourselves.
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_flow.h>
#include <rte_ip.h>
#include <rte_mbuf.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "optireduce/dpdk/eal.h"
#include "optireduce/dpdk/port_choice.h"
#include "optireduce/dpdk/xdp_steering.h"
#include "optireduce/net/address_map.h"
#include "optireduce/net/frame.h"
#include "optireduce/net/udp_sender.h"

namespace optireduce {

namespace {

using namespace std::chrono_literals;

constexpr uint16_t kRingSize = 2048;
constexpr uint16_t kBurst = 32;
constexpr size_t kBatch = 96;
constexpr size_t kQueueLimit = 1024;
// An AF_XDP buffer, with DPDK's and the kernel's headroom, must fit in one page.
constexpr size_t kLargestXdpMtu = 3300;
constexpr size_t kXdpHeadroom = 256;
constexpr size_t kBufferOverhead = 512;
constexpr size_t kEalOverhead = 48 << 20;

void check(int result, const char* action) {
  if (result < 0) throw Error("DPDK cannot ", action, ": ", rte_strerror(-result));
}

// Holding the port in the kernel too keeps a second job away, and shows any packet that leaks.
Descriptor reserve(const Endpoint& endpoint, uint8_t tos) {
  Descriptor socket = udpSocket();
  markPackets(socket, tos);
  if (!tryBind(socket, endpoint)) {
    throw Error("UDP port ", endpoint.port, " on ", show(endpoint.ip),
                " is taken: another job is using DPDK on this node");
  }
  return socket;
}

// Closes the port however far its set-up got, so that a failed start gives the NIC back.
struct OpenPort {
  uint16_t id;

  explicit OpenPort(uint16_t port) : id(port) {}
  OpenPort(const OpenPort&) = delete;
  ~OpenPort() {
    rte_eth_dev_stop(id);
    rte_eth_dev_close(id);
  }
};

class DpdkDatapath : public Datapath {
 public:
  DpdkDatapath(const Settings& settings, Ipv4 address)
      : addresses_(AddressMap::load(settings.addressMapPath)),
        choice_(choosePort(Interface::holding(address), settings.device)),
        source_{{address, kDpdkPort}, {}, choice_.vlan, typeOfService(settings)},
        reservation_(reserve(source_.endpoint, source_.tos)),
        otherRails_(reservation_.get()),
        hasRails_(settings.rails.size() > 1),
        mtu_(std::min(choice_.interface.mtu, kLargestMtu)) {
    if (mustBeListed(address))
      addresses_.macOf(address, "this node");  // before the port is touched
    if (choice_.steering == Steering::Xdp) prepareXdp(settings);
    size_t memory = kEalOverhead;
    for (uint16_t queue = 0; queue < queues_; ++queue) {
      // Buffers may not span pages, which can waste up to half of the space.
      memory += 2 * buffersFor(queue) * (bufferBytes() + kBufferOverhead);
    }
    port_.emplace(startEal(choice_.device, memory));
    configurePort();
    for (uint16_t queue = 0; queue < queues_; ++queue) setUpQueue(queue);
    // Starting a port imposes DPDK's idea of this flag on the kernel's interface.
    if (xdp_ && choice_.interface.promiscuous) rte_eth_promiscuous_enable(port_->id);
    check(rte_eth_dev_start(port_->id), "start the port");
    if (choice_.steering == Steering::Flow) addFlowRule();
    if (choice_.steering == Steering::Dedicated) waitForLink();

    rte_ether_addr mac;
    check(rte_eth_macaddr_get(port_->id, &mac), "read the port's MAC");
    std::copy_n(mac.addr_bytes, source_.mac.size(), source_.mac.begin());
    if (mustBeListed(address)) addresses_.checkedMacOf(address, source_.mac, "this node");
    outgoing_.reserve(kQueueLimit);
    framesByQueue_.resize(queues_);
  }

  const char* name() const override { return "dpdk"; }
  const char* steering() const override {
    if (choice_.steering == Steering::Dedicated) return "dedicated";
    return choice_.steering == Steering::Flow ? "rte_flow" : "xdp";
  }
  Attachment attachment() const override {
    return {source_.endpoint, source_.mac, static_cast<uint32_t>(mtu_ - kIpAndUdpBytes), kRingSize};
  }
  Route routeTo(const Attachment& peer, const std::string& who) const override {
    if (mustBeListed(peer.endpoint.ip)) addresses_.checkedMacOf(peer.endpoint.ip, peer.mac, who);
    return {peer.endpoint, routerTowards(peer.endpoint.ip, source_.endpoint.ip).value_or(peer.mac)};
  }
  uint64_t leakedToKernel() override {
    for (char byte; recv(reservation_.get(), &byte, 1, 0) >= 0;) ++leaked_;
    return leaked_;
  }
  std::vector<uint64_t> framesByQueue() const override { return framesByQueue_; }
  int descriptor() const override { return -1; }
  uint64_t framesRejected() const override { return framesRejected_; }
  bool hasRoom() const override { return outgoing_.size() < kBatch && otherRails_.hasRoom(); }

  void send(const Route& to, const Burst& burst) override {
    if (to.source) return otherRails_.send(to, burst);
    const size_t first = outgoing_.size();
    if (first + burst.count > kQueueLimit) return;
    outgoing_.resize(first + burst.count);
    if (rte_pktmbuf_alloc_bulk(sendPool_, &outgoing_[first], burst.count) != 0) {
      return outgoing_.resize(first);
    }
    for (size_t place = 0; place < burst.count; ++place) {
      rte_mbuf* buffer = outgoing_[first + place];
      buffer->pkt_len = buffer->data_len = writeFrame(rte_pktmbuf_mtod(buffer, uint8_t*), source_,
                                                      to, burst.head(place), burst.part(place));
      if (!source_.nicSums) continue;
      buffer->ol_flags = PKT_TX_IPV4 | PKT_TX_UDP_CKSUM;
      buffer->l2_len = source_.vlan ? kLinkHeaderBytes : RTE_ETHER_HDR_LEN;
      buffer->l3_len = sizeof(rte_ipv4_hdr);
    }
  }

  void flush() override {
    otherRails_.flush();
    size_t sent = 0;
    while (sent < outgoing_.size()) {
      const uint16_t count = std::min<size_t>(kBurst, outgoing_.size() - sent);
      const uint16_t taken = rte_eth_tx_burst(port_->id, 0, &outgoing_[sent], count);
      sent += taken;
      if (taken < count) break;
    }
    outgoing_.erase(outgoing_.begin(), outgoing_.begin() + sent);
  }

  const std::vector<Datagram>& receive() override {
    for (rte_mbuf* buffer : held_) rte_pktmbuf_free(buffer);
    held_.clear();
    received_.clear();
    for (uint16_t queue = 0; queue < queues_; ++queue) {
      rte_mbuf* buffers[kBurst];
      const uint16_t count = rte_eth_rx_burst(port_->id, queue, buffers, kBurst);
      held_.insert(held_.end(), buffers, buffers + count);
      framesByQueue_[queue] += count;
    }
    for (rte_mbuf* buffer : held_) {
      const Bytes frame{rte_pktmbuf_mtod(buffer, uint8_t*), buffer->data_len};
      const bool checked = (buffer->ol_flags & PKT_RX_L4_CKSUM_MASK) == PKT_RX_L4_CKSUM_GOOD;
      const auto datagram = readFrame(frame, source_.endpoint, checked);
      if (datagram) received_.push_back(*datagram);
      framesRejected_ += !datagram;
    }
    return received_;
  }

 private:
  // The map has one address for each node. For its other rails, the ranks' own word is taken.
  bool mustBeListed(Ipv4 address) const { return !hasRails_ || addresses_.has(address); }

  // Queue 0's pool also holds what is being sent.
  static unsigned buffersFor(uint16_t queue) {
    return queue == 0 ? 4 * kRingSize : kRingSize + 256;
  }
  size_t bufferBytes() const {
    const size_t frame = mtu_ + kLinkHeaderBytes + RTE_ETHER_CRC_LEN + kXdpHeadroom;
    return RTE_PKTMBUF_HEADROOM + std::max<size_t>(frame, RTE_MBUF_DEFAULT_DATAROOM);
  }

  // The NIC spreads flows over all of its queues, so each needs a socket.
  void prepareXdp(const Settings& settings) {
    const Interface& interface = choice_.interface;
    xdp_.emplace(interface, source_.endpoint, settings.nativeXdp);
    queues_ = interface.receiveQueues;
    mtu_ = std::min(mtu_, kLargestXdpMtu);
    // Left to itself the kernel picks zero-copy, which cannot send under a generic program.
    choice_.device = text("net_af_xdp0,iface=", interface.name, ",queue_count=", queues_,
                          ",xsks_map_fd=", xdp_->socketMap(), ",force_copy=", !settings.nativeXdp);
  }

  void configurePort() {
    rte_eth_conf configuration{};
    if (choice_.steering == Steering::Flow) {
      // First of all: a port that starts without isolation takes the kernel's traffic.
      rte_flow_error error{};
      check(rte_flow_isolate(port_->id, 1, &error), "isolate the port");
    }
    rte_eth_dev_info info;
    check(rte_eth_dev_info_get(port_->id, &info), "read the port's limits");
    const bool hasLimit = info.max_rx_pktlen != UINT32_MAX;  // a port in memory has none
    if (!xdp_ && hasLimit && mtu_ > RTE_ETHER_MTU) {
      if (info.rx_offload_capa & DEV_RX_OFFLOAD_JUMBO_FRAME) {
        configuration.rxmode.offloads = DEV_RX_OFFLOAD_JUMBO_FRAME;
        mtu_ = std::min<size_t>(mtu_, info.max_rx_pktlen - kLinkHeaderBytes - RTE_ETHER_CRC_LEN);
        configuration.rxmode.max_rx_pkt_len = mtu_ + kLinkHeaderBytes + RTE_ETHER_CRC_LEN;
      } else {
        mtu_ = RTE_ETHER_MTU;
      }
    }
    configuration.rxmode.offloads |= info.rx_offload_capa & DEV_RX_OFFLOAD_UDP_CKSUM;
    configuration.txmode.offloads = info.tx_offload_capa & DEV_TX_OFFLOAD_UDP_CKSUM;
    source_.nicSums = configuration.txmode.offloads != 0;
    check(rte_eth_dev_configure(port_->id, queues_, queues_, &configuration), "configure the port");
  }

  void setUpQueue(uint16_t queue) {
    const int node = rte_eth_dev_socket_id(port_->id);
    rte_mempool* pool = nullptr;
    for (int where : {node, static_cast<int>(SOCKET_ID_ANY)}) {
      if (pool) break;
      pool = rte_pktmbuf_pool_create(text("optireduce", queue).c_str(), buffersFor(queue), 64, 0,
                                     bufferBytes(), where);
    }
    if (!pool) check(-rte_errno, "allocate packet buffers");
    if (queue == 0) sendPool_ = pool;

    uint16_t receiveRing = kRingSize, sendRing = kRingSize;
    check(rte_eth_dev_adjust_nb_rx_tx_desc(port_->id, &receiveRing, &sendRing), "size the rings");
    const auto setUp = [&] {
      return rte_eth_rx_queue_setup(port_->id, queue, receiveRing, pool->socket_id, nullptr, pool);
    };
    int result = setUp();
    // The kernel frees the last job's AF_XDP socket a moment after that job ends.
    for (int attempt = 0; xdp_ && result < 0 && attempt < 4; ++attempt) {
      std::this_thread::sleep_for(250ms);
      result = setUp();
    }
    check(result, "set up a receive queue");
    check(rte_eth_tx_queue_setup(port_->id, queue, sendRing, pool->socket_id, nullptr),
          "set up a send queue");
  }

  void addFlowRule() {
    rte_flow_item_vlan vlan{}, vlanMask{};
    rte_flow_item_ipv4 ip{}, ipMask{};
    rte_flow_item_udp udp{}, udpMask{};
    vlan.tci = htons(choice_.vlan);
    vlanMask.tci = htons(0x0fff);
    ip.hdr.dst_addr = htonl(source_.endpoint.ip);
    ipMask.hdr.dst_addr = UINT32_MAX;
    udp.hdr.dst_port = htons(source_.endpoint.port);
    udpMask.hdr.dst_port = UINT16_MAX;
    const rte_flow_item pattern[] = {
        {RTE_FLOW_ITEM_TYPE_ETH, nullptr, nullptr, nullptr},
        {choice_.vlan ? RTE_FLOW_ITEM_TYPE_VLAN : RTE_FLOW_ITEM_TYPE_VOID, &vlan, nullptr,
         &vlanMask},
        {RTE_FLOW_ITEM_TYPE_IPV4, &ip, nullptr, &ipMask},
        {RTE_FLOW_ITEM_TYPE_UDP, &udp, nullptr, &udpMask},
        {RTE_FLOW_ITEM_TYPE_END, nullptr, nullptr, nullptr}};
    const rte_flow_action_queue queue{0};
    const rte_flow_action actions[] = {{RTE_FLOW_ACTION_TYPE_QUEUE, &queue},
                                       {RTE_FLOW_ACTION_TYPE_END, nullptr}};
    rte_flow_attr attributes{};
    attributes.ingress = 1;
    rte_flow_error error{};
    if (!rte_flow_create(port_->id, &attributes, pattern, actions, &error)) {
      throw Error("the NIC refused the flow rule: ", error.message ? error.message : "no reason");
    }
  }

  void waitForLink() {
    for (int attempt = 0; attempt < 100; ++attempt) {
      rte_eth_link link{};
      if (rte_eth_link_get_nowait(port_->id, &link) == 0 && link.link_status) return;
      std::this_thread::sleep_for(100ms);
    }
    throw Error("the link of ", choice_.device, " is still down after 10 s; check its cable");
  }

  AddressMap addresses_;
  PortChoice choice_;
  FrameSource source_;
  Descriptor reservation_;
  // DPDK holds one port. The little that goes to a rail which it does not reach, the kernel sends.
  UdpSender otherRails_;
  bool hasRails_;
  size_t mtu_;
  uint16_t queues_ = 1;
  std::optional<XdpSteering> xdp_;
  std::optional<OpenPort> port_;
  rte_mempool* sendPool_ = nullptr;
  std::vector<rte_mbuf*> outgoing_, held_;  // `held_` has the bytes of `received_`
  std::vector<Datagram> received_;
  std::vector<uint64_t> framesByQueue_;
  uint64_t leaked_ = 0, framesRejected_ = 0;
};

}  // namespace

std::unique_ptr<Datapath> openDpdk(const Settings& settings, Ipv4 address) {
  return std::make_unique<DpdkDatapath>(settings, address);
}

// A second NIC is used whatever its speed, since the user has named it.
bool dpdkIsFaster(const Settings& settings, Ipv4 address) {
  return !settings.device.empty() ||
         choosePort(Interface::holding(address), "").steering != Steering::Xdp;
}

}  // namespace optireduce
