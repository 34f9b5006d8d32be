#include "optireduce/net/kernel.h"

// clang-format off: the C library's network headers must come before the kernel's
#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <linux/ethtool.h>
#include <linux/if_vlan.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
// clang-format on

#include <poll.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "optireduce/net/datapath.h"

namespace optireduce {

namespace {

constexpr uint16_t kDiscardPort = 9;
constexpr int kRouterAnswerMs = 10;

struct NextHop {
  std::optional<Ipv4> gateway;
  int interfaceIndex = 0;
  bool local = false;
};

NextHop askForRoute(Ipv4 peer, Ipv4 source) {
  struct AddressAttribute {
    rtattr header;
    uint32_t value;
  };
  struct {
    nlmsghdr header;
    rtmsg route;
    AddressAttribute to, from;
  } request{};
  request.header = {sizeof request, RTM_GETROUTE, NLM_F_REQUEST, 1, 0};
  request.route.rtm_family = AF_INET;
  request.route.rtm_dst_len = request.route.rtm_src_len = 32;
  request.to = {{sizeof request.to, RTA_DST}, htonl(peer)};
  request.from = {{sizeof request.from, RTA_SRC}, htonl(source)};  // rails route by source

  const Descriptor netlink(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE),
                           "open a routing socket");
  alignas(nlmsghdr) char reply[4096];
  const auto* header = reinterpret_cast<const nlmsghdr*>(reply);
  // The kernel answers before send() returns, so there is nothing to wait for.
  if (send(netlink.get(), &request, sizeof request, 0) < 0 ||
      recv(netlink.get(), reply, sizeof reply, MSG_DONTWAIT) < ssize_t{sizeof *header} ||
      header->nlmsg_type != RTM_NEWROUTE) {
    throw Error("there is no route from ", show(source), " to ", show(peer));
  }
  NextHop hop;
  hop.local = static_cast<const rtmsg*>(NLMSG_DATA(header))->rtm_type == RTN_LOCAL;
  int left = RTM_PAYLOAD(header);
  for (auto* each = RTM_RTA(NLMSG_DATA(header)); RTA_OK(each, left); each = RTA_NEXT(each, left)) {
    const auto* value = static_cast<const uint8_t*>(RTA_DATA(each));
    if (each->rta_type == RTA_GATEWAY) hop.gateway = get32(value);
    if (each->rta_type == RTA_OIF) std::memcpy(&hop.interfaceIndex, value, sizeof(int));
  }
  return hop;
}

// Each IPv4 address of this machine, with its interface's name.
std::vector<std::pair<std::string, Ipv4>> heldAddresses() {
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) != 0) throw Error("cannot list interfaces: ", std::strerror(errno));
  std::vector<std::pair<std::string, Ipv4>> found;
  for (const ifaddrs* each = all; each; each = each->ifa_next) {
    const auto* held = reinterpret_cast<const sockaddr_in*>(each->ifa_addr);
    if (held && held->sin_family == AF_INET) {
      found.emplace_back(each->ifa_name, ntohl(held->sin_addr.s_addr));
    }
  }
  freeifaddrs(all);
  return found;
}

// A bond has no channels, but 16 queues, and its packets keep the numbers of its members' queues.
int queuesInSysfs(const Interface& interface) {
  const auto directory = std::filesystem::path("/sys/class/net") / interface.name;
  int index = 0, queues = 1;
  std::ifstream(directory / "ifindex") >> index;
  if (index != interface.index) return queues;  // /sys is another network namespace's
  std::error_code absent;
  while (std::filesystem::exists(directory / text("queues/rx-", queues), absent)) ++queues;
  return queues;
}

}  // namespace

Descriptor udpSocket() {
  return {socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "open a UDP socket"};
}

uint16_t bindFreePort(const Descriptor& socket, Ipv4 address) {
  for (uint16_t port = kDpdkPort + 1; port <= kLastPort; ++port) {
    if (tryBind(socket, {address, port})) return port;
  }
  throw Error("cannot bind any UDP port from ", kDpdkPort + 1, " to ", kLastPort, " on ",
              show(address), ": ", std::strerror(errno));
}

void markPackets(const Descriptor& socket, uint8_t tos) {
  for (const auto& [option, value] :
       {std::pair<int, int>{IP_TOS, tos}, {IP_MTU_DISCOVER, IP_PMTUDISC_DO}}) {
    if (setsockopt(socket.get(), IPPROTO_IP, option, &value, sizeof value) != 0) {
      throw Error("cannot set up the UDP socket: ", std::strerror(errno));
    }
  }
}

sockaddr_in socketAddress(const Endpoint& endpoint) {
  return {AF_INET, htons(endpoint.port), {htonl(endpoint.ip)}, {}};
}

