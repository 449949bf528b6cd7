// A plugin's side of the C boundary: the core's services, and slots that let no exception out.
#pragma once

#include <tenon/plugin.h>

#include <string>
#include <string_view>
#include <tenon/helpers/guard.hpp>
#include <utility>

namespace tenon::plugin {

// The body of `tenon_plugin_entry`. `self` lives as long as the process.
tenon_status enter(const tenon_host* core, const tenon_plugin& self, const tenon_plugin** plugin);

// Valid once `enter` has run.
const tenon_host& host();

tenon_status fail(tenon_status status, const char* message);
void log(tenon_log_level level, const std::string& message);

// The body of `get_table`, for a plugin whose tables are all of version 1. `find` gives null for a
// name that it does not know, and throws to say why a table is missing.
template <class Device, const void* (*find)(Device&, std::string_view)>
tenon_status get_table(void* /*self*/, void* device, const char* name, uint32_t version,
                       const void** table) noexcept {
  return guard(fail, [&] {
    if (version == 1) *table = find(*static_cast<Device*>(device), name);
  });
}

namespace detail {

// Turns an argument of a slot into a parameter of the function behind it.
template <class To, class From>
To unpack(From value) {
  if constexpr (std::is_reference_v<To>) {
    return *static_cast<std::remove_reference_t<To>*>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <auto Body>
struct Slot;

template <class Result, class... Params, Result (*Body)(Params...)>
struct Slot<Body> {
  template <class... Args>
  static tenon_status call(Args... args) noexcept {
    return guard(fail, [&] { return Body(unpack<Params>(args)...); });
  }

  template <class... Args>
  using Pointer = tenon_status (*)(Args...);

  template <class... Args>
  constexpr operator Pointer<Args...>() const {
    return &call<Args...>;
  }
};

}  // namespace detail

// Fills a slot of a table with a function that throws to fail, and returns a status or nothing.
// Where the slot has `void*`, the function may take a typed pointer or a reference:
//
//   void synchronize(Device& device, Stream& stream);
//   const tenon_stream_table kTable = {..., .synchronize = slot<synchronize>};
template <auto Body>
inline constexpr detail::Slot<Body> slot{};

}  // namespace tenon::plugin
