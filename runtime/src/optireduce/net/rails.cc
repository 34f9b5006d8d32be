#include "optireduce/net/rails.h"

#include <algorithm>
#include <fstream>

#include "optireduce/net/kernel.h"

namespace optireduce {

namespace {

namespace fs = std::filesystem;

std::string contentOf(const fs::path& file) {
  std::ifstream in(file);
  return {std::istreambuf_iterator<char>(in), {}};
}

// The driver's directories, one for each GPU, in PCI order. CUDA numbers like GPUs the same way.
std::vector<fs::path> allGpus(const fs::path& root) {
  std::error_code noDriver;
  std::vector<fs::path> gpus(fs::directory_iterator(root / "proc/driver/nvidia/gpus", noDriver),
                             {});
  std::sort(gpus.begin(), gpus.end());
  return gpus;
}

// By torchrun's convention, local rank n takes the nth GPU that it can see.
std::optional<size_t> ownGpu(const Settings& settings, const std::vector<fs::path>& gpus) {
  if (gpus.empty()) return {};
  if (!settings.visibleGpus) return settings.localRank % gpus.size();
  if (settings.visibleGpus->empty()) return {};
  const std::string& name =
      (*settings.visibleGpus)[settings.localRank % settings.visibleGpus->size()];
  for (size_t gpu = 0; gpu < gpus.size(); ++gpu) {
    const bool byUuid = name.rfind("GPU-", 0) == 0 &&
                        contentOf(gpus[gpu] / "information").find(name) != std::string::npos;
    if (byUuid || name == text(gpu)) return gpu;
  }
  return {};
}

// More is nearer: the bridges that two devices share, and then whether they share a NUMA node.
std::pair<int, bool> closeness(const fs::path& one, const fs::path& other) {
  const auto fork = std::mismatch(one.begin(), one.end(), other.begin(), other.end()).first;
  return {std::distance(one.begin(), fork),
          contentOf(one / "numa_node") == contentOf(other / "numa_node")};
}

}  // namespace

fs::path deviceOf(const fs::path& port) {
  std::error_code absent;
  if (fs::exists(port / "device", absent)) return fs::canonical(port / "device", absent);
  std::vector<fs::path> entries(fs::directory_iterator(port, absent), {});
  std::sort(entries.begin(), entries.end());
  for (const fs::path& entry : entries) {
    if (entry.filename().string().rfind("lower_", 0) == 0) return deviceOf(entry);
  }
  return {};
}

size_t nearestRail(const Settings& settings, const fs::path& root) {
  const auto gpus = allGpus(root);
  const auto gpu = ownGpu(settings, gpus);
  if (!gpu) return settings.localRank % settings.rails.size();
  std::error_code absent;
  const fs::path device =
      fs::canonical(root / "sys/bus/pci/devices" / gpus[*gpu].filename(), absent);
  std::vector<size_t> nearest;
  std::pair<int, bool> best{-1, false};
  for (size_t rail = 0; rail < settings.rails.size(); ++rail) {
    const auto score = closeness(device, deviceOf(root / "sys/class/net" / settings.rails[rail]));
    if (score > best) nearest.clear();
    best = std::max(best, score);
    if (score == best) nearest.push_back(rail);
  }
  return nearest[*gpu % nearest.size()];  // GPUs on one PCIe switch share out its NICs
}

Rails::Rails(const Settings& settings, Ipv4 glooAddress) {
  if (settings.rails.empty()) {
    addresses_ = {glooAddress};
    return;
  }
  if (settings.rails.size() > kMostRails) {
    throw Error("OPTIREDUCE_RAILS may name ", kMostRails, " ports at most");
  }
  for (const std::string& name : settings.rails) {
    const auto address = addressOf(name);
    if (!address) throw Error("OPTIREDUCE_RAILS has '", name, "', which is no port with IPv4 here");
    addresses_.push_back(*address);
    interfaces_.push_back(Interface::holding(*address).index);
  }
  own_ = nearestRail(settings);
}

Ipv4 Rails::sourceTowards(Ipv4 peer) const {
  if (addresses_.size() == 1) return own();
  const auto through = interfaceTowards(peer, own());
  if (through == interfaces_[own_]) return own();
  const auto rail = std::find(interfaces_.begin(), interfaces_.end(), through);
  return rail == interfaces_.end() ? own() : addresses_[rail - interfaces_.begin()];
}

}  // namespace optireduce
