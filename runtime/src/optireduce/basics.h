// Vocabulary shared by the whole runtime.
#pragma once

#include <endian.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

namespace optireduce {

using Duration = std::chrono::nanoseconds;
// Time is passed in as a distance from an arbitrary start, so that tests can supply their own.
using Time = Duration;

struct Bytes {
  const uint8_t* data = nullptr;
  size_t size = 0;
};

template <typename... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

// Every failure is one of these; it reaches Python as an exception.
class Error : public std::runtime_error {
 public:
  template <typename... Parts>
  explicit Error(const Parts&... parts) : std::runtime_error(text(parts...)) {}
};

inline std::string trimmed(const std::string& value) {
  const char* blanks = " \t\r\n\v\f";
  const size_t first = value.find_first_not_of(blanks);
  if (first == std::string::npos) return "";
  return value.substr(first, value.find_last_not_of(blanks) - first + 1);
}

template <typename Number>
Number readAt(const uint8_t* at) {
  Number value;
  std::memcpy(&value, at, sizeof value);
  return value;
}
template <typename Number>
void writeAt(uint8_t* at, Number value) {
  std::memcpy(at, &value, sizeof value);
}

// Big-endian, as on the wire.
inline void put16(uint8_t* at, uint16_t value) { writeAt<uint16_t>(at, htobe16(value)); }
inline void put32(uint8_t* at, uint32_t value) { writeAt<uint32_t>(at, htobe32(value)); }
inline void put64(uint8_t* at, uint64_t value) { writeAt<uint64_t>(at, htobe64(value)); }
inline uint16_t get16(const uint8_t* at) { return be16toh(readAt<uint16_t>(at)); }
inline uint32_t get32(const uint8_t* at) { return be32toh(readAt<uint32_t>(at)); }
inline uint64_t get64(const uint8_t* at) { return be64toh(readAt<uint64_t>(at)); }

}  // namespace optireduce
