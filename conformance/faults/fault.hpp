// Plugins that the suite must catch. Each is the reference plugin with one mistake that a vendor
// could make.
#pragma once

#include "conformance/faults/reference/plugin.hpp"

// Defines the plugin file libtenon_NAME.so, which breaks `rule`. The body alters the Plugin `p` as
// the file is loaded. The build reads these lines: keep each at the margin.
//
// A third argument is for the test: options that it gives to `tenon conform` in place of
// "--quick --filter RULE". With `--timeout` among them, a hang counts as catching the fault.
#define TENON_FAULT(name, ...)                              \
  void plant_##name(Plugin& p);                             \
  const bool known_##name = add_fault(#name, plant_##name); \
  void plant_##name([[maybe_unused]] Plugin& p)

namespace tenon::reference {

bool add_fault(const char* name, void (*plant)(Plugin&)) noexcept;

using plugin::fail;

inline Queue& queue_of(void* stream) { return *static_cast<Queue*>(stream); }
inline Event& event_of(void* event) { return *static_cast<Event*>(event); }

// Fills any slot.
inline constexpr auto kDoesNothing = [](auto...) -> tenon_status { return TENON_OK; };

// Gives an operator's kernel a job that has been tampered with.
void before(Plugin& p, const char* op, void (*tamper)(Job&));

// A queue that no stream knows of, and that takes a moment to start, like a second DMA engine.
Queue& side_engine();

[[noreturn]] void hang();

}  // namespace tenon::reference
