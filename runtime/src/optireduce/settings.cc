#include "optireduce/settings.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <locale>

namespace optireduce {

namespace {

std::vector<std::string> items(const std::string& list) {
  std::vector<std::string> all;
  std::istringstream in(list);
  for (std::string item; std::getline(in, item, ',');) {
    if (!trimmed(item).empty()) all.push_back(trimmed(item));
  }
  return all;
}

std::optional<double> decimal(const std::string& value, double least, double most) {
  std::istringstream in(value);
  in.imbue(std::locale::classic());
  double parsed = 0;
  if (!(in >> parsed) || !in.eof() || parsed < least || parsed > most) return {};
  return parsed;
}

struct Knob {
  const char* name;
  double Tuning::* field;
  double least, most;
};

constexpr Knob kKnobs[] = {
    {"warm_up_operations", &Tuning::warmUpOperations, 1, 1e6},
    {"deadline_margin", &Tuning::deadlineMargin, 1, 1000},
    {"deadline_floor_ms", &Tuning::deadlineFloorMs, 0, 1e6},
    {"early_weight", &Tuning::earlyWeight, 0.01, 1},
    {"early_start_percent", &Tuning::earlyStartPercent, 1, 100},
    {"early_cap_percent", &Tuning::earlyCapPercent, 1, 100},
    {"early_raise_loss_percent", &Tuning::earlyRaiseLossPercent, 0, 100},
    {"early_lower_loss_percent", &Tuning::earlyLowerLossPercent, 0, 100},
    {"incast_loss_percent", &Tuning::incastLossPercent, 0, 100},
    {"in_flight_kib", &Tuning::inFlightKib, 1, 1e6},
    {"ack_every", &Tuning::ackEvery, 1, 256},
    {"rtt_low_us", &Tuning::rttLowUs, 1, 1e6},
    {"rtt_high_us", &Tuning::rttHighUs, 1, 1e6},
    {"rate_step_mbit", &Tuning::rateStepMbit, 1, 1e6},
    {"rate_backoff", &Tuning::rateBackoff, 0, 0.99},
    {"hadamard_loss_percent", &Tuning::hadamardLossPercent, 0, 100},
    {"quorum_percent", &Tuning::quorumPercent, 1, 100},
    {"late_wait_percent", &Tuning::lateWaitPercent, 0, 1000},
};

Tuning readTuning(const std::string& list) {
  Tuning tuning;
  for (const std::string& item : items(list)) {
    const size_t equals = std::min(item.find('='), item.size());
    const std::string name = trimmed(item.substr(0, equals));
    const auto knob = std::find_if(std::begin(kKnobs), std::end(kKnobs),
                                   [&](const Knob& each) { return name == each.name; });
    if (knob == std::end(kKnobs)) {
      std::string names;
      for (const Knob& each : kKnobs) names += text(names.empty() ? "" : ", ", each.name);
      throw Error("OPTIREDUCE_TUNING is '", list, "'; '", name, "' is none of ", names);
    }
    const auto value =
        decimal(item.substr(std::min(equals + 1, item.size())), knob->least, knob->most);
    if (!value) {
      throw Error("OPTIREDUCE_TUNING is '", list, "'; ", name, " must be a number from ",
                  knob->least, " to ", knob->most);
    }
    tuning.*knob->field = *value;
  }
  return tuning;
}

class Variables {
 public:
  explicit Variables(const Settings::Lookup& lookup) : lookup_(lookup) {}

  std::optional<std::string> word(const char* name) const {
    const char* raw = lookup_(name);
    const std::string value = trimmed(raw ? raw : "");
    if (value.empty()) return {};
    return value;
  }

  std::optional<int64_t> number(const char* name, int64_t least, int64_t most) const {
    const auto value = word(name);
    if (!value) return {};
    int64_t parsed = 0;
    const char* end = value->data() + value->size();
    const auto [stop, error] = std::from_chars(value->data(), end, parsed);
    if (error != std::errc() || stop != end || parsed < least || parsed > most) {
      throw Error(name, " is '", *value, "'; it must be a whole number from ", least, " to ", most);
    }
    return parsed;
  }

  std::optional<double> percentage(const char* name) const {
    const auto value = word(name);
    if (!value) return {};
    const auto parsed =
        decimal(trimmed(value->substr(0, value->size() - (value->back() == '%'))), 0, 100);
    if (!parsed) throw Error(name, " is '", *value, "'; it must be a percentage from 0 to 100");
    return parsed;
  }

  template <typename T>
  T choice(const char* name, T fallback, const std::vector<std::pair<std::string, T>>& all) const {
    const auto value = word(name);
    if (!value) return fallback;
    std::string lower = *value;
    std::transform(lower.begin(), lower.end(), lower.begin(),
                   [](unsigned char letter) { return std::tolower(letter); });
    std::string accepted;
    for (const auto& [known, meaning] : all) {
      if (known == lower) return meaning;
      accepted += (accepted.empty() ? "" : ", ") + known;
    }
    throw Error(name, " is '", *value, "'; it must be one of ", accepted, " (in any case)");
  }

  // `all` are the choices beside yes and no.
  template <typename T>
  T yesOrNo(const char* name, T fallback, T yes, T no,
            std::vector<std::pair<std::string, T>> all = {}) const {
    for (const char* known : {"true", "yes", "on", "1"}) all.emplace_back(known, yes);
    for (const char* known : {"false", "no", "off", "0"}) all.emplace_back(known, no);
    return choice(name, fallback, all);
  }
  bool flag(const char* name, bool fallback) const { return yesOrNo(name, fallback, true, false); }

