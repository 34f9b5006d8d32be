// A thread that owns one datapath and its sessions. Other threads only send it commands,
// so no protocol state is ever shared.
#pragma once

#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "optireduce/channel.h"
#include "optireduce/net/descriptor.h"
#include "optireduce/notices.h"

namespace optireduce {

struct EngineStatus {
  std::string datapath, steering;
  Counters counters;
  PortTally port;
};

class Engine {
 public:
  using Opener = std::function<std::unique_ptr<Datapath>()>;

  // `open` runs on the engine's thread, which DPDK then treats as its own. Without a `core` to
  // itself, the thread keeps to `cpus`, if there are any.
  Engine(const Opener& open, std::optional<int> core, const std::vector<int>& cpus = {});
  ~Engine();

  // Both may be called from any thread: they read what never changes.
  Attachment attachment() const { return datapath_->attachment(); }
  Route routeTo(const Attachment& peer, const std::string& who) const {
    return datapath_->routeTo(peer, who);
  }

  // A forked child has the object, but no thread to answer it.
  bool isInheritedCopy() const { return getpid() != process_; }

  void addSession(const SessionOptions& options, std::vector<Route> routes,
                  std::shared_ptr<Neighbours> neighbours = nullptr);
  void removeSession(uint32_t job);
  // Runs the action on the engine's thread, and returns when it has run.
  void withSession(uint32_t job, const std::function<void(Session&)>& action);
  void withCounters(const std::function<void(Counters&)>& action);
  // One datagram that is no part of any session, for the proof that the datapath can send.
  void sendProbe(const Route& to, Bytes payload);
  EngineStatus status();

 private:
  void call(const std::function<void()>& action);
  void run();
  bool runCommands();
  Time readClock();
  Session::Urgency turn();
  void deliver(const Arrival& train, const Endpoint& source, Time now);
  void rest(Session::Urgency urgency, Duration sinceWork);
  void sleep(int arrivals, Duration longest);
  void stop();

  // Only the engine's thread touches these.
  std::unique_ptr<Datapath> datapath_;
  Counters counters_;
  std::map<uint32_t, std::unique_ptr<Channel>> channels_;
  Notices notices_;
  Time now_{0};
  std::chrono::steady_clock::time_point lastReading_;
  bool ownsCore_ = false;
  bool stopping_ = false;

  const pid_t process_ = getpid();
  std::mutex mutex_;
  std::vector<std::packaged_task<void()>> commands_;
  std::atomic<bool> commandsWaiting_{false};
  Descriptor doorbell_;
  std::thread thread_;
};

}  // namespace optireduce
