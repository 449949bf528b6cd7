// What a scatter does with the values that meet in one element.
#pragma once

#include <algorithm>

#include "ops/families/catalog.hpp"

namespace tenon::ops::indexing {

// In the order of the words of `reduce`. scatter.tn has the same numbers.
enum class Reduction : uint8_t { kLast, kAdd, kMul, kMaximum, kMinimum };

inline Reduction reduction_of(const tenon_call& call) {
  const std::string_view word(call.args[4].as.text, call.args[4].count);
  const auto& words = catalog::scatter_reduce_words;
  return static_cast<Reduction>(std::ranges::find(words, word) - words);
}

}  // namespace tenon::ops::indexing
