// What the Python package calls. It names no PyTorch or Gloo type, so one binary serves every
// PyTorch version. Each call returns 0, or -1 with the reason in optireduce_error().
#include <netdb.h>

#include "gloo/allreduce.h"
#include "gloo/rendezvous/context.h"
#include "gloo/transport/tcp/device.h"
#include "optireduce/gloo/group.h"
#include "optireduce/runtime.h"

using namespace optireduce;

namespace {

// Both return -1 on failure. Get waits for the key, and returns the value's length.
using StoreSet = int (*)(const char* key, const char* value, size_t size);
using StoreGet = int64_t (*)(const char* key, const char** value);

class CallerStore : public gloo::rendezvous::Store {
 public:
  CallerStore(StoreSet set, StoreGet get) : set_(set), get_(get) {}

  void set(const std::string& key, const std::vector<char>& value) override {
    if (set_(key.c_str(), value.data(), value.size()) < 0) throw Error("cannot write to the store");
  }
  std::vector<char> get(const std::string& key) override {
    const char* value = nullptr;
    const int64_t size = get_(key.c_str(), &value);
    if (size < 0) throw Error("rank ", key, " did not join; is GLOO_ALGO set on every rank?");
    return {value, value + size};
  }
  using Store::wait;
  void wait(const std::vector<std::string>& keys) override {
    for (const std::string& key : keys) get(key);
  }

 private:
  StoreSet set_;
  StoreGet get_;
};

// As stock PyTorch chooses: the named interface, else the host's name, else loopback.
std::shared_ptr<gloo::transport::Device> createDevice(const std::string& interface) {
  gloo::transport::tcp::attr attributes;
  attributes.ai_family = AF_INET;
  attributes.iface = interface;
  try {
    if (interface.empty()) {
      char name[256] = {};
      gethostname(name, sizeof name - 1);
      if (!gethostbyname(name)) throw Error("the host's name does not resolve");
    }
    return gloo::transport::tcp::CreateDevice(attributes);
  } catch (const std::exception&) {
    if (!interface.empty()) {
      throw Error("GLOO_SOCKET_IFNAME is '", interface, "', but no such port has an IPv4 address");
    }
    attributes.hostname = "127.0.0.1";
    return gloo::transport::tcp::CreateDevice(attributes);
  }
}

using Handle = std::shared_ptr<gloo::Context>;

thread_local std::string lastError;

template <typename Action>
int guarded(Action action) noexcept {
  try {
    action();
    return 0;
  } catch (const std::exception& error) {
    lastError = error.what();
    return -1;
  }
}

Engine* listening = nullptr;

Ipv4 addressIn(const char* words) {
  const auto ip = parseIpv4(words);
  if (!ip) throw Error("'", words, "' is not an IPv4 address");
  return *ip;
}

bool usesEngine(const gloo::Context& context) {
  return Settings::current().algorithm == Algorithm::Optireduce && context.size > 1;
}

}  // namespace