bool tryBind(const Descriptor& socket, const Endpoint& endpoint) {
  const sockaddr_in address = socketAddress(endpoint);
  return bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

Interface Interface::named(const std::string& name) {
  const Descriptor control = udpSocket();
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  const auto ask = [&](unsigned long what) { return ioctl(control.get(), what, &request) == 0; };
  const auto askEthtool = [&](auto& query, uint32_t command) {
    query.cmd = command;
    request.ifr_data = reinterpret_cast<char*>(&query);
    return ask(SIOCETHTOOL);
  };
  if (name.size() >= IFNAMSIZ || !ask(SIOCGIFINDEX)) {
    throw Error("this machine has no network interface named '", name, "'");
  }
  Interface result;
  result.name = name;
  result.index = request.ifr_ifindex;
  if (ask(SIOCGIFFLAGS)) result.promiscuous = request.ifr_flags & IFF_PROMISC;
  if (ask(SIOCGIFMTU)) result.mtu = request.ifr_mtu;
  if (ask(SIOCGIFHWADDR)) std::memcpy(result.mac.data(), request.ifr_hwaddr.sa_data, 6);
  if (ethtool_drvinfo info{}; askEthtool(info, ETHTOOL_GDRVINFO)) {
    result.driver = info.driver;
    result.busAddress = info.bus_info;
  }
  if (ethtool_channels channels{}; askEthtool(channels, ETHTOOL_GCHANNELS)) {
    result.receiveQueues = std::max(1u, channels.combined_count + channels.rx_count);
  } else {
    result.receiveQueues = queuesInSysfs(result);
  }
  if (result.driver.rfind("802.1Q", 0) == 0) {
    vlan_ioctl_args vlan{};
    name.copy(vlan.device1, IFNAMSIZ - 1);
    vlan.cmd = GET_VLAN_VID_CMD;
    if (ioctl(control.get(), SIOCGIFVLAN, &vlan) == 0) result.vlan = vlan.u.VID;
    vlan.cmd = GET_VLAN_REALDEV_NAME_CMD;
    if (ioctl(control.get(), SIOCGIFVLAN, &vlan) == 0) result.vlanParent = vlan.u.device2;
  }
  return result;
}

Interface Interface::holding(Ipv4 address) {
  std::string name = address >> 24 == IN_LOOPBACKNET ? "lo" : "";
  for (const auto& [holder, held] : heldAddresses()) {
    if (held == address) name = holder;
  }
  if (name.empty()) throw Error("no interface of this machine has the address ", show(address));
  return named(name.substr(0, name.find(':')));
}

std::optional<Ipv4> addressOf(const std::string& interface) {
  for (const auto& [holder, held] : heldAddresses()) {
    if (holder == interface) return held;
  }
  return {};
}

std::optional<int> interfaceTowards(Ipv4 peer, Ipv4 source) {
  const NextHop hop = askForRoute(peer, source);
  return hop.local ? std::nullopt : std::optional(hop.interfaceIndex);
}

std::optional<Mac> routerTowards(Ipv4 peer, Ipv4 source) {
  const NextHop hop = askForRoute(peer, source);
  if (!hop.gateway) return {};
  const Descriptor control = udpSocket();
  const sockaddr_in gateway = socketAddress({*hop.gateway, kDiscardPort});
  arpreq request{};
  std::memcpy(&request.arp_pa, &gateway, sizeof gateway);
  if_indextoname(hop.interfaceIndex, request.arp_dev);
  for (int attempt = 0; attempt < 30; ++attempt) {
    if (ioctl(control.get(), SIOCGARP, &request) == 0 && request.arp_flags & ATF_COM) {
      Mac mac;
      std::memcpy(mac.data(), request.arp_ha.sa_data, mac.size());
      return mac;
    }
    // An empty datagram makes the kernel look the router up.
    sendto(control.get(), "", 0, 0, reinterpret_cast<const sockaddr*>(&gateway), sizeof gateway);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  throw Error("the router ", show(*hop.gateway), " on the way to ", show(peer),
              " does not answer ARP");
}

size_t pathMtu(Ipv4 peer, Ipv4 source) {
  const Descriptor probe = udpSocket();
  const sockaddr_in address = socketAddress({peer, kDiscardPort});
  const auto known = [&] {
    int mtu = 0;
    socklen_t size = sizeof mtu;
    if (connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        getsockopt(probe.get(), IPPROTO_IP, IP_MTU, &mtu, &size) != 0) {
      throw Error("cannot reach ", show(peer), " from ", show(source), ": ", std::strerror(errno));
    }
    return std::min<size_t>(mtu, kLargestMtu);
  };
  if (!tryBind(probe, {source, 0})) {
    throw Error("cannot send from ", show(source), ": ", std::strerror(errno));
  }
  size_t mtu = known();
  if (!askForRoute(peer, source).gateway) return mtu;
  // A router with a smaller MTU says so only when it meets a packet that is too large.
  for (size_t tried = 0; tried != mtu; mtu = known()) {
    const std::vector<uint8_t> filler((tried = mtu) - kIpAndUdpBytes);
    send(probe.get(), filler.data(), filler.size(), 0);
    pollfd answer{probe.get(), 0, 0};
    poll(&answer, 1, kRouterAnswerMs);
    recv(probe.get(), nullptr, 0, 0);  // clears the error
  }
  return mtu;
}

}  // namespace optireduce
