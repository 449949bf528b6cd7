// Launching a program's function: now, or into a capture.
#pragma once

#include "core/src/program/program.hpp"
#include "core/src/stream/stream.hpp"

namespace tenon::core {

// tenon_launch().
void launch(Stream& stream, const Function& function, const tenon_launch_config* config,
            void* const* args);

}  // namespace tenon::core