extern "C" {

const char* optireduce_error() { return lastError.c_str(); }

int optireduce_statistics(const char** json) {
  thread_local std::string kept;
  return guarded([&] { *json = (kept = Runtime::get().statistics()).c_str(); });
}

// Checks every setting, and gives those that Python acts on.
int optireduce_settings(size_t* minBytes, int* usesEngine, const char** approximate,
                        int* carriesLate) {
  return guarded([&] {
    const Settings& settings = Settings::current();
    *minBytes = settings.minBytes;
    *usesEngine = settings.algorithm == Algorithm::Optireduce;
    *approximate = nameOf(settings.approximate);
    *carriesLate = *usesEngine && settings.late == Late::Carry;
  });
}

int optireduce_demand_exact(int change) {
  return guarded([&] { Runtime::get().estimates.demandExact(change); });
}

int optireduce_new_residual(std::shared_ptr<Residual>** residual) {
  return guarded([&] { *residual = new auto(std::make_shared<Residual>()); });
}

int optireduce_free_residual(std::shared_ptr<Residual>* residual) {
  return guarded([&] { delete residual; });
}

int optireduce_mark_gradients(const void* bucket, int mayEstimate,
                              std::shared_ptr<Residual>* residual, double lossScale, int mayGoOn) {
  return guarded([&] {
    Runtime::get().estimates.mark(
        bucket, {mayEstimate != 0, residual ? *residual : nullptr, lossScale, mayGoOn != 0});
  });
}

int optireduce_unmark_gradients(const void* bucket, int* skipped) {
  return guarded([&] { *skipped = Runtime::get().estimates.unmark(bucket); });
}

int optireduce_connect(int rank, int size, int64_t timeoutMs, StoreSet set, StoreGet get,
                       Handle** handle) {
  return guarded([&] {
    static auto* device = new auto(createDevice(Settings::current().interface));
    const auto context = std::make_shared<gloo::rendezvous::Context>(rank, size);
    context->setTimeout(std::chrono::milliseconds(timeoutMs));
    CallerStore store(set, get);
    context->connectFullMesh(store, *device);
    if (usesEngine(*context)) Group::of(context);
    *handle = new Handle(context);
  });
}

int optireduce_abort(Handle* handle) {
  return guarded([&] {
    if (usesEngine(**handle)) Group::of(*handle).abort();
  });
}

int optireduce_disconnect(Handle* handle) {
  return guarded([&] { delete handle; });
}

// A sum in place, through the patched Gloo's own entry point.
int optireduce_allreduce(Handle* handle, void* data, size_t elements, int elementType, uint32_t tag,
                         int64_t timeoutMs) {
  return guarded([&] {
    const auto type = static_cast<ElementType>(elementType);
    const size_t size = sizeOf(type);
    gloo::AllreduceOptions options(*handle);
    if (size == 2) options.setOutput(static_cast<uint16_t*>(data), elements);
    if (size == 4) options.setOutput(static_cast<uint32_t*>(data), elements);
    if (size == 8) options.setOutput(static_cast<uint64_t*>(data), elements);
    options.setReduceFunction([=](void* out, const void* left, const void* right, size_t count) {
      sumInto(type, static_cast<uint8_t*>(out),
              {static_cast<const uint8_t*>(left), static_cast<const uint8_t*>(right)},
              count * size);
    });
    options.setTag(tag);
    options.setTimeout(std::chrono::milliseconds(timeoutMs));
    gloo::allreduce(options);
  });
}

int optireduce_exchange(Handle* handle, int pattern, int root, void* data, size_t elements,
                        int elementType, const char* call, uint32_t tag, int64_t timeoutMs) {
  return guarded([&] {
    const Bucket bucket{static_cast<uint8_t*>(data), elements,
                        static_cast<ElementType>(elementType)};
    Group::of(*handle).exchange(bucket, {static_cast<Pattern::Kind>(pattern), root}, call, tag,
                                std::chrono::milliseconds(timeoutMs));
  });
}

// `places` has room for every rank.
int optireduce_shards(Handle* handle, size_t* chunkBytes, int* places) {
  return guarded([&] {
    const Group& group = Group::of(*handle);
    *chunkBytes = group.chunkBytes();
    for (int rank = 0; rank < (*handle)->size; ++rank) places[rank] = group.placeOf(rank);
  });
}

int optireduce_compare(Handle* handle, const char* call, uint32_t tag, int64_t timeoutMs) {
  return guarded(
      [&] { Group::of(*handle).compare(call, tag, std::chrono::milliseconds(timeoutMs)); });
}

// Opens the DPDK datapath exactly as a job would. With no group, it only counts what arrives.
int optireduce_listen(const char* address) {
  return guarded([&] {
    Settings settings = Settings::current();
    settings.datapath = DatapathChoice::Dpdk;
    settings.threads = 1;
    listening = Runtime::get().engines(settings, {addressIn(address)})[0];
  });
}

// After optireduce_listen(), sends one datagram through DPDK. `nextHop` is a MAC, as 6 bytes.
int optireduce_send_probe(const char* address, uint16_t port, const uint8_t* nextHop,
                          const char* payload) {
  return guarded([&] {
    Route route{{addressIn(address), port}};
    std::copy_n(nextHop, route.nextHop.size(), route.nextHop.begin());
    if (!listening) throw Error("DPDK has not been opened");
    listening->sendProbe(route, {reinterpret_cast<const uint8_t*>(payload), std::strlen(payload)});
  });
}

}  // extern "C"
