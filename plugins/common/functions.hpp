// How every plugin's `get_function` refuses a name or a list of parameters.
#pragma once

#include <tenon/plugin/compiler.h>

#include <string>
#include <tenon/helpers/guard.hpp>

namespace tenon::plugin {

[[noreturn]] inline void refuse_function(const std::string& name) {
  throw Error(TENON_NOT_FOUND, "the program has no function " + name);
}

[[noreturn]] inline void refuse_parameter_count(const std::string& name, size_t declared,
                                                size_t given) {
  throw Error(TENON_INVALID_ARGUMENT, "count: expected the " + std::to_string(declared) +
                                          " parameters of " + name + ", and got " +
                                          std::to_string(given));
}

[[noreturn]] inline void refuse_parameter(const std::string& name, size_t index,
                                          tenon_value_kind given) {
  const bool address = given == TENON_VALUE_ADDRESS;
  throw Error(TENON_INVALID_ARGUMENT,
              "kinds[" + std::to_string(index) + "]: that parameter of " + name + " is not " +
                  (address ? "an address" : "a value of " + std::to_string(given) + " bytes"));
}

}  // namespace tenon::plugin
