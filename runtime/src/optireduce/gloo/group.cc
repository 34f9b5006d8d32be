#include "optireduce/gloo/group.h"

#include <algorithm>

#include "gloo/common/error.h"
#include "gloo/types.h"
#include "optireduce/gloo/agreement.h"
#include "optireduce/gloo/slots.h"
#include "optireduce/runtime.h"

namespace optireduce {

namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kPathTestLimit = 20s;
constexpr std::chrono::milliseconds kLingerForSlowPeer = 30s;
constexpr std::chrono::milliseconds kLingerForLastWords = 200ms;

struct Registry {
  std::mutex mutex;
  std::map<const gloo::Context*, Group> groups;

  static Registry& get() {
    static Registry* registry = new Registry;  // contexts may outlive static destructors
    return *registry;
  }
};

}  // namespace

std::string describeSum(size_t elements, ElementType type) {
  constexpr const char* kNames[] = {"float32", "float64", "float16", "bfloat16"};
  return text("a sum of ", elements, ' ', kNames[static_cast<int>(type)]);
}

Group& Group::of(const std::shared_ptr<gloo::Context>& context) {
  Registry& registry = Registry::get();
  std::unique_lock registryLock(registry.mutex);
  Group& group = registry.groups[context.get()];
  registryLock.unlock();

  const std::lock_guard lock(group.mutex_);
  if (!std::exchange(group.tried_, true)) {
    try {
      group.connect(context);
    } catch (...) {
      group.setUpFailure_ = std::current_exception();
    }
  }
  if (group.setUpFailure_) std::rethrow_exception(group.setUpFailure_);
  return group;
}

void Group::release(const gloo::Context& context) {
  Registry& registry = Registry::get();
  std::unique_lock lock(registry.mutex);
  const auto group = registry.groups.extract(&context);
  lock.unlock();  // it may linger as it is destroyed
}

Group::~Group() {
  if (!stripes_ || stripes_->engines()[0]->isInheritedCopy()) return;
  linger();
  for (Engine* engine : stripes_->engines()) engine->removeSession(shape_.job);
}

// A slow peer may still need a sum that only this rank has.
void Group::linger() {
  const auto began = std::chrono::steady_clock::now();
  for (;; std::this_thread::sleep_for(1ms)) {
    noticeDepartures();
    std::chrono::milliseconds limit{0};
    stripes_->withEach([&](Session& session) {
      if (!session.allDelivered()) limit = std::max(limit, kLingerForLastWords);
      if (session.serving()) limit = std::max(limit, longestLinger_);
    });
    if (std::chrono::steady_clock::now() - began >= limit) return;
  }
}

void Group::connect(const std::shared_ptr<gloo::Context>& context) {
  const Agreement agreement = agree(context, Settings::current());
  shape_ = agreement.options.group;
  encoding_.emplace(Settings::current(), shape_);
  together(context, [&] {
    std::vector<Engine*> engines;
    for (const Agreement::Member& member : agreement.members) {
      member.engine->addSession(agreement.options, member.routes, member.neighbours);
      engines.push_back(member.engine);
    }
    stripes_.emplace(engines, shape_);
  });
  together(context, [&] {
    testPath(std::min(context->getTimeout(), kPathTestLimit), agreement.hasSecondNic);
  });

  longestLinger_ = std::min(context->getTimeout(), kLingerForSlowPeer);
  departures_.resize(shape_.ranks);
  for (int peer = 0; peer < shape_.ranks; ++peer) {
    if (peer == shape_.rank) continue;
    auto watch = context->createUnboundBuffer(&neverReceived_, 1);
    try {
      watch->recv(peer, gloo::Slot::build(kDepartureSlotPrefix, 0));
      departures_[peer] = std::move(watch);
    } catch (const gloo::IoException&) {
      stripes_->withEach([&](Session& session) { session.peerLeft(peer); });
    }
  }
}

// One full-size packet each way between every pair, so that a blocked port or a small MTU is an
// error at the start, and not a job that stalls in its first step.
void Group::testPath(std::chrono::milliseconds timeout, bool hasSecondNic) {
  std::vector<float> zeros(shape_.chunkBytes / sizeof(float) * shape_.ranks *
                           stripes_->engines().size());
  const Bucket bucket{reinterpret_cast<uint8_t*>(zeros.data()), zeros.size(), ElementType::Float32};
  Request request{bucket, 0, {}};
  request.isPathTest = true;
  const std::string advice = text(
      ". TCP gets through but full-size UDP does not: open UDP ports 11000-11064 between the"
      " nodes, and check the MTU of every port on the way",
      hasSecondNic ? ". Only a rank on DPDK can reach a second NIC" : "");
  run(request, timeout, advice.c_str());
}

void Group::allreduce(const Bucket& bucket, uint32_t tag, std::chrono::milliseconds timeout) {
  Estimates& estimates = Runtime::get().estimates;
  Request request{bucket, tag, {}};
  request.call = describeSum(bucket.elements, bucket.type);
  const Mark mark = estimates.allowedFor(bucket.data);
  // An infinity must reach every rank, and an estimate must not make one.
  request.exact = !mark.mayEstimate || mayOverflow(bucket.type, bucket.whole(), shape_.ranks);
  request.residual = mark.residual;
  request.lossScale = mark.lossScale;
  request.mayGoOn = mark.mayGoOn;
  request.calledAt = std::chrono::steady_clock::now().time_since_epoch();
  const Outcome outcome = encoding_->allreduce(
      std::move(request), [&](const Request& attempt) { return run(attempt, timeout); });
  if (outcome.skipped) estimates.noteSkipped(bucket.data);
}

void Group::exchange(const Bucket& bucket, Pattern pattern, const std::string& call, uint32_t tag,
                     std::chrono::milliseconds timeout) {
  Request request{bucket, tag, {}};
  request.call = call;
  request.pattern = pattern;
  run(request, timeout);
}

void Group::compare(const std::string& call, uint32_t tag, std::chrono::milliseconds timeout) {
  Request request{{nullptr, 0, ElementType::Float32}, tag, {}};
  request.call = call;
  request.onlyRollCall = true;
  run(request, timeout);
}

void Group::abort() {
  stripes_->withEach([](Session& session) { session.fail("the group was aborted"); });
}

Outcome Group::run(const Request& request, std::chrono::milliseconds timeout, const char* advice) {
  Stripes::Patience patience{{}, advice};
  if (timeout != gloo::kNoTimeout) patience.timeout = timeout;
  if (!request.isPathTest) patience.meanwhile = [this] { noticeDepartures(); };
  const Outcome outcome = stripes_->run(request, patience);
  if (outcome.failure) throw Error(*outcome.failure);
  return outcome;
}

void Group::noticeDepartures() {
  const std::lock_guard lock(mutex_);
  for (size_t peer = 0; peer < departures_.size(); ++peer) {
    auto& watch = departures_[peer];
    if (!watch) continue;
    try {
      // An aborted wait returns at once, but still throws if the connection has failed.
      watch->abortWaitRecv();
      watch->waitRecv(1h);
    } catch (const std::exception&) {
      watch.reset();
      stripes_->withEach([&](Session& session) { session.peerLeft(peer); });
    }
  }
}

}  // namespace optireduce
