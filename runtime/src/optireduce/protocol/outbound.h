// The sending half of the link with one peer. It numbers every packet, keeps within the peer's
// credit and the rate, sends messages until they arrive, and reports the Data that did not.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "optireduce/protocol/counters.h"
#include "optireduce/protocol/inbound.h"
#include "optireduce/protocol/rate_control.h"

namespace optireduce {

class Outbound {
 public:
  using OnLoss = std::function<void(const Header& data)>;

  Outbound(int peer, uint32_t credit, const SessionOptions& options, Outlet& outlet,
           Counters& counters);

  void post(Message message);
  bool hasCredit() const;
  // The longest train that may go now, which may be none.
  uint32_t mayCarry(Time now) const;
  void sendData(Header header, Bytes chunks, uint32_t count, Time now);
  // Sends the messages that are due; and after a silence a Probe, which is how a lost tail or a
  // lost Ack is noticed.
  void poll(bool dataWaits, Time now);
  // False if it speaks of packets that were never sent.
  bool takeAck(const Packet& packet, double groupRate, Time now, const OnLoss& onLoss);

  Duration roundTrip() const { return rate_.roundTrip.value(); }
  bool allDelivered() const { return messages_.empty(); }
  // The peer has gone: nothing more is sent.
  void close();

 private:
  // A train, or a message.
  struct Sent {
    Header header;
    uint32_t count;
    Time at;
    uint64_t open;  // a bit for each packet whose fate is not yet known
  };

  uint32_t trainLength() const;
  void transmit(Header header, Bytes payload, uint32_t count, Time now);
  void resolve(Sent& sent, uint64_t arrived, uint64_t lost, RateControl::Feedback& feedback,
               const OnLoss& onLoss);
  void restartProbeTimer(Time now);

  int peer_;
  const SessionOptions& options_;
  Outlet& outlet_;
  Counters& counters_;
  RateControl rate_;
  std::deque<Sent> sent_;
  std::map<uint32_t, Message> messages_;  // until they are acknowledged
  std::vector<uint32_t> messagesDue_;
  uint32_t sequence_, acknowledged_, nextMessage_;
  const uint32_t longestTrain_;
  uint32_t inFlight_ = 0, sinceAckWanted_ = 0, lostInARow_ = 0, marked_ = 0;
  Time waitingSince_{0}, probeAt_{0};
  Duration probeInterval_{0};
  bool closed_ = false;
};

}  // namespace optireduce
