// Taking in what a caller gives to tenon/ops/custom.h.
#pragma once

#include <tenon/base.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <tenon/helpers/guard.hpp>

namespace tenon::ops::custom {

[[noreturn]] inline void refuse_given(const std::string& argument, const std::string& expected,
                                      const std::string& given) {
  throw Error(TENON_INVALID_ARGUMENT,
              "`" + argument + "`: expected " + expected + ", given " + given);
}

// A copy of a struct that may be older or newer, by the rules of tenon/base.h.
template <class Struct>
Struct read_given(const Struct* given, const std::string& argument) {
  if (given == nullptr) refuse_given(argument, "a struct", "null");
  if (given->size < sizeof(given->size) + sizeof(given->flags)) {
    refuse_given(argument + ".size", "the size of the struct", std::to_string(given->size));
  }
  refuse_unknown_flags(given->flags, 0, ("`" + argument + "`").c_str());
  Struct copy{};
  // Whole words only, as in the core: half a pointer is no pointer.
  std::memcpy(&copy, given, std::min<size_t>(given->size, sizeof(copy)) & ~(alignof(Struct) - 1));
  copy.size = sizeof(copy);
  return copy;
}

}  // namespace tenon::ops::custom
