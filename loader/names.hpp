// What a plugin, and an operator that it defines, may be called.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <tenon/helpers/guard.hpp>

namespace tenon::loader {

inline constexpr size_t kMaxNameBytes = 63;

inline bool is_plugin_name(std::string_view name) {
  const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
  return !name.empty() && name.size() <= kMaxNameBytes && is_letter(name.front()) &&
         std::ranges::all_of(
             name, [&](char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; });
}

// Why `name` will not do.
inline std::string bad_name(std::string_view name) {
  return "expected up to 63 of a-z, 0-9 and _, a letter first, given \"" +
         std::string(name.substr(0, kMaxNameBytes + 1)) +
         (name.size() > kMaxNameBytes + 1 ? "...\"" : "\"");
}

inline bool has_prefix(std::string_view op) { return op.find("::") != std::string_view::npos; }

// A plugin that took the name of a later standard operator would keep them all from registering.
inline void require_prefix(std::string_view op) {
  if (has_prefix(op)) return;
  throw Error(TENON_INVALID_ARGUMENT,
              "`schema.name`: expected a name with a prefix, such as \"acme::scan\", given \"" +
                  std::string(op) + "\"");
}

}  // namespace tenon::loader
