// Each thread's scopes, of autocast and of its calls' options, and what a schema's policy makes of
// them.
#pragma once

#include <absl/container/inlined_vector.h>

#include "core/src/registry/arguments.hpp"

namespace tenon::core {

struct AutocastSetting {
  const Driver* type = nullptr;
  bool enabled = false;
  tenon_dtype dtype = TENON_NO_DTYPE;  // Until a scope names one, each device has its default.
  tenon_upcast upcast = TENON_UPCAST_DEFAULT;
};

// The state of all device types within one scope.
struct AutocastState {
  absl::InlinedVector<AutocastSetting, 4> settings;
  uint32_t options = 0;  // TENON_CALL_*
};

void push_autocast(const Device& device, bool enabled, tenon_dtype dtype);
void push_autocast(const AutocastState& state);
void push_upcast(const Device& device, tenon_upcast upcast);
void push_options(uint32_t on, uint32_t off);
void pop_autocast();
AutocastState current_autocast();
AutocastSetting autocast_of(const Device& device);
uint32_t current_options();

// The TENON_CALL_* flags of this thread's calls on `device`.
uint32_t call_flags(const Device& device);

// Gives the calls that a kernel makes the precision and options of its own call, whose `flags` may
// be from another time, thread or device.
class InheritedFlags {
 public:
  InheritedFlags(const Device& device, uint32_t flags);
  ~InheritedFlags();
  InheritedFlags(const InheritedFlags&) = delete;

 private:
  bool pushed_ = false;
};

// tenon_autocast_resolve(). It passes over arguments that the call itself will refuse.
bool resolve_autocast(const Op& op, const Device& device, const tenon_arg* args, uint32_t count,
                      tenon_dtype* dtypes);

}  // namespace tenon::core
