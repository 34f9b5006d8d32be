// What a caller asks of a session, and what it gets back.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "optireduce/protocol/layout.h"

namespace optireduce {

struct Residual;

struct Outcome {
  std::optional<std::string> failure;
  // The ranks differed over the Hadamard transform. The bucket is untouched, and every rank is to
  // ask again, with the transform or without it, as this says.
  std::optional<bool> againEncoded = std::nullopt;
  double loss = 0;  // the part of all ranks' values that the result lacks
  bool skipped = false;
};

struct Request {
  Bucket bucket;
  uint32_t tag = 0;
  // Called once. The bucket is the caller's again from then on.
  std::function<void(const Outcome&)> onFinish;
  bool exact = false;  // no deadline may apply, on any rank
  // A path test is exact, and is left out of counters and calibration.
  bool isPathTest = false;
  std::optional<size_t> encodedFrom = std::nullopt;  // the length before the Hadamard transform
  // What the program asked for, in words. All ranks must say the same, and an error quotes them.
  std::string call = {};
  // The data travels some other way. The bucket is empty, and the roll call is all that happens.
  bool onlyRollCall = false;
  Pattern pattern = {};
  bool isStripe = false;  // of a collective, which whoever cut it counts once

  // The rest are for a bucket of gradients with OPTIREDUCE_LATE=carry; see stand_in.h.
  std::shared_ptr<Residual> residual = nullptr;
  double lossScale = 1;
  Time calledAt{0};       // by the wall clock, since the engine's skips its idle time
  bool mayGoOn = false;   // without a late rank's gradients
  bool standsIn = false;  // the request is not the program's
};

}  // namespace optireduce
