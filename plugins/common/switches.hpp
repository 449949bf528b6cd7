// The variables that turn a part of a plugin off.
#pragma once

#include <cstdlib>
#include <string>
#include <tenon/helpers/guard.hpp>

#include "plugin_api/text/typed.hpp"

namespace tenon::plugin {

// One that is unset or empty is on. Throws if it is neither on nor off.
inline bool is_switched_on(const std::string& variable) {
  const char* given = secure_getenv(variable.c_str());
  if (given == nullptr || text::bare(given).empty()) return true;
  if (const std::optional<bool> on = text::typed_switch(given)) return *on;
  throw Error(TENON_INVALID_ARGUMENT, "`" + variable + "`: expected on or off, given " + given);
}

}  // namespace tenon::plugin
