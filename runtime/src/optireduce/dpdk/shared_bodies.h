// Sums in packet buffers of their own. Each is copied and checksummed once, and is then the second
// segment of every peer's frame. Nothing is sent from the tensor itself: a NIC reads its buffers at
// a time that DPDK does not tell, and a tensor may be freed as soon as its sum is handed back.
#pragma once

#include <rte_mbuf.h>

#include <array>

#include "optireduce/dpdk/port.h"

namespace optireduce {

class SharedBodies {
 public:
  struct Body {
    Label label;
    rte_mbuf* buffer = nullptr;
    Segment segment;
  };

  SharedBodies(rte_mempool* pool, const FrameSource& source) : pool_(pool), source_(source) {}
  SharedBodies(const SharedBodies&) = delete;
  ~SharedBodies() {
    for (Body& body : bodies_) rte_pktmbuf_free(body.buffer);
  }

  // With a reference to its buffer for the caller. None if the pool is empty.
  const Body* take(const Label& label, Bytes bytes, size_t chunkBytes) {
    Body& body = bodies_[label.offset / chunkBytes % bodies_.size()];
    if (body.label == label) {
      ++reused;
    } else {
      rte_mbuf* buffer = rte_pktmbuf_alloc(pool_);
      if (!buffer) return nullptr;
      rte_pktmbuf_free(body.buffer);
      buffer->data_len = bytes.size;
      body = {label, buffer, writeSegment(rte_pktmbuf_mtod(buffer, uint8_t*), source_, bytes)};
    }
    rte_mbuf_refcnt_update(body.buffer, 1);
    return &body;
  }

  uint64_t reused = 0;

 private:
  rte_mempool* pool_;
  const FrameSource& source_;
  std::array<Body, Port::kSharedBodies> bodies_;
};

}  // namespace optireduce
