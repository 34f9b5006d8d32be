#include "optireduce/stripes.h"

namespace optireduce {

namespace {

using namespace std::chrono_literals;
using Pending = std::shared_future<Outcome>;

constexpr std::chrono::milliseconds kWatchInterval = 20ms;
// Below this, waking another thread costs more than it saves.
constexpr size_t kSmallestStripe = 512 << 10;

bool isReady(const Pending& outcome) { return outcome.wait_for(0s) == std::future_status::ready; }

std::optional<std::string> firstFailure(const std::vector<Pending>& outcomes) {
  for (const Pending& each : outcomes) {
    if (isReady(each) && each.get().failure) return each.get().failure;
  }
  return {};
}

std::string listed(const std::vector<int>& ranks) {
  constexpr size_t kMost = 8;
  std::string names = ranks.size() == 1 ? "rank " : "ranks ";
  for (size_t i = 0; i < std::min(ranks.size(), kMost); ++i) names += text(i ? ", " : "", ranks[i]);
  return ranks.size() > kMost ? text(names, " and ", ranks.size() - kMost, " more") : names;
}

}  // namespace

void Stripes::withEach(const std::function<void(Session&)>& action) const {
  for (Engine* engine : engines_) engine->withSession(group_.job, action);
}

// Ranks in the same call must cut alike, even if only some have applied the Hadamard transform.
std::vector<Request> Stripes::cut(const Request& request) const {
  const Bucket& bucket = request.bucket;
  const size_t count = engines_.size(), size = sizeOf(bucket.type);
  const size_t plain = request.encodedFrom.value_or(bucket.elements);
  // Where each rank has its own shard, a stripe is a part of every shard.
  const size_t rows = request.pattern.hasShards() ? group_.ranks : 1;
  const size_t inChunk = group_.chunkBytes / size;
  const bool isLarge = request.isPathTest || plain * size >= count * kSmallestStripe;
  if (count == 1 || !isLarge || plain / rows < count * inChunk) return {request};

  const auto border = [&](size_t row, size_t place) {
    return place == count ? row : row / inChunk * place / count * inChunk;
  };
  std::vector<Request> stripes(count, request);
  for (size_t place = 0; place < count; ++place) {
    const size_t row = bucket.elements / rows;
    const size_t first = border(row, place), length = border(row, place + 1) - first;
    Request& stripe = stripes[place];
    stripe.isStripe = true;
    stripe.bucket = {bucket.data + first * size, rows * length, bucket.type};
    if (rows > 1) stripe.bucket.rows = {length * size, row * size};
    if (request.encodedFrom) stripe.encodedFrom = border(plain, place + 1) - border(plain, place);
  }
  return stripes;
}

Outcome Stripes::run(const Request& request, const Patience& patience) const {
  const auto began = std::chrono::steady_clock::now();
  std::vector<Pending> pending;
  for (Request& stripe : cut(request)) {
    const auto promise = std::make_shared<std::promise<Outcome>>();
    stripe.onFinish = [promise](const Outcome& outcome) { promise->set_value(outcome); };
    engines_[pending.size()]->withSession(
        group_.job, [&](Session& session) { session.start(std::move(stripe)); });
    pending.push_back(promise->get_future());
  }
  // The engines write to the bucket until they report, so there is no other way out of here.
  std::vector<Outcome> outcomes;
  for (const Pending& outcome : pending) {
    while (outcome.wait_for(kWatchInterval) != std::future_status::ready) {
      patience.meanwhile();
      // A rank in another call may never enter the other stripes.
      const auto failure = firstFailure(pending);
      const bool late =
          patience.timeout && std::chrono::steady_clock::now() - began >= *patience.timeout;
      if (!failure && !late) continue;
      engines_[outcomes.size()]->withSession(group_.job, [&](Session& session) {
        if (isReady(outcome)) return;
        session.fail(failure
                         ? *failure
                         : text("timed out after ", patience.timeout->count(), " ms waiting for ",
                                listed(session.awaited()), patience.advice));
      });
    }
    outcomes.push_back(outcome.get());
  }
  return outcomes.size() == 1 ? outcomes[0] : join(request, outcomes);
}

// Every rank has the same outcome of each stripe, and so of the whole.
Outcome Stripes::join(const Request& whole, const std::vector<Outcome>& outcomes) const {
  Outcome joined;
  for (const Outcome& each : outcomes) {
    if (!joined.failure) joined.failure = each.failure;
    if (each.againEncoded) joined.againEncoded = each.againEncoded;
    joined.loss += each.loss / outcomes.size();
    joined.skipped |= each.skipped;
  }
  if (joined.skipped) std::memset(whole.bucket.data, 0, whole.bucket.whole().size);
  if (joined.failure) withEach([&](Session& session) { session.fail(*joined.failure); });
  if (joined.skipped || !(joined.failure || joined.againEncoded || whole.isPathTest)) {
    engines_[0]->withCounters([&](Counters& counters) {
      counters.count(joined.loss > 0, joined.skipped, whole.encodedFrom.has_value(),
                     outcomes.size());
    });
  }
  return joined;
}

}  // namespace optireduce
