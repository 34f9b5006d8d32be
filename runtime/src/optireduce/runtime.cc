#include "optireduce/runtime.h"

#include <cstdio>
#include <iomanip>

#include "optireduce/dpdk/dpdk.h"
#include "optireduce/net/direct_routes.h"

namespace optireduce {

Runtime& Runtime::get() {
  // Never destroyed: other threads may still be using it while the process exits, and the
  // kernel takes back the sockets, the XDP link and the flow rule by itself.
  static Runtime* runtime = new Runtime;
  return *runtime;
}

bool Runtime::wouldJoinRelay(const Settings& settings, Ipv4 address) {
  const std::lock_guard lock(mutex_);
  if (!engines_.empty() || settings.datapath == DatapathChoice::Udp) return false;
  if (settings.datapath == DatapathChoice::Auto && !dpdkIsFaster(settings, address)) return false;
  return dpdkServesOneProcess(settings, address);
}

std::vector<Engine*> Runtime::engines(const Settings& settings, Situation situation) {
  const std::lock_guard lock(mutex_);
  if (engines_.empty()) start(settings, situation);
  const Ipv4 bound = engines_[0].attachment().endpoint.ip;
  if (bound != situation.address) {
    throw Error("this process already runs on ", show(bound), ", not on ", show(situation.address));
  }
  if (!situation.dpdkObstacle.empty() && engines_[0].status().datapath == "dpdk") {
    throw Error(situation.dpdkObstacle);
  }
  std::vector<Engine*> all;
  for (Engine& engine : engines_) all.push_back(&engine);
  return all;
}

void Runtime::start(const Settings& settings, Situation& situation) {
  rail_ = Interface::holding(situation.address).name;
  // Before any thread is pinned, which the relay would inherit.
  if (situation.relayToStart)
    startRelay(Ticket::collect(*situation.relayToStart), situation.address);
  Cores cores = chooseCores(settings, situation.company, "/sys/class/net/" + rail_, allowedCpus());
  // Ranks of one host would all take the same one.
  const auto core = situation.company.onHost == 1 ? settings.core : std::nullopt;
  Datapaths datapaths;
  engines_.emplace_back(
      [&] { return std::move((datapaths = open(settings, situation, cores.threads))[0]); }, core,
      cores.nearPort);
  std::vector<int>& others = cores.nearPort;
  others.erase(std::remove(others.begin(), others.end(), core), others.end());
  for (size_t place = 1; place < datapaths.size(); ++place) {
    engines_.emplace_back([&] { return std::move(datapaths[place]); }, std::nullopt, others);
  }
}

Datapaths Runtime::open(const Settings& settings, Situation& situation, int threads) {
  const Ipv4 address = situation.address;
  const bool isAuto = settings.datapath == DatapathChoice::Auto;
  Datapaths datapaths;
  if (settings.datapath != DatapathChoice::Udp) {
    try {
      if (!situation.dpdkObstacle.empty()) throw Error(situation.dpdkObstacle);
      if (isAuto && !dpdkIsFaster(settings, address)) {
        throw Error("on ", rail_, " DPDK would go through AF_XDP, where sockets are faster");
      }
      if (situation.ticket) {
        datapaths.push_back(
            joinRelay(std::move(*situation.ticket), DirectRoutes(settings, address)));
      } else if (isAuto && !situation.company.hasOtherHosts) {
        throw Error("all ranks are on one host");
      } else {
        datapaths = openDpdk(settings, address, threads, situation.company);
      }
      if (settings.datapath != DatapathChoice::Dpdk)
        std::fprintf(stderr, "optireduce: using DPDK on %s\n", rail_.c_str());
      return datapaths;
    } catch (const Error& error) {
      // Peers would send to the second NIC, where the kernel is not listening.
      if (settings.datapath == DatapathChoice::Dpdk || !settings.device.empty()) throw;
      fallbackReason_ = error.what();
      std::fprintf(stderr, "optireduce: using kernel sockets, not DPDK: %s\n", error.what());
    }
  }
  while (threads-- > 0) datapaths.push_back(openUdp(settings, address));
  return datapaths;
}

std::string Runtime::statistics() {
  const std::lock_guard lock(mutex_);
  EngineStatus status = engines_.empty() ? EngineStatus{} : engines_[0].status();
  for (size_t place = 1; place < engines_.size(); ++place) {
    const EngineStatus further = engines_[place].status();
    status.counters.addTraffic(further.counters);
    status.port.add(further.port);
  }
  const Counters& counters = status.counters;
  const auto stringOrNull = [](const std::string& value) {
    return value.empty() ? "null" : jsonString(value);
  };
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out << "{\"datapath\": " << stringOrNull(status.datapath);
  const auto add = [&](const std::string& name, const auto& value) {
    out << ", \"" << name << "\": " << value;
  };
  const auto addByStage = [&](const std::string& name, uint64_t StageCounters::* field) {
    add(name, counters.stage[0].*field + counters.stage[1].*field);
    add(name + "_by_stage",
        text('[', counters.stage[0].*field, ", ", counters.stage[1].*field, ']'));
  };
  add("steering", stringOrNull(status.steering));
  add("fallback_reason", stringOrNull(fallbackReason_));
  add("rail", stringOrNull(rail_));
  add("operations", counters.operations);
  add("operations_inexact", counters.operationsInexact);
  add("operations_skipped", counters.operationsSkipped);
  add("operations_diverged", counters.operationsDiverged);
  add("operations_encoded", counters.operationsEncoded);
  add("operations_partial", counters.operationsPartial);
  add("buckets_late", counters.bucketsLate);
  add("buckets_left_over", counters.bucketsLate - counters.bucketsMadeUp);
  add("largest_lag", counters.largestLag);
  add("ring_operations", ringOperations.load());
  add("bcube_operations", bcubeOperations.load());
  add("transpose_operations", transposeOperations.load());
  addByStage("bytes_expected", &StageCounters::bytesExpected);
  addByStage("bytes_lost", &StageCounters::bytesLost);
  addByStage("bytes_out_of_sync", &StageCounters::bytesOutOfSync);
  add("early_timeouts", counters.earlyTimeouts);
  add("hard_timeouts", counters.hardTimeouts);
  add("rate_cuts", counters.rateCuts);
  add("seconds_waited", counters.secondsWaited);
  add("bound_ms", counters.boundMs);
  add("incast", counters.incast);
  add("groups", counters.groups);
  add("threads", counters.threads);
  add("scratch_bytes", counters.scratchBytes);
  add("packets_sent", counters.packetsSent);
  add("packets_through_memory", counters.packetsThroughMemory);
  add("packets_sharing_a_copy", counters.packetsSharingACopy + status.port.framesSharingACopy);
  add("packets_received", counters.packetsReceived);
  add("packets_repaired", counters.packetsRepaired);
  add("packets_rejected", counters.packetsRejected);
  add("frames_rejected", status.port.framesRejected);
  add("packets_leaked_to_kernel", status.port.leakedToKernel);
  add("frames_by_queue", "[");
  for (size_t queue = 0; queue < status.port.framesByQueue.size(); ++queue) {
    out << (queue ? ", " : "") << status.port.framesByQueue[queue];
  }
  return out.str() + "]}";
}

std::string jsonString(const std::string& value) {
  std::ostringstream out;
  for (unsigned char letter : value) {
    if (letter < 0x20 || letter == '"' || letter == '\\') {
      out << "\\u" << std::hex << std::setw(4) << std::setfill('0') << int{letter};
    } else {
      out << letter;
    }
  }
  return '"' + out.str() + '"';
}

}  // namespace optireduce
