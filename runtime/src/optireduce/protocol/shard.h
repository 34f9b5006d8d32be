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

// For a bucket that is a part of each row of a table. Both are whole chunks, in bytes.
struct Rows {
  size_t length = 0;  // 0: the bucket is in one piece
  size_t stride = 0;
};

struct Bucket {
  uint8_t* data;
  size_t elements;
  ElementType type;
  Rows rows = {};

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
  Rows rows = {};

  uint32_t count() const { return (whole.size + chunkBytes - 1) / chunkBytes; }
  // The first chunk after this one that does not adjoin it in memory.
  uint32_t endOfRow(uint32_t chunk) const {
    const uint32_t inRow = rows.length / chunkBytes;
    return inRow ? (chunk / inRow + 1) * inRow : count();
  }
  // They must be in one row.
  Span operator[](Range range) const {
    const size_t start = std::min(range.first * chunkBytes, whole.size);
    const size_t gaps = rows.length ? start / rows.length * (rows.stride - rows.length) : 0;
    return {whole.data + start + gaps, std::min(range.size() * chunkBytes, whole.size - start)};
  }
  Span operator[](uint32_t chunk) const { return (*this)[Range{chunk, chunk + 1}]; }
};

}  // namespace optireduce
