#include "optireduce/protocol/elements.h"

#include <cmath>
#include <random>

#include "check.h"

namespace {

double valueOf(ElementType type, uint16_t bits) {
  return loadElement(type, reinterpret_cast<uint8_t*>(&bits));
}

uint16_t bitsOf(ElementType type, double value) {
  uint16_t bits;
  storeElement(type, reinterpret_cast<uint8_t*>(&bits), value);
  return bits;
}

}  // namespace

TEST(every_16_bit_value_survives_and_ties_round_to_even) {
  CHECK(valueOf(ElementType::Float16, 0x3c00) == 1 && valueOf(ElementType::Float16, 1) == 0x1p-24);
  CHECK(valueOf(ElementType::BFloat16, 0xc040) == -3);
  for (ElementType type : {ElementType::Float16, ElementType::BFloat16}) {
    for (uint32_t bits = 0; bits < 0xffff; ++bits) {
      const double value = valueOf(type, bits), next = valueOf(type, bits + 1);
      const uint16_t raw = bits;
      const bool risky = mayOverflow(type, {reinterpret_cast<const uint8_t*>(&raw), 2}, 3);
      CHECK(risky || std::isfinite(valueOf(type, bitsOf(type, 3 * value))));
      CHECK(!risky || !std::isfinite(valueOf(type, bitsOf(type, 3.1 * value))));
      CHECK(std::isnan(value) ? std::isnan(valueOf(type, bitsOf(type, value)))
                              : bitsOf(type, value) == bits);
      if (std::isfinite(value) && std::isfinite(next)) {
        CHECK(bitsOf(type, (value + next) / 2) == bits + bits % 2);
      }
    }
  }
  CHECK(bitsOf(ElementType::Float16, 65519) == 0x7bff &&
        bitsOf(ElementType::Float16, 65520) == 0x7c00);
}

TEST(a_sum_adds_in_order_whatever_its_length_and_its_number_of_terms) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const ElementType type = kElementTypes[round % 4];
    const size_t size = sizeOf(type), count = 1 + random() % 1200;
    std::vector<std::vector<uint8_t>> terms(1 + random() % 10, std::vector<uint8_t>(count * size));
    std::vector<const uint8_t*> inputs;
    for (auto& term : terms) {
      for (size_t i = 0; i < count; ++i) {
        storeElement(type, &term[i * size], i ? random() % 20001 / 77.0 - 130 : -0.0);
      }
      inputs.push_back(term.data());
    }
    std::vector<uint8_t> wanted(count * size);
    for (size_t at = 0; at < wanted.size(); at += size) {
      double total = -0.0;
      for (const uint8_t* input : inputs) {
        total += loadElement(type, input + at);
        if (size < 8) total = static_cast<float>(total);
      }
      storeElement(type, &wanted[at], total * 2);
    }
    auto& out = terms[random() % terms.size()];
    sumInto(type, out.data(), inputs, out.size(), 2);
    CHECK(out == wanted);
  }
}

TEST(an_infinity_or_nan_is_seen_wherever_it_lies) {
  for (ElementType type : kElementTypes) {
    for (double special : {INFINITY, -INFINITY, NAN}) {
      for (size_t at : {0, 31, 66}) {
        std::vector<uint8_t> values(67 * sizeOf(type));
        storeElement(type, &values[at * sizeOf(type)], -200);
        CHECK(!mayOverflow(type, {values.data(), values.size()}, 256));
        storeElement(type, &values[at * sizeOf(type)], special);
        CHECK(mayOverflow(type, {values.data(), values.size()}, 256));
      }
    }
  }
}
