// A bucket, and the chunks of one packet each that it travels in.
#pragma once

#include <algorithm>

#include "optireduce/protocol/elements.h"

namespace optireduce {

struct Span {
  uint8_t* data;
  size_t size;

  operator Bytes() const { return {data, size}; }
};

struct Bucket {
  uint8_t* data;
  size_t elements;
  ElementType type;

  Span whole() const { return {data, elements * sizeOf(type)}; }
};

// A run of chunks.
struct Range {
  uint32_t first = 0, end = 0;

  uint32_t size() const { return end - first; }
  bool holds(uint32_t chunk) const { return chunk >= first && chunk < end; }
  bool holds(Range part) const { return part.first >= first && part.end <= end; }
  Range within(Range other) const {
    return {std::clamp(first, other.first, other.end), std::clamp(end, other.first, other.end)};
  }
};

struct Chunks {
  Span whole;
  size_t chunkBytes;

  uint32_t count() const { return (whole.size + chunkBytes - 1) / chunkBytes; }
  Span operator[](Range range) const {
    const size_t start = std::min(range.first * chunkBytes, whole.size);
    return {whole.data + start, std::min(range.size() * chunkBytes, whole.size - start)};
  }
  Span operator[](uint32_t chunk) const { return (*this)[Range{chunk, chunk + 1}]; }
};

}  // namespace optireduce
