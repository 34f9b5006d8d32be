#include "optireduce/engine.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

#include <algorithm>

namespace optireduce {

namespace {

using namespace std::chrono_literals;
using Urgency = Session::Urgency;

// The protocol's clock skips any longer gap between turns: a rank that was not running must not
// hold that time against its peers.
constexpr Duration kLongestTurn = 20ms;
// Sums go out while they are still in the cache.
constexpr size_t kMostBytesReceivedPerTurn = 192 << 10;
constexpr Duration kSpinAfterWork = 100us;

void pinThisThread(int core) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(core, &cpus);
  if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) {
    throw Error("GLOO_DPDK_THREADS_OFFSET is ", core, ", but this process may not use that CPU");
  }
}

}  // namespace

// A session joined to the datapath.
class Engine::Channel : public Outlet {
 public:
  Channel(const SessionOptions& options, std::vector<Route> routes, Datapath& datapath,
          Counters& counters)
      : session(options, *this, counters),
        chunkBytes_(options.group.chunkBytes),
        routes_(std::move(routes)),
        datapath_(datapath),
        counters_(counters) {}

  bool hasRoom(int) const override { return datapath_.hasRoom(); }
  void send(int peer, const Header& header, Bytes payload) override {
    const Departure train(header, payload, chunkBytes_);
    uint8_t heads[kMostPacketsInTrain * kHeaderBytes];
    for (uint32_t place = 0; place < train.count; ++place) {
      encode(train[place].header, heads + place * kHeaderBytes);
    }
    datapath_.send(routes_[peer], {heads, kHeaderBytes, payload, train.step, train.count,
                                   header.kind == Kind::Data});
    counters_.packetsSent += train.count;
  }
  bool isAt(size_t rank, const Endpoint& endpoint) const {
    return rank < routes_.size() && routes_[rank].maySendFrom(endpoint);
  }

  Session session;

 private:
  size_t chunkBytes_;
  std::vector<Route> routes_;
  Datapath& datapath_;
  Counters& counters_;
};

Engine::Engine(const Opener& open, std::optional<int> core)
    : doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an event descriptor"),
      thread_([this] { run(); }) {
  try {
    call([&] {
      pthread_setname_np(pthread_self(), "optireduce");
      if (core) pinThisThread(*core);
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

void Engine::addSession(const SessionOptions& options, std::vector<Route> routes) {
  call([&] {
    auto channel = std::make_unique<Channel>(options, std::move(routes), *datapath_, counters_);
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

EngineStatus Engine::status() {
  EngineStatus status;
  call([&] {
    counters_.framesRejected = datapath_->framesRejected();
    status = {datapath_->name(), datapath_->steering(), counters_, datapath_->leakedToKernel(),
              datapath_->framesByQueue()};
  });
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
  return now_ += std::min<Duration>(wall - std::exchange(lastReading_, wall), kLongestTurn);
}

Urgency Engine::turn() {
  size_t received = 0;
  while (received < kMostBytesReceivedPerTurn) {
    const std::vector<Datagram>& batch = datapath_->receive();
    if (batch.empty()) break;
    received += dispatch(batch, readClock());
  }
  Urgency urgency = received > 0 ? Urgency::Now : Urgency::Idle;
  for (auto& [job, channel] : channels_) {
    urgency = std::max(urgency, channel->session.poll(readClock()));
    datapath_->flush();
  }
  notices_.review(counters_);
  return urgency;
}

// Puts the trains together again, and returns the batch's bytes.
size_t Engine::dispatch(const std::vector<Datagram>& batch, Time now) {
  size_t bytes = 0;
  std::optional<Arrival> train;
  Endpoint source;
  for (const Datagram& datagram : batch) {
    bytes += kIpAndUdpBytes + datagram.payload.size;
    auto packet = decode(datagram.payload);
    if (!packet) {
      ++counters_.packetsRejected;
      continue;
    }
    packet->congested = datagram.congested;
    packet->waited = datagram.waited;
    if (train && datagram.from == source && train->extend(*packet)) continue;
    if (train) deliver(*train, source, now);
    train.emplace(*packet);
    source = datagram.from;
  }
  if (train) deliver(*train, source, now);
  return bytes;
}

void Engine::deliver(const Arrival& train, const Endpoint& source, Time now) {
  const Header& header = train.first.header;
  const auto channel = channels_.find(header.job);
  if (channel == channels_.end() || !channel->second->isAt(header.sender, source)) {
    counters_.packetsRejected += train.count;
    return;
  }
  counters_.packetsReceived += train.count;
  channel->second->session.take(train, now);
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
  const timespec limit{0, (arrivals < 0 ? whenPolled : whenWoken).count()};
  pollfd events[] = {{doorbell_.get(), POLLIN, 0}, {arrivals, POLLIN, 0}};
  ppoll(events, 2, &limit, nullptr);
}

}  // namespace optireduce
