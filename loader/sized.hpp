// Reading and writing the ABI's growable structs.
#pragma once

#include <absl/strings/str_cat.h>
#include <tenon/base.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <tenon/helpers/guard.hpp>

namespace tenon::loader {

// No version of a struct comes near this, so a larger size was never stamped.
inline constexpr uint32_t kMaxStructBytes = 65536;

inline void check_size(uint32_t size, std::string_view what) {
  if (size < 2 * sizeof(uint32_t) || size > kMaxStructBytes || size % sizeof(uint32_t) != 0) {
    throw Error(TENON_INVALID_ARGUMENT, std::string(what) + ": expected `size` to be set with " +
                                            "TENON_SIZED, given " + std::to_string(size));
  }
}

// Copies what this version knows of a struct, and takes the rest as zero.
template <class Struct>
Struct read_sized(const Struct* given, std::string_view what) {
  if (given == nullptr) {
    throw Error(TENON_INVALID_ARGUMENT, std::string(what) + ": expected a struct, given null");
  }
  uint32_t size = 0;
  std::memcpy(&size, given, sizeof(size));
  Struct copy{};
  if (size == sizeof(Struct)) [[likely]] {
    copy = *given;
  } else {
    check_size(size, what);
    // Whole words only: half a pointer is no pointer.
    std::memcpy(&copy, given, std::min<size_t>(size, sizeof(Struct)) & ~(alignof(Struct) - 1));
    copy.size = sizeof(Struct);
  }
  return copy;
}

// Fills in as much of a caller's struct as both sides know, and zeroes the rest of it.
template <class Struct>
void write_sized(Struct value, Struct* target, std::string_view what) {
  value.size = target->size;
  check_size(value.size, what);
  std::memset(target, 0, value.size);
  std::memcpy(target, &value, std::min<size_t>(value.size, sizeof(Struct)));
}

// Refuses flags that change behaviour and are not among `known`.
inline void check_flags(uint32_t flags, uint32_t known, std::string_view what) {
  if (const uint32_t unknown = flags & TENON_REQUIRED_FLAGS & ~known; unknown != 0) [[unlikely]] {
    throw Error(
        TENON_UNSUPPORTED,
        std::string(what) +
            absl::StrCat(": this version of Tenon does not know the flags 0x", absl::Hex(unknown)));
  }
}

// read_sized() and check_flags() together.
template <class Struct>
Struct read_checked(const Struct* given, uint32_t known_flags, std::string_view what) {
  const Struct copy = read_sized(given, what);
  check_flags(copy.flags, known_flags, what);
  return copy;
}

}  // namespace tenon::loader
