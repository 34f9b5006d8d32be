#include "optireduce/gloo/agreement.h"

#include <algorithm>
#include <cstdio>
#include <random>
#include <set>

#include "gloo/allgather.h"
#include "gloo/transport/address.h"
#include "optireduce/gloo/slots.h"
#include "optireduce/net/kernel.h"
#include "optireduce/net/rails.h"
#include "optireduce/runtime.h"

namespace optireduce {

namespace {

using Context = std::shared_ptr<gloo::Context>;

constexpr size_t kMostFailuresQuoted = 3;

template <typename Step>
auto gatherFrom(const Context& context, Step step) {
  struct Outcome {
    decltype(step()) value;
    char failure[400];
  };
  Outcome mine{};
  try {
    mine.value = step();
  } catch (const std::exception& error) {
    std::strncpy(mine.failure, error.what(), sizeof mine.failure - 1);
  }
  std::vector<Outcome> all(context->size);
  gloo::AllgatherOptions options(context);
  options.setInput(&mine, 1);
  options.setOutput(all.data(), all.size());
  options.setTag(kSetUpTag);
  gloo::allgather(options);

  std::vector<decltype(step())> values;
  std::string failures;
  size_t failed = 0;
  for (const Outcome& outcome : all) {
    if (outcome.failure[0] && failed++ < kMostFailuresQuoted) {
      failures += text("\n  rank ", values.size(), ": ", outcome.failure);
    }
    values.push_back(outcome.value);
  }
  if (failed) throw Error("set-up failed on ", failed, " of ", all.size(), " ranks:", failures);
  return values;
}

// Settings on which the ranks' decisions rest, and which must therefore be equal.
constexpr const char* kSharedNames[] = {
    "OPTIREDUCE_MIN_BYTES", "OPTIREDUCE_REPAIR",    "OPTIREDUCE_MAX_LOSS",
    "OPTIREDUCE_ON_LOSS",   "OPTIREDUCE_MAX_SKIPS", "OPTIREDUCE_GROUPS",
    "OPTIREDUCE_LATE",      "OPTIREDUCE_HADAMARD",  "OPTIREDUCE_APPROXIMATE"};

struct Introduction {
  uint32_t wireVersion;
  Ipv4 host;  // Gloo's address
  Ipv4 address;
  Ipv4 rails[kMostRails];
  uint32_t job;
  bool sharesMemory;
  bool hasSecondNic;
  char shared[std::size(kSharedNames)][24];
};

Ipv4 glooAddress(gloo::Context& context) {
  const std::string shown = context.getPair(context.rank)->address().str();  // "[address]:port"
  const auto address = parseIpv4(shown.substr(1, shown.find(']') - 1));
  if (!address) throw Error("Gloo is on ", shown, "; set GLOO_SOCKET_IFNAME to a port with IPv4");
  return *address;
}

Introduction introduce(Ipv4 host, const Rails& rails, const Settings& settings) {
  Introduction own{kWireVersion,
                   host,
                   rails.own(),
                   {},
                   std::random_device()(),
                   settings.sharedMemory,
                   !settings.device.empty(),
                   {}};
  std::copy(rails.addresses().begin(), rails.addresses().end(), own.rails);
  const char* hadamard[] = {"auto", "on", "off"};
  const std::string values[std::size(kSharedNames)] = {
      text(settings.minBytes),
      settings.loss.repair ? "on" : "off",
      text(settings.loss.maxLossPercent),
      settings.loss.stopAtOnce ? "stop" : "skip",
      text(settings.loss.maxSkips),
      settings.groups ? text(settings.groups) : "unset",
      settings.late == Late::Carry ? "carry" : "wait",
      hadamard[static_cast<int>(settings.hadamard)],
      nameOf(settings.approximate)};
  for (size_t i = 0; i < std::size(values); ++i) {
    values[i].copy(own.shared[i], sizeof own.shared[i] - 1);
  }
  return own;
}

void compare(const std::vector<Introduction>& all, int rank) {
  for (size_t peer = 0; peer < all.size(); ++peer) {
    if (all[peer].wireVersion != all[rank].wireVersion) {
      throw Error("rank ", peer, " runs another version of the runtime; run `make deploy`");
    }
    for (size_t i = 0; i < std::size(kSharedNames); ++i) {
      if (std::strcmp(all[peer].shared[i], all[rank].shared[i]) == 0) continue;
      throw Error(kSharedNames[i], " is ", all[rank].shared[i], " here but ", all[peer].shared[i],
                  " on rank ", peer);
    }
  }
}

// Links this rank to the others on its host. If that fails anywhere, all use the network instead.
std::shared_ptr<Neighbours> meetNeighbours(const Context& context,
                                           const std::vector<Introduction>& all) {
  const int rank = context->rank;
  std::set<Ipv4> hosts;
  for (const Introduction& each : all) hosts.insert(each.host);
  const auto declines = [](const Introduction& each) { return !each.sharesMemory; };
  if (hosts.size() == all.size() || std::any_of(all.begin(), all.end(), declines)) return nullptr;
  try {
    std::shared_ptr<Neighbours> neighbours;
    const auto invitations = gatherFrom(context, [&] {
      neighbours = std::make_shared<Neighbours>(rank);
      return neighbours->invitation();
    });
    std::map<int, Neighbours::Invitation> here;
    for (int peer = 0; peer < context->size; ++peer) {
      if (peer != rank && all[peer].host == all[rank].host) here.emplace(peer, invitations[peer]);
    }
    together(context, [&] { neighbours->offerTo(here); });
    together(context, [&] { neighbours->acceptOffers(); });
    return neighbours;
  } catch (const Error& error) {
    if (rank == 0) std::fprintf(stderr, "optireduce: not using shared memory: %s\n", error.what());
    return nullptr;
  }
}

Runtime::Situation survey(const std::vector<Introduction>& all, int rank,
                          const Neighbours* neighbours) {
  Runtime::Situation situation{all[rank].address, {1, 1, false}};
  for (int peer = 0; peer < static_cast<int>(all.size()); ++peer) {
    if (peer == rank) continue;
    if (interfaceTowards(all[peer].address, situation.address)) {
      situation.company.hasOtherHosts = true;
      continue;
    }
    ++situation.company.onHost;
    situation.company.onPort += all[peer].address == situation.address;
    if (neighbours && neighbours->has(peer)) continue;
    situation.dpdkObstacle =
        text("ranks ", rank, " and ", peer, " share a host but no memory, and only the",
             " kernel delivers within a host");
  }
  return situation;
}

// The ranks that need a relay for their port leave their tickets with the first of them.
void arrangeRelay(const Context& context, const std::vector<Introduction>& all,
                  const Settings& settings, Runtime::Situation& own) {
  std::set<Ipv4> ports;
  for (const Introduction& each : all) ports.insert(each.address);
  if (ports.size() == all.size()) return;
  const auto invitations = gatherFrom(context, [&]() -> std::optional<Mailbox::Invitation> {
    if (own.company.onPort == 1 || !own.dpdkObstacle.empty() ||
        !Runtime::get().wouldJoinRelay(settings, own.address))
      return {};
    return own.relayToStart.emplace().invitation();
  });
  together(context, [&] {
    if (!own.relayToStart) return;
    int first = 0;
    while (!invitations[first] || all[first].address != own.address) ++first;
    own.ticket.emplace(Ticket::post(*invitations[first], context->rank));
    if (first != context->rank) own.relayToStart.reset();
  });
}

struct Attachments {
  size_t count;
  Attachment each[kMostThreads];
};

// Ranks that lie side by side on each host make a group, so that less crosses the network.
int chooseGroups(const std::vector<Introduction>& all, int rank, int asked) {
  const int ranks = all.size();
  if (asked > 0 && ranks % asked != 0) {
    if (rank > 0) return 1;
    std::fprintf(stderr, "optireduce: OPTIREDUCE_GROUPS=%d does not divide %d ranks; using 1\n",
                 asked, ranks);
    return 1;
  }
  if (asked > 0) return asked;
  int width = 1;
  while (width < ranks && all[width].host == all[0].host) ++width;
  for (int each = 0; each < ranks; ++each) {
    if (all[each].host != all[each - each % width].host) return 1;
  }
  return width > 1 && ranks % width == 0 ? ranks / width : 1;
}

}  // namespace

void together(const Context& context, const std::function<void()>& step) {
  gatherFrom(context, [&] {
    step();
    return 0;
  });
}

Agreement agree(const Context& context, Settings settings) {
  const int rank = context->rank, ranks = context->size;
  if (ranks > kMaxRanks) throw Error("a group may have ", kMaxRanks, " ranks at most");
  Agreement agreement;

  std::optional<Rails> rails;
  const auto introductions = gatherFrom(context, [&] {
    const Ipv4 host = glooAddress(*context);
    return introduce(host, rails.emplace(settings, host), settings);
  });
  together(context, [&] { compare(introductions, rank); });
  // A socket's packets would go to the peer's first NIC.
  agreement.hasSecondNic = std::any_of(introductions.begin(), introductions.end(),
                                       [](auto& each) { return each.hasSecondNic; });
  if (agreement.hasSecondNic && settings.datapath == DatapathChoice::Auto)
    settings.datapath = DatapathChoice::PreferDpdk;
  const auto neighbours = meetNeighbours(context, introductions);
  std::optional<Runtime::Situation> situation;
  together(context, [&] { situation.emplace(survey(introductions, rank, neighbours.get())); });
  arrangeRelay(context, introductions, settings, *situation);
  std::vector<Engine*> engines;
  const auto attachments = gatherFrom(context, [&] {
    engines = Runtime::get().engines(settings, std::move(*situation));
    Attachments own{};
    for (Engine* engine : engines) own.each[own.count++] = engine->attachment();
    return own;
  });
  const Attachment& own = attachments[rank].each[0];
  std::vector<Route> routes(ranks);
  const auto datagramLimits = gatherFrom(context, [&] {
    size_t limit = SIZE_MAX;
    std::set<Ipv4> measured;
    for (int peer = 0; peer < ranks; ++peer) {
      if (peer == rank || (neighbours && neighbours->has(peer))) continue;
      limit = std::min<size_t>(limit, own.maxDatagram);
      const Introduction& other = introductions[peer];
      Route& route = routes[peer];
      route = engines[0]->routeTo(attachments[peer].each[0], text("rank ", peer));
      const Ipv4 source = rails->sourceTowards(other.address);
      if (source != rails->own()) route.source = source;
      route.peerRails.assign(other.rails, std::find(other.rails, std::end(other.rails), 0));
      if (!measured.insert(other.address).second) continue;
      limit = std::min(limit, pathMtu(other.address, source) - kIpAndUdpBytes);
    }
    if (limit < kHeaderBytes + kMostControlBytes) {
      throw Error("an MTU of ", limit + kIpAndUdpBytes, " is too small");
    }
    return limit;
  });

  const size_t datagram = *std::min_element(datagramLimits.begin(), datagramLimits.end());
  const size_t chunk =
      datagram == SIZE_MAX ? kChunkBytesWithinHost : (datagram - kHeaderBytes) / 8 * 8;
  SessionOptions& options = agreement.options;
  options.group = {introductions[0].job, rank, ranks, chunk,
                   chooseGroups(introductions, rank, settings.groups)};
  if (neighbours) options.localCredit = neighbours->credits(options.group);
  options.budget = settings.tuning.inFlightKib * 1024 / (kHeaderBytes + chunk);
  options.budget = std::min(options.budget, own.capacityFor(networkSenders(options)));
  options.timeout = settings.timeout;
  options.senderStopsAtDeadline = settings.senderStopsAtDeadline;
  options.maxLag = settings.maxLag;
  options.loss = settings.loss;
  options.tuning = settings.tuning;

  for (const Attachments& each : attachments) engines.resize(std::min(engines.size(), each.count));
  agreement.members.push_back({engines[0], routes, neighbours});
  for (size_t place = 1; place < engines.size(); ++place) {
    const auto further = neighbours ? meetNeighbours(context, introductions) : nullptr;
    if (neighbours && !further) break;
    for (int peer = 0; peer < ranks; ++peer)
      routes[peer].endpoint = attachments[peer].each[place].endpoint;
    agreement.members.push_back({engines[place], routes, further});
  }
  return agreement;
}

}  // namespace optireduce
