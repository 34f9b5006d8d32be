#include "optireduce/dpdk/port.h"

#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_flow.h>
#include <rte_mbuf.h>

#include <thread>

#include "optireduce/dpdk/eal.h"

namespace optireduce {

namespace {

using namespace std::chrono_literals;

// An AF_XDP buffer, with DPDK's and the kernel's headroom, must fit in one page.
constexpr size_t kLargestXdpMtu = 3300;
constexpr size_t kXdpHeadroom = 256;
constexpr size_t kBufferOverhead = 512;
constexpr size_t kEalOverhead = 48 << 20;

void check(int result, const char* action) {
  if (result < 0) throw Error("DPDK cannot ", action, ": ", rte_strerror(-result));
}

}  // namespace

Port::Open::~Open() {
  rte_eth_dev_stop(id);
  rte_eth_dev_close(id);
}

Port::Port(const Settings& settings, const PortChoice& choice, Ipv4 address,
           const std::vector<uint16_t>& udpPorts, int ranksOnHost)
    : choice_(choice),
      source_{{address, 0}, {}, choice.vlan, typeOfService(settings)},
      mtu_(std::min(choice.interface.mtu, kLargestMtu)),
      senders_(udpPorts.size()),
      receiveQueues_(steering() == Steering::Flow ? senders_ : 1),
      sendQueues_(senders_) {
  if (steering() == Steering::Xdp) prepareXdp(settings, udpPorts);
  size_t memory = kEalOverhead;
  for (uint16_t queue = 0; queue < sendQueues_; ++queue) {
    // Buffers may not span pages, which can waste up to half of the space.
    memory += 2 * buffersFor(queue) * (bufferBytes() + kBufferOverhead);
  }
  open_.emplace(startEal(choice_.device, memory, ranksOnHost));
  configure();
  for (uint16_t queue = 0; queue < sendQueues_; ++queue) setUpQueue(queue);
  // Starting a port imposes DPDK's idea of this flag on the kernel's interface.
  if (xdp_ && choice_.interface.promiscuous) rte_eth_promiscuous_enable(id());
  check(rte_eth_dev_start(id()), "start the port");
  for (uint16_t queue = 0; steering() == Steering::Flow && queue < senders_; ++queue) {
    addFlowRule(udpPorts[queue], queue);
  }
  if (steering() == Steering::Dedicated) waitForLink();

  rte_ether_addr mac;
  check(rte_eth_macaddr_get(id(), &mac), "read the port's MAC");
  std::copy_n(mac.addr_bytes, source_.mac.size(), source_.mac.begin());
}

// A pool fills its receive ring, and holds what its queue sends. Without a rule for each UDP port,
// frames also wait for the thread that they belong to.
unsigned Port::buffersFor(uint16_t queue) const {
  if (queue >= senders_) return kRingSize + 256;
  if (queue < receiveQueues_ && steering() != Steering::Flow) return 4 * kRingSize;
  return 2 * kRingSize + 512 + 2 * kSharedBodies;
}

size_t Port::bufferBytes() const {
  const size_t frame = mtu_ + kLinkHeaderBytes + RTE_ETHER_CRC_LEN + kXdpHeadroom;
  return RTE_PKTMBUF_HEADROOM + std::max<size_t>(frame, RTE_MBUF_DEFAULT_DATAROOM);
}

// The NIC spreads flows over all of its queues, so each needs a socket.
void Port::prepareXdp(const Settings& settings, const std::vector<uint16_t>& udpPorts) {
  const Interface& interface = choice_.interface;
  xdp_.emplace(interface, source_.endpoint.ip, udpPorts, settings.nativeXdp);
  receiveQueues_ = sendQueues_ = interface.receiveQueues;
  mtu_ = std::min(mtu_, kLargestXdpMtu);
  // Left to itself the kernel picks zero-copy, which cannot send under a generic program.
  choice_.device = text("net_af_xdp0,iface=", interface.name, ",queue_count=", receiveQueues_,
                        ",xsks_map_fd=", xdp_->socketMap(), ",force_copy=", !settings.nativeXdp);
}

void Port::configure() {
  rte_eth_conf configuration{};
  if (choice_.steering == Steering::Flow) {
    // First of all: a port that starts without isolation takes the kernel's traffic.
    rte_flow_error error{};
    check(rte_flow_isolate(id(), 1, &error), "isolate the port");
  }
  rte_eth_dev_info info;
  check(rte_eth_dev_info_get(id(), &info), "read the port's limits");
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
  configuration.txmode.offloads =
      info.tx_offload_capa & (DEV_TX_OFFLOAD_UDP_CKSUM | DEV_TX_OFFLOAD_MULTI_SEGS);
  source_.nicSums = configuration.txmode.offloads & DEV_TX_OFFLOAD_UDP_CKSUM;
  joinsSegments_ = configuration.txmode.offloads & DEV_TX_OFFLOAD_MULTI_SEGS;
  sendQueues_ = std::min(sendQueues_, info.max_tx_queues);
  check(rte_eth_dev_configure(id(), receiveQueues_, sendQueues_, &configuration),
        "configure the port");
}

void Port::setUpQueue(uint16_t queue) {
  rte_mempool*& pool = queues_.emplace_back().pool;
  for (int where : {rte_eth_dev_socket_id(id()), static_cast<int>(SOCKET_ID_ANY)}) {
    if (pool) break;
    pool = rte_pktmbuf_pool_create(text("optireduce", queue).c_str(), buffersFor(queue), 64, 0,
                                   bufferBytes(), where);
  }
  if (!pool) check(-rte_errno, "allocate packet buffers");

  uint16_t receiveRing = kRingSize, sendRing = kRingSize;
  check(rte_eth_dev_adjust_nb_rx_tx_desc(id(), &receiveRing, &sendRing), "size the rings");
  const auto setUp = [&] {
    return rte_eth_rx_queue_setup(id(), queue, receiveRing, pool->socket_id, nullptr, pool);
  };
  int result = queue < receiveQueues_ ? setUp() : 0;
  // The kernel frees the last job's AF_XDP socket a moment after that job ends.
  for (int attempt = 0; xdp_ && result < 0 && attempt < 4; ++attempt) {
    std::this_thread::sleep_for(250ms);
    result = setUp();
  }
  check(result, "set up a receive queue");
  check(rte_eth_tx_queue_setup(id(), queue, sendRing, pool->socket_id, nullptr),
        "set up a send queue");
}

void Port::addFlowRule(uint16_t udpPort, uint16_t queue) {
  rte_flow_item_vlan vlan{}, vlanMask{};
  rte_flow_item_ipv4 ip{}, ipMask{};
  rte_flow_item_udp udp{}, udpMask{};
  vlan.tci = htons(choice_.vlan);
  vlanMask.tci = htons(0x0fff);
  ip.hdr.dst_addr = htonl(source_.endpoint.ip);
  ipMask.hdr.dst_addr = UINT32_MAX;
  udp.hdr.dst_port = htons(udpPort);
  udpMask.hdr.dst_port = UINT16_MAX;
  const rte_flow_item pattern[] = {
      {RTE_FLOW_ITEM_TYPE_ETH, nullptr, nullptr, nullptr},
      {choice_.vlan ? RTE_FLOW_ITEM_TYPE_VLAN : RTE_FLOW_ITEM_TYPE_VOID, &vlan, nullptr, &vlanMask},
      {RTE_FLOW_ITEM_TYPE_IPV4, &ip, nullptr, &ipMask},
      {RTE_FLOW_ITEM_TYPE_UDP, &udp, nullptr, &udpMask},
      {RTE_FLOW_ITEM_TYPE_END, nullptr, nullptr, nullptr}};
  const rte_flow_action_queue target{queue};
  const rte_flow_action actions[] = {{RTE_FLOW_ACTION_TYPE_QUEUE, &target},
                                     {RTE_FLOW_ACTION_TYPE_END, nullptr}};
  rte_flow_attr attributes{};
  attributes.ingress = 1;
  rte_flow_error error{};
  if (!rte_flow_create(id(), &attributes, pattern, actions, &error)) {
    throw Error("the NIC refused the flow rule: ", error.message ? error.message : "no reason");
  }
}

void Port::waitForLink() {
  for (int attempt = 0; attempt < 100; ++attempt) {
    rte_eth_link link{};
    if (rte_eth_link_get_nowait(id(), &link) == 0 && link.link_status) return;
    std::this_thread::sleep_for(100ms);
  }
  throw Error("the link of ", choice_.device, " is still down after 10 s; check its cable");
}

}  // namespace optireduce
