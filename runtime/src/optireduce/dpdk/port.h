// A started DPDK port, which steers some UDP ports of one address away from the kernel.
#pragma once

#include <deque>
#include <mutex>

#include "optireduce/dpdk/port_choice.h"
#include "optireduce/dpdk/xdp_steering.h"
#include "optireduce/net/frame.h"

struct rte_mempool;

namespace optireduce {

class Port {
 public:
  static constexpr uint16_t kRingSize = 2048;
  static constexpr uint16_t kSharedBodies = 128;  // for each sender

  // A queue serves one thread at a time.
  struct Queue {
    rte_mempool* pool = nullptr;
    std::mutex receiving, sending;
  };

  // On a ConnectX, the nth UDP port arrives on the nth queue. Elsewhere any may come on any queue.
  Port(const Settings& settings, const PortChoice& choice, Ipv4 address,
       const std::vector<uint16_t>& udpPorts, int ranksOnHost);

  uint16_t id() const { return open_->id; }
  Steering steering() const { return choice_.steering; }
  size_t mtu() const { return mtu_; }
  // Whether a frame may be in two buffers.
  bool joinsSegments() const { return joinsSegments_; }
  // With no UDP port.
  const FrameSource& source() const { return source_; }
  uint16_t receiveQueues() const { return receiveQueues_; }
  uint16_t sendQueues() const { return sendQueues_; }
  Queue& queue(uint16_t index) { return queues_[index]; }

 private:
  // Closes the port however far its set-up got, so that a failed start gives the NIC back.
  struct Open {
    uint16_t id;

    explicit Open(uint16_t port) : id(port) {}
    Open(const Open&) = delete;
    ~Open();
  };

  unsigned buffersFor(uint16_t queue) const;
  size_t bufferBytes() const;
  void prepareXdp(const Settings& settings, const std::vector<uint16_t>& udpPorts);
  void configure();
  void setUpQueue(uint16_t queue);
  void addFlowRule(uint16_t udpPort, uint16_t queue);
  void waitForLink();

  PortChoice choice_;
  FrameSource source_;
  size_t mtu_;
  bool joinsSegments_ = false;
  uint16_t senders_, receiveQueues_, sendQueues_;
  std::optional<XdpSteering> xdp_;
  std::optional<Open> open_;
  std::deque<Queue> queues_;
};

}  // namespace optireduce
