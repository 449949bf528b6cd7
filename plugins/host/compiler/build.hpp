// From a kernel's source to a shared library.
#pragma once

#include <span>
#include <string>

#include "plugins/host/compiler/command.hpp"
#include "plugins/host/compiler/library.hpp"

namespace tenon::host {

// What decides a library besides its source, the caller's options and the command.
std::string build_identity();

// `source` begins with the prelude. Throws TENON_INVALID_ARGUMENT with the compiler's log.
LibraryImage build_library(const CompilerCommand& compiler, const std::string& source,
                           std::span<const char* const> options);

}  // namespace tenon::host
