// JSON as the command prints it.
#pragma once

#include <iostream>
#include <nlohmann/json.hpp>

namespace tenon::text {

using Json = nlohmann::ordered_json;

// Only printable ASCII comes out, so this too is safe on a terminal. Bytes that are not UTF-8
// become U+FFFD.
inline void print_json(const Json& json) {
  std::cout << json.dump(2, ' ', true, Json::error_handler_t::replace) << '\n';
}

}  // namespace tenon::text
