// How every plugin's interop table refuses a native object.
#pragma once

#include <tenon/native.h>

#include <string>
#include <tenon/helpers/guard.hpp>

namespace tenon::plugin {

[[noreturn]] inline void refuse_kind(tenon_native_kind kind) {
  throw Error(TENON_UNSUPPORTED, "there is no native object of kind " + std::to_string(kind));
}

inline void expect(bool holds, const char* otherwise) {
  if (!holds) throw Error(TENON_INVALID_ARGUMENT, otherwise);
}

}  // namespace tenon::plugin
