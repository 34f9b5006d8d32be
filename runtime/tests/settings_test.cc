#include "optireduce/settings.h"

#include "check.h"

namespace {

Settings with(const std::string& name, const std::string& value) {
  return Settings::read([&](const char* asked) { return asked == name ? value.c_str() : nullptr; });
}

}  // namespace

TEST(settings_mean_what_they_say) {
  for (auto word : {"Optireduce", "OptiReduce", "OPTIREDUCE", " optireduce\r"}) {
    CHECK(with("GLOO_ALGO", word).algorithm == Algorithm::Optireduce);
  }
  CHECK(with("GLOO_ALGO", "").algorithm == Algorithm::Ring);
  for (auto no : {"false", "False", "0", "off", "no", ""}) {
    CHECK(!with("GLOO_DPDK_SEND_TIMER", no).senderStopsAtDeadline);
  }
  CHECK(with("GLOO_DPDK_SEND_TIMER", "TRUE").senderStopsAtDeadline);
  CHECK(with("GLOO_DPDK_TIMEOUT", "70000").timeout == 70s);
  CHECK(!with("GLOO_DPDK_TIMEOUT", "").timeout);
  CHECK(with("GLOO_SOCKET_IFNAME", "eth1,eth2").interface == "eth1");
  CHECK(with("GLOO_DPDK_THREADS_OFFSET", "11").core == 11);
  CHECK(with("OPTIREDUCE_REPAIR", "").loss.repair && !with("OPTIREDUCE_REPAIR", "Off").loss.repair);
  for (auto word : {"2.5", "2.5%", "2.5 %"}) {
    CHECK(with("OPTIREDUCE_MAX_LOSS", word).loss.maxLossPercent == 2.5);
  }
  CHECK(with("OPTIREDUCE_APPROXIMATE", "").approximate == Approximate::Gradients);
  CHECK(with("OPTIREDUCE_APPROXIMATE", "All").approximate == Approximate::All);
  CHECK(with("OPTIREDUCE_APPROXIMATE", "none").approximate == Approximate::None);
  CHECK(with("OPTIREDUCE_LATE", "").late == Late::Wait);
  CHECK(with("OPTIREDUCE_LATE", "Carry").late == Late::Carry);
  CHECK(with("OPTIREDUCE_LATE", "carry").hadamard == HadamardChoice::Off);
  CHECK(with("OPTIREDUCE_MAX_LAG", "").maxLag == 4 && with("OPTIREDUCE_MAX_LAG", "2").maxLag == 2);
  CHECK(with("OPTIREDUCE_ON_LOSS", "STOP").loss.stopAtOnce);
  CHECK(with("OPTIREDUCE_HADAMARD", "1").hadamard == HadamardChoice::On);
  CHECK(with("OPTIREDUCE_RAILS", "eth1, eth2,").rails ==
        std::vector<std::string>({"eth1", "eth2"}));
  const Tuning tuning = with("OPTIREDUCE_TUNING", "ack_every=8, rate_backoff = 0.25").tuning;
  CHECK(tuning.ackEvery == 8 && tuning.rateBackoff == 0.25 && tuning.rttLowUs == 25);
}

TEST(a_mistyped_setting_is_named) {
  const std::pair<std::string, std::string> mistakes[] = {
      {"GLOO_ALGO", "Optireduc"},         {"GLOO_DPDK_TIMEOUT", "0"},
      {"GLOO_DPDK_TIMEOUT", "350ms"},     {"GLOO_DPDK_TIMEOUT", "99999999999999999999"},
      {"OPTIREDUCE_THREADS", "0"},        {"OPTIREDUCE_THREADS", "17"},
      {"GLOO_DPDK_SEND_TIMER", "maybe"},  {"GLOO_DPDK_THREADS_OFFSET", "-1"},
      {"OPTIREDUCE_DATAPATH", "rdma"},    {"OPTIREDUCE_DSCP", "64"},
      {"OPTIREDUCE_XDP_MODE", "fast"},    {"OPTIREDUCE_MIN_BYTES", "64K"},
      {"OPTIREDUCE_REPAIR", "auto"},      {"OPTIREDUCE_MAX_LOSS", "101"},
      {"OPTIREDUCE_MAX_LOSS", "2,5"},     {"OPTIREDUCE_MAX_LOSS", "%"},
      {"OPTIREDUCE_MAX_LOSS", "nan"},     {"OPTIREDUCE_ON_LOSS", "halt"},
      {"OPTIREDUCE_MAX_SKIPS", "0"},      {"OPTIREDUCE_GROUPS", "0"},
      {"OPTIREDUCE_HADAMARD", "always"},  {"OPTIREDUCE_TUNING", "ack_evry=8"},
      {"OPTIREDUCE_TUNING", "ack_every"}, {"OPTIREDUCE_TUNING", "ack_every=0"},
      {"OPTIREDUCE_APPROXIMATE", "some"}, {"OPTIREDUCE_LATE", "skip"},
      {"OPTIREDUCE_MAX_LAG", "0"}};
  for (const auto& mistake : mistakes) {
    const std::string error = errorOf([&] { with(mistake.first, mistake.second); });
    CHECK(mentions(error, text(mistake.first, " is '", mistake.second, "'")));
  }
}
