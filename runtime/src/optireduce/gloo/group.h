// The OptiReduce side of one Gloo context.
#pragma once

#include "gloo/context.h"
#include "gloo/transport/unbound_buffer.h"
#include "optireduce/gloo/encoding.h"
#include "optireduce/stripes.h"

namespace optireduce {

// A sum in words, as an error about ranks that differ shows it.
std::string describeSum(size_t elements, ElementType type);

class Group {
 public:
  // On first use every rank of the context must call this, as with any collective.
  static Group& of(const std::shared_ptr<gloo::Context>& context);
  static void release(const gloo::Context& context);
  ~Group();

  // Blocks until the bucket holds the sum. Any number of threads may be in here.
  void allreduce(const Bucket& bucket, uint32_t tag, std::chrono::milliseconds timeout);
  // The same for the other patterns. Unless it is a broadcast, the bucket is a shard for each rank,
  // each a whole number of chunks, in the order that placeOf() gives.
  void exchange(const Bucket& bucket, Pattern pattern, const std::string& call, uint32_t tag,
                std::chrono::milliseconds timeout);
  size_t chunkBytes() const { return shape_.chunkBytes; }
  int placeOf(int rank) const { return Layout(shape_, shape_.ranks, 0).ownedBy(rank).first; }
  // For a collective that Gloo is to carry. Throws unless every rank is in the same one.
  void compare(const std::string& call, uint32_t tag, std::chrono::milliseconds timeout);
  // Ends the operations in progress with an error, here and on the other ranks.
  void abort();

 private:
  void connect(const std::shared_ptr<gloo::Context>& context);
  void testPath(std::chrono::milliseconds timeout, bool hasSecondNic);
  Outcome run(const Request& request, std::chrono::milliseconds timeout, const char* advice = "");
  void linger();
  void noticeDepartures();

  std::mutex mutex_;
  bool tried_ = false;
  std::exception_ptr setUpFailure_;
  std::optional<Stripes> stripes_;
  GroupShape shape_;
  std::optional<Encoding> encoding_;
  std::chrono::milliseconds longestLinger_{0};
  // A receive for each peer that nothing will ever satisfy: it fails when the peer's TCP
  // connection closes, which tells a dead rank from a late one at once.
  std::vector<std::unique_ptr<gloo::transport::UnboundBuffer>> departures_;
  char neverReceived_ = 0;
};

}  // namespace optireduce
