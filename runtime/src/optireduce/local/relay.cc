#include "optireduce/local/relay.h"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include <cstdio>
#include <thread>

#include "optireduce/local/ring.h"

namespace optireduce {

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr size_t kInBytes = 4 << 20, kOutBytes = 1 << 20;
constexpr size_t kBatch = 64;
constexpr size_t kMostQueues = 1024;
// A port on vfio-pci may take 10 s for its link alone.
constexpr Duration kLongestStart = 60s, kLongestAnswer = 5s;
constexpr Duration kSpinAfterWork = 100us, kAlertAfterWork = 100ms;

// On the line, a byte is one of these. Anything longer is the relay's Welcome, or a tally.
enum Word : char { kWakeUp, kTellTally };

struct Welcome {
  Attachment attachment;
  char name[8], steering[16], failure[400];
};

// In the rings, each datagram follows one of these.
struct Leaving {
  Endpoint to;
  Ipv4 source;
  Mac nextHop;
};
struct Coming {
  Endpoint from;
  Duration at;  // by the wall clock, which containers share
  bool congested;
};

template <typename Note>
Bytes bytesOf(const Note& note) {
  return {reinterpret_cast<const uint8_t*>(&note), sizeof note};
}

template <typename Note>
std::pair<Note, Bytes> opened(Bytes record) {
  if (record.size < sizeof(Note)) throw Error("the relay's memory has been overwritten");
  return {readAt<Note>(record.data), {record.data + sizeof(Note), record.size - sizeof(Note)}};
}

Duration wallClock() { return std::chrono::system_clock::now().time_since_epoch(); }

void say(const Descriptor& line, Bytes words) {
  send(line.get(), words.data, words.size, MSG_NOSIGNAL);
}

// The length of the next message; 0 if the other side has gone, and -1 if none waits.
ssize_t hear(const Descriptor& line, void* message, size_t room) {
  const ssize_t size = recv(line.get(), message, room, 0);
  return size < 0 && errno != EAGAIN && errno != EINTR ? 0 : size;
}

void sleepOn(const Descriptor& line, int arrivals, Duration longest) {
  pollfd events[] = {{line.get(), POLLIN, 0}, {arrivals, POLLIN, 0}};
  const timespec limit{0, longest.count()};
  ppoll(events, std::size(events), &limit, nullptr);
}

class RelayedDatapath : public Datapath {
 public:
  RelayedDatapath(Ticket ticket, Router router)
      : in_(ticket.in),
        out_(ticket.out),
        line_(std::move(ticket.line)),
        router_(std::move(router)) {
    if (answer(&welcome_, sizeof welcome_, kLongestStart) != sizeof welcome_) {
      throw Error("the process that should drive this host's port did not start");
    }
    if (welcome_.failure[0]) throw Error(welcome_.failure);
    Attachment& own = welcome_.attachment;
    own.capacity = std::min(own.capacity, in_.credit(own.maxDatagram));
  }

  const char* name() const override { return welcome_.name; }
  const char* steering() const override { return welcome_.steering; }
  Attachment attachment() const override { return welcome_.attachment; }
  Route routeTo(const Attachment& peer, const std::string& who) const override {
    return router_(peer, who);
  }
  int descriptor() const override { return relayHasGone_ ? -1 : line_.get(); }
  bool hasRoom() const override { return out_.isHalfEmpty(); }

  // A relay that no longer answers leaves the last figures standing.
  PortTally tally() override {
    say(line_, bytesOf(kTellTally));
    uint64_t counts[2 + kMostQueues];
    const size_t count = answer(counts, sizeof counts, kLongestAnswer) / sizeof counts[0];
    if (count >= 2) tally_ = {counts[0], counts[1], {counts + 2, counts + count}};
    return tally_;
  }

  void send(const Route& to, const Burst& burst) override {
    uint8_t head[Ring::kMostHeadBytes];
    if (sizeof(Leaving) + burst.headBytes > sizeof head) throw Error("a header is too long");
    writeAt(head, Leaving{to.endpoint, to.source, to.nextHop});
    for (size_t place = 0; place < burst.count; ++place) {
      std::copy_n(burst.head(place).data, burst.headBytes, head + sizeof(Leaving));
      out_.write({head, sizeof(Leaving) + burst.headBytes}, burst.part(place));
    }
    if (out_.readerNeedsWaking()) say(line_, bytesOf(kWakeUp));
  }
  void flush() override {}

  const std::vector<Datagram>& receive() override {
    in_.release();
    received_.clear();
    if (!takeBatch()) {
      // The engine may sleep after any empty batch.
      Word word;
      ssize_t size;
      while ((size = hear(line_, &word, 1)) > 0) continue;
      relayHasGone_ = size == 0;
      if (relayHasGone_) throw Error("the process that drives this host's port has ended");
      if (!in_.announceSleep()) takeBatch();
    }
    return received_;
  }

 private:
  bool takeBatch() {
    const Duration now = wallClock();
    while (received_.size() < kBatch) {
      const auto record = in_.next();
      if (!record) break;
      const auto [note, payload] = opened<Coming>(record->joined());
      received_.push_back({note.from, payload, note.congested, std::max(now - note.at, 0ns)});
    }
    return !received_.empty();
  }

