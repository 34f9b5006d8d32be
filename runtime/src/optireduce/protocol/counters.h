#pragma once

#include <cstdint>
#include <initializer_list>

namespace optireduce {

struct StageCounters {
  uint64_t bytesExpected = 0;
  uint64_t bytesLost = 0;
  uint64_t bytesOutOfSync = 0;  // came twice, or after their stage had ended
};

struct Counters {
  uint64_t operations = 0;
  uint64_t operationsInexact = 0;
  uint64_t operationsSkipped = 0;
  uint64_t operationsDiverged = 0;  // some rank's result is not the others'
  uint64_t operationsEncoded = 0;
  uint64_t operationsPartial = 0;  // some rank's stand-in took part
  // This rank's buckets that missed their sum, and those of them that have joined a later one.
  uint64_t bucketsLate = 0, bucketsMadeUp = 0;
  uint64_t largestLag = 0;
  StageCounters stage[2];  // reducing, and spreading the sums
  uint64_t earlyTimeouts = 0;
  uint64_t hardTimeouts = 0;
  uint64_t rateCuts = 0;
  uint64_t packetsSent = 0;
  uint64_t packetsThroughMemory = 0;  // of those sent
  uint64_t packetsSharingACopy = 0;   // of those through memory
  uint64_t packetsReceived = 0;
  uint64_t packetsRepaired = 0;
  uint64_t packetsRejected = 0;  // malformed, or from another job
  uint64_t scratchBytes = 0;
  double secondsWaited = 0;  // for late ranks to enter
  // Of the latest operation.
  double boundMs = 0;  // 0 if it had no deadline
  uint64_t incast = 0;
  uint64_t groups = 0;
  uint64_t threads = 0;

  void count(bool inexact, bool skipped, bool encoded, uint64_t stripes) {
    ++operations;
    operationsInexact += inexact;
    operationsSkipped += skipped;
    operationsEncoded += encoded;
    threads = stripes;
  }
  // Takes in a further engine's. The first takes part in every collective, and has the rest.
  void addTraffic(const Counters& other) {
    for (int index : {0, 1}) {
      stage[index].bytesExpected += other.stage[index].bytesExpected;
      stage[index].bytesLost += other.stage[index].bytesLost;
      stage[index].bytesOutOfSync += other.stage[index].bytesOutOfSync;
    }
    for (auto field :
         {&Counters::earlyTimeouts, &Counters::hardTimeouts, &Counters::rateCuts,
          &Counters::packetsSent, &Counters::packetsThroughMemory, &Counters::packetsSharingACopy,
          &Counters::packetsReceived, &Counters::packetsRepaired, &Counters::packetsRejected,
          &Counters::scratchBytes}) {
      this->*field += other.*field;
    }
  }
};

}  // namespace optireduce
