#include "optireduce/gloo/encoding.h"

#include <memory>

#include "optireduce/hadamard/hadamard.h"

namespace optireduce {

namespace {
// Loss comes in spells, and the transform helps only if it is already on.
constexpr int64_t kOperationsAfterLoss = 100;
}  // namespace

Encoding::Encoding(const Settings& settings, const GroupShape& group)
    : choice_(settings.hadamard),
      lossPercent_(settings.tuning.hadamardLossPercent),
      group_(group) {}

Outcome Encoding::allreduce(Request request, const Run& run) {
  const bool wanted =
      !request.exact && (operations_++ < encodeUntil_ || choice_ == HadamardChoice::On);
  Outcome outcome{{}, wanted};
  while (outcome.againEncoded) {
    outcome = *outcome.againEncoded && !request.exact ? runEncoded(request, run) : run(request);
  }
  if (choice_ == HadamardChoice::Auto && outcome.loss * 100 > lossPercent_) {
    encodeUntil_ = operations_ + kOperationsAfterLoss;
  }
  return outcome;
}

Outcome Encoding::runEncoded(Request& request, const Run& run) const {
  const Bucket& plain = request.bucket;
  const uint64_t seed = uint64_t{group_.job} << 32 | request.tag;
  const size_t length = hadamard::encodedLength(plain.elements);
  const std::unique_ptr<uint8_t[]> storage(new uint8_t[length * sizeOf(plain.type)]);
  Request encoded = request;
  encoded.bucket = {storage.get(), length, plain.type};
  encoded.encodedFrom = plain.elements;
  hadamard::encode(plain.type, plain.data, storage.get(), plain.elements, seed);
  if (mayOverflow(plain.type, encoded.bucket.whole(), group_.ranks)) {
    request.exact = true;  // which also tells the other ranks to do without the transform
    return run(request);
  }
  const Outcome outcome = run(encoded);
  if (!outcome.againEncoded) {
    hadamard::decode(plain.type, storage.get(), plain.data, plain.elements, seed);
  }
  return outcome;
}

}  // namespace optireduce