  // The length of the relay's next message that is no mere Word; 0 if none comes.
  size_t answer(void* message, size_t room, Duration longest) {
    for (const auto end = Clock::now() + longest; Clock::now() < end;) {
      const ssize_t size = hear(line_, message, room);
      if (size == 0 || size > 1) return size;
      if (size < 0) sleepOn(line_, -1, 100ms);
    }
    return 0;
  }

  Ring in_, out_;
  Descriptor line_;
  Router router_;
  Welcome welcome_{};
  PortTally tally_;
  std::vector<Datagram> received_;
  bool relayHasGone_ = false;
};

// The relay's work for one rank.
class Shuttle {
 public:
  Shuttle(const Ticket& ticket, Datapath& port)
      : toRank_(ticket.in), fromRank_(ticket.out), line_(ticket.line), port_(port) {}

  void run() {
    Welcome welcome{port_.attachment(), {}, {}, {}};
    text(port_.name()).copy(welcome.name, sizeof welcome.name - 1);
    text(port_.steering()).copy(welcome.steering, sizeof welcome.steering - 1);
    say(line_, bytesOf(welcome));
    for (auto lastWork = Clock::now(); rankIsThere();) {
      const bool sent = passOutward(), came = passInward();
      if (sent || came) {
        lastWork = Clock::now();
      } else {
        rest(Clock::now() - lastWork);
      }
    }
    while (passOutward()) continue;  // its last words
  }

 private:
  bool rankIsThere() {
    Word word;
    ssize_t size;
    while ((size = hear(line_, &word, 1)) > 0) {
      if (word == kTellTally) tellTally();
    }
    return size < 0;
  }

  void tellTally() {
    const PortTally tally = port_.tally();
    std::vector<uint64_t> counts{tally.leakedToKernel, tally.framesRejected};
    counts.insert(counts.end(), tally.framesByQueue.begin(), tally.framesByQueue.end());
    say(line_, {reinterpret_cast<const uint8_t*>(counts.data()), counts.size() * sizeof counts[0]});
  }

  bool passOutward() {
    size_t count = 0;
    for (; count < kBatch && port_.hasRoom(); ++count) {
      const auto record = fromRank_.next();
      if (!record) break;
      const auto [note, datagram] = opened<Leaving>(record->joined());
      if (datagram.size > mostBytes_) throw Error("a rank sent ", datagram.size, " bytes at once");
      port_.send({note.to, note.nextHop, note.source},
                 {datagram.data, 0, datagram, datagram.size, 1, true});
    }
    port_.flush();
    fromRank_.release();
    return count > 0;
  }

  bool passInward() {
    const std::vector<Datagram>& batch = port_.receive();
    if (batch.empty()) return false;
    const Duration now = wallClock();
    for (const Datagram& each : batch) {
      toRank_.write(bytesOf(Coming{each.from, now - each.waited, each.congested}), each.payload);
    }
    if (toRank_.readerNeedsWaking()) say(line_, bytesOf(kWakeUp));
    return true;
  }

  void rest(Duration sinceWork) {
    if (sinceWork < kSpinAfterWork) {
      sched_yield();
    } else if (fromRank_.announceSleep() || !port_.hasRoom()) {
      sleepOn(line_, port_.descriptor(), sinceWork < kAlertAfterWork ? 50us : 1ms);
    }
    fromRank_.announceWaking();
  }

  Ring toRank_, fromRank_;
  const Descriptor& line_;
  Datapath& port_;
  const size_t mostBytes_ = port_.attachment().maxDatagram;
};

}  // namespace

Ticket Ticket::post(const Mailbox::Invitation& to, int rank) {
  Descriptor in = SharedMemory::create(kInBytes), out = SharedMemory::create(kOutBytes);
  auto line = Mailbox::post(to, rank, {in.get(), out.get()});
  if (!line) throw Error("cannot hand memory to the port's relay: ", std::strerror(errno));
  return {std::move(in), std::move(out), std::move(*line)};
}

std::vector<Ticket> Ticket::collect(Mailbox& mailbox) {
  std::vector<Ticket> tickets;
  for (Mailbox::Letter& letter : mailbox.collect(2)) {
    tickets.push_back(
        {std::move(letter.enclosed[0]), std::move(letter.enclosed[1]), std::move(letter.line)});
  }
  return tickets;
}

std::unique_ptr<Datapath> joinRelay(Ticket ticket, Router router) {
  return std::make_unique<RelayedDatapath>(std::move(ticket), std::move(router));
}

void runRelay(const std::vector<Ticket>& tickets, const std::function<Datapaths()>& open) {
  Datapaths ports;
  try {
    ports = open();
  } catch (const std::exception& error) {
    Welcome refusal{};
    text(error.what()).copy(refusal.failure, sizeof refusal.failure - 1);
    for (const Ticket& ticket : tickets) say(ticket.line, bytesOf(refusal));
    return;
  }
  std::vector<std::thread> threads;
  for (size_t place = 0; place < tickets.size(); ++place) {
    threads.emplace_back([&ticket = tickets[place], port = std::move(ports.at(place))] {
      try {
        Shuttle(ticket, *port).run();
      } catch (const std::exception& error) {
        std::fprintf(stderr, "optireduce: the relay dropped a rank: %s\n", error.what());
      }
      shutdown(ticket.line.get(), SHUT_RDWR);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace optireduce