 private:
  const Settings::Lookup& lookup_;
};

constexpr int64_t kOneDayInMilliseconds = 86'400'000;

}  // namespace

Settings Settings::read(const Lookup& lookup) {
  const Variables variables(lookup);
  Settings settings;
  settings.algorithm = variables.choice<Algorithm>("GLOO_ALGO", settings.algorithm,
                                                   {{"optireduce", Algorithm::Optireduce},
                                                    {"transpose", Algorithm::Transpose},
                                                    {"bcube", Algorithm::Bcube},
                                                    {"ring", Algorithm::Ring}});
  settings.datapath = variables.choice<DatapathChoice>("OPTIREDUCE_DATAPATH", settings.datapath,
                                                       {{"auto", DatapathChoice::Auto},
                                                        {"prefer-dpdk", DatapathChoice::PreferDpdk},
                                                        {"dpdk", DatapathChoice::Dpdk},
                                                        {"udp", DatapathChoice::Udp}});
  // PyTorch takes a list here; the transport uses its first entry.
  const std::string interfaces = variables.word("GLOO_SOCKET_IFNAME").value_or("");
  settings.interface = trimmed(interfaces.substr(0, interfaces.find(',')));
  settings.device = variables.word("OPTIREDUCE_DEVICE").value_or("");
  settings.addressMapPath = variables.word("GLOO_DPDK_CONFIG").value_or(settings.addressMapPath);
  if (const auto limit = variables.number("GLOO_DPDK_TIMEOUT", 1, kOneDayInMilliseconds)) {
    settings.timeout = std::chrono::milliseconds(*limit);
  }
  settings.core = variables.number("GLOO_DPDK_THREADS_OFFSET", 0, CPU_SETSIZE - 1);
  settings.senderStopsAtDeadline = variables.flag("GLOO_DPDK_SEND_TIMER", false);
  settings.sharedMemory = variables.flag("OPTIREDUCE_SHARED_MEMORY", settings.sharedMemory);
  settings.nativeXdp =
      variables.choice<bool>("OPTIREDUCE_XDP_MODE", false, {{"generic", false}, {"native", true}});
  settings.minBytes =
      variables.number("OPTIREDUCE_MIN_BYTES", 1, INT64_MAX).value_or(settings.minBytes);
  settings.approximate =
      variables.choice<Approximate>("OPTIREDUCE_APPROXIMATE", settings.approximate,
                                    {{"gradients", Approximate::Gradients},
                                     {"all", Approximate::All},
                                     {"none", Approximate::None}});
  settings.dscp = variables.number("OPTIREDUCE_DSCP", 0, 63).value_or(settings.dscp);

  LossPolicy& loss = settings.loss;
  loss.repair = variables.flag("OPTIREDUCE_REPAIR", loss.repair);
  loss.maxLossPercent = variables.percentage("OPTIREDUCE_MAX_LOSS").value_or(loss.maxLossPercent);
  loss.stopAtOnce =
      variables.choice<bool>("OPTIREDUCE_ON_LOSS", false, {{"skip", false}, {"stop", true}});
  loss.maxSkips = variables.number("OPTIREDUCE_MAX_SKIPS", 1, 1'000'000).value_or(loss.maxSkips);
  settings.tuning = readTuning(variables.word("OPTIREDUCE_TUNING").value_or(""));
  settings.groups = variables.number("OPTIREDUCE_GROUPS", 1, UINT16_MAX).value_or(0);
  settings.hadamard =
      variables.yesOrNo("OPTIREDUCE_HADAMARD", HadamardChoice::Auto, HadamardChoice::On,
                        HadamardChoice::Off, {{"auto", HadamardChoice::Auto}});

  settings.late = variables.choice<Late>("OPTIREDUCE_LATE", settings.late,
                                         {{"wait", Late::Wait}, {"carry", Late::Carry}});
  settings.maxLag = variables.number("OPTIREDUCE_MAX_LAG", 1, 64).value_or(settings.maxLag);
  // The caller's thread applies the transform, and a stand-in has no caller.
  if (settings.late == Late::Carry &&
      std::exchange(settings.hadamard, HadamardChoice::Off) == HadamardChoice::On) {
    throw Error("OPTIREDUCE_LATE=carry does not work with OPTIREDUCE_HADAMARD=on; unset one");
  }

  settings.threads = variables.number("OPTIREDUCE_THREADS", 1, kMostThreads).value_or(0);
  if (settings.threads > 1 && !settings.canStripe()) {
    throw Error(
        "OPTIREDUCE_THREADS is '", settings.threads,
        "', but with OPTIREDUCE_LATE=carry or OPTIREDUCE_REPAIR=off a rank has one; unset it");
  }

  settings.rails = items(variables.word("OPTIREDUCE_RAILS").value_or(""));
  if (!settings.rails.empty()) {
    const char* place = variables.word("LOCAL_RANK") ? "LOCAL_RANK" : "SLURM_LOCALID";
    settings.localRank = variables.number(place, 0, UINT16_MAX).value_or(0);
    if (const char* gpus = lookup("CUDA_VISIBLE_DEVICES")) settings.visibleGpus = items(gpus);
  }
  return settings;
}

const Settings& Settings::current() {
  static const Settings settings = read([](const char* name) { return std::getenv(name); });
  return settings;
}

}  // namespace optireduce
