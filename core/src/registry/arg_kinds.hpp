// What can be said of one argument without knowing its operator.
#pragma once

#include <absl/strings/str_cat.h>
#include <tenon/kernel.h>

#include <array>
#include <span>
#include <string>
#include <utility>

namespace tenon::core {

inline std::string kind_name(tenon_arg_kind kind) {
  static constexpr std::array kNames = {
      "nothing", "a tensor", "a list of tensors", "an integer", "a list of integers", "a float",
      "a dtype", "text"};
  return kind < kNames.size() ? kNames[kind] : absl::StrCat("the unknown kind ", kind);
}

// The tensors of an argument whose pointer and count have been checked.
inline std::span<const tenon_tensor> tensors_of(const tenon_arg& arg) {
  if (arg.kind == TENON_ARG_TENSOR) return {arg.as.tensor, 1};
  if (arg.kind == TENON_ARG_TENSORS) return {arg.as.tensor, arg.count};
  return {};
}

// Whether a list, text or tensor can be read at all.
inline bool is_readable(const tenon_arg& arg) {
  if (arg.kind == TENON_ARG_TENSOR) return arg.as.tensor != nullptr;
  if (arg.kind != TENON_ARG_TENSORS && arg.kind != TENON_ARG_INTS && arg.kind != TENON_ARG_TEXT) {
    return true;
  }
  return arg.count <= TENON_MAX_LIST && (arg.count == 0 || arg.as.tensor != nullptr);
}

// What was expected, and what was given.
inline std::pair<std::string, std::string> why_unreadable(const tenon_arg& arg) {
  if (arg.kind == TENON_ARG_TENSOR || arg.count <= TENON_MAX_LIST) {
    return {kind_name(arg.kind), "null"};
  }
  return {absl::StrCat("a length of at most ", TENON_MAX_LIST), absl::StrCat(arg.count)};
}

}  // namespace tenon::core
