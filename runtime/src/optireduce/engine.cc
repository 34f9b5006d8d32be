#include "optireduce/engine.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

#include <algorithm>

#include "optireduce/cores.h"

namespace optireduce {

namespace {

using namespace std::chrono_literals;
using Urgency = Session::Urgency;

// The protocol's clock skips any longer gap between turns: a rank that was not running must not
// hold that time against its peers.
constexpr Duration kLongestGap = 20ms;
// Sums go out while they are still in the cache.
constexpr size_t kMostBytesReceivedPerTurn = 192 << 10;
constexpr Duration kSpinAfterWork = 100us;

}  // namespace

Engine::Engine(const Opener& open, std::optional<int> core, const std::vector<int>& cpus)
    : doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an event descriptor"),
      thread_([this] { run(); }) {
  try {
    call([&] {
      pthread_setname_np(pthread_self(), "optireduce");
      if (!confineThisThread(core ? std::vector{*core} : cpus) && core) {
        throw Error("GLOO_DPDK_THREADS_OFFSET is ", *core,
                    ", but this process may not use that CPU");
      }
      ownsCore_ = core.has_value();
      datapath_ = open();
    });
  } catch (...) {
    stop();
    throw;
  }
}

Engine::~Engine() { stop(); }

void Engine::stop() {
  call([this] {
    for (auto& [job, channel] : channels_) channel->session.fail("the runtime was shut down");
    channels_.clear();
    datapath_.reset();
    stopping_ = true;
  });
  thread_.join();
}

void Engine::call(const std::function<void()>& action) {
  if (isInheritedCopy()) {
    throw Error("this process was forked from one that uses OptiReduce; start it with 'spawn'");
  }
  std::packaged_task<void()> task(action);
  auto done = task.get_future();
  {
    const std::lock_guard lock(mutex_);
    commands_.push_back(std::move(task));
    commandsWaiting_ = true;
    eventfd_write(doorbell_.get(), 1);
  }
  done.get();
}

void Engine::addSession(const SessionOptions& options, std::vector<Route> routes,
                        std::shared_ptr<Neighbours> neighbours) {
  call([&] {
    auto channel = std::make_unique<Channel>(options, std::move(routes), std::move(neighbours),
                                             *datapath_, counters_);
    if (!channels_.emplace(options.group.job, std::move(channel)).second) {
      throw Error("two groups drew the same job id; start the job again");
    }
  });
}

void Engine::removeSession(uint32_t job) {
  call([&] {
    channels_.at(job)->session.fail("the group was destroyed");
    channels_.erase(job);
  });
}

void Engine::withSession(uint32_t job, const std::function<void(Session&)>& action) {
  call([&] { action(channels_.at(job)->session); });
}

void Engine::withCounters(const std::function<void(Counters&)>& action) {
  call([&] { action(counters_); });
}

void Engine::sendProbe(const Route& to, Bytes payload) {
  call([&] {
    datapath_->send(to, {payload.data, payload.size, {payload.data, 0}, 0, 1, false});
    datapath_->flush();
  });
}

EngineStatus Engine::status() {
  EngineStatus status;
  call([&] { status = {datapath_->name(), datapath_->steering(), counters_, datapath_->tally()}; });
  return status;
}

void Engine::run() {
  Time lastWork{0};
  while (!stopping_) {
    Urgency urgency = runCommands() ? Urgency::Now : Urgency::Idle;
    try {
      if (datapath_) urgency = std::max(urgency, turn());
    } catch (const std::exception& error) {
      datapath_->flush();  // while the buckets are still ours
      for (auto& [job, channel] : channels_) channel->session.fail(error.what());
    }
    if (urgency == Urgency::Now) {
      lastWork = now_;
    } else {
      rest(urgency, now_ - lastWork);
    }
  }
}

bool Engine::runCommands() {
  if (!commandsWaiting_) return false;
  std::vector<std::packaged_task<void()>> commands;
  {
    const std::lock_guard lock(mutex_);
    commands.swap(commands_);
    commandsWaiting_ = false;
    eventfd_t rings;
    eventfd_read(doorbell_.get(), &rings);
  }
  for (auto& command : commands) command();
  return true;
}

Time Engine::readClock() {
  const auto wall = std::chrono::steady_clock::now();
  return now_ += std::min<Duration>(wall - std::exchange(lastReading_, wall), kLongestGap);
}

Urgency Engine::turn() {
  size_t received = 0;
  while (received < kMostBytesReceivedPerTurn) {
    const std::vector<Datagram>& batch = datapath_->receive();
    if (batch.empty()) break;
    const Time now = readClock();
    received += forEachTrain(batch, counters_, [&](const Arrival& train, const Endpoint& source) {
      deliver(train, source, now);
    });
  }
  Urgency urgency = received > 0 ? Urgency::Now : Urgency::Idle;
  for (auto& [job, channel] : channels_) {
    if (channel->takeFromNeighbours(now_)) urgency = Urgency::Now;
    urgency = std::max(urgency, channel->session.poll(readClock()));
    datapath_->flush();
  }
  notices_.review(counters_);
  return urgency;
}

void Engine::deliver(const Arrival& train, const Endpoint& source, Time now) {
  const auto channel = channels_.find(train.first.header.job);
  if (channel != channels_.end()) return channel->second->takeFromNetwork(train, source, now);
  counters_.packetsRejected += train.count;
}

// With a core of its own the engine spins through an operation. Without one it shares the CPU
// with training, or with other ranks, and sleeps as soon as nothing comes.
void Engine::rest(Urgency urgency, Duration sinceWork) {
  const bool busy = std::any_of(channels_.begin(), channels_.end(),
                                [](auto& each) { return each.second->session.busy(); });
  if (busy && (ownsCore_ || sinceWork < kSpinAfterWork)) {
    sched_yield();
    return;
  }
  const int arrivals = datapath_ ? datapath_->descriptor() : -1;
  // An idle engine that must poll still has to acknowledge what its peers say.
  const Duration whenPolled = urgency == Urgency::Idle ? 2ms : 50us;
  const Duration whenWoken = urgency == Urgency::Idle     ? 500ms
                             : urgency == Urgency::Timers ? 500us
                                                          : 50us;
  sleep(arrivals, arrivals < 0 ? whenPolled : whenWoken);
}

void Engine::sleep(int arrivals, Duration longest) {
  std::vector<pollfd> events{{doorbell_.get(), POLLIN, 0}, {arrivals, POLLIN, 0}};
  bool nothingWaits = true;
  for (auto& [job, channel] : channels_) {
    if (!channel->readsMemory()) continue;
    nothingWaits &= channel->neighbours->announceSleep();
    events.push_back({channel->neighbours->descriptor(), POLLIN, 0});
  }
  const timespec limit{0, longest.count()};
  if (nothingWaits) ppoll(events.data(), events.size(), &limit, nullptr);
  auto event = events.begin() + 2;
  for (auto& [job, channel] : channels_) {
    if (channel->readsMemory()) channel->neighbours->announceWaking(event++->revents);
  }
}

}  // namespace optireduce
