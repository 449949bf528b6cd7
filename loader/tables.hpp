// A device's tables as the core calls them. Each slot carries its own `self`, so a plugin, an
// emulation and a patch can share one table, and a slot that nobody wrapped costs one indirect
// call.
#pragma once

#include <tenon/plugin.h>
#include <tenon/plugin/autocast.h>
#include <tenon/plugin/compiler.h>
#include <tenon/plugin/event.h>
#include <tenon/plugin/graph.h>
#include <tenon/plugin/interop.h>
#include <tenon/plugin/kernels.h>
#include <tenon/plugin/observer.h>
#include <tenon/plugin/peer.h>
#include <tenon/plugin/pinned.h>
#include <tenon/plugin/profiler.h>
#include <tenon/plugin/stream.h>

#include <string>
#include <string_view>

#include "loader/failure.hpp"
#include "loader/sized.hpp"

namespace tenon::loader {

template <class Function>
struct Slot;

template <class... Args>
struct Slot<tenon_status (*)(void*, Args...)> {
  tenon_status (*function)(void*, Args...) = nullptr;
  void* self = nullptr;

  tenon_status operator()(Args... args) const { return function(self, args...); }
  explicit operator bool() const { return function != nullptr; }
};

enum class Provider { kAbsent, kNative, kEmulated };

struct TableState {
  Provider provider = Provider::kAbsent;
  bool patched = false;
  std::string reason;  // Why it is not native, if the plugin said or its table was refused.

  bool native() const { return provider == Provider::kNative; }
};

// The slots of each table, as X(name, required).
// clang-format off
#define TENON_SLOTS_device(X) X(allocate, true) X(free, true) X(copy, true) X(available, false)
#define TENON_SLOTS_stream(X) \
  X(create, true) X(destroy, true) X(copy, true) X(fill, true) X(query, true) X(synchronize, true)
#define TENON_SLOTS_event(X) \
  X(create, true) X(destroy, true) X(record, true) X(wait, true) X(query, true) \
  X(synchronize, true) X(elapsed, false)
#define TENON_SLOTS_pinned(X) X(allocate, true) X(free, true)
#define TENON_SLOTS_peer(X) X(copy, true)
#define TENON_SLOTS_graph(X) X(begin, true) X(end, true) X(launch, true) X(destroy, true)
#define TENON_SLOTS_compiler(X) \
  X(compile, true) X(load, true) X(unload, true) X(get_function, true) X(launch, true) \
  X(max_block_threads, false)
#define TENON_SLOTS_kernels(X) X(list, true)
#define TENON_SLOTS_autocast(X)
#define TENON_SLOTS_profiler(X) X(push, true) X(pop, true)
#define TENON_SLOTS_observer(X) X(begin, true) X(end, true)
#define TENON_SLOTS_interop(X) \
  X(export_native, true) X(wrap, true) X(unwrap, true) X(is_capturing, false) \
  X(capture_id, false) X(watch_capture, false)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define TENON_DECLARE_SLOT(name, required) Slot<decltype(Abi::name)> name;
#define TENON_VISIT_SLOT(name, required) \
  visit.template operator()<&Abi::name, &Self::name>(#name, required);

// `abi` holds the flags and data fields. each_slot() calls
// visit<&Abi::slot, &Table::slot>(name, required).
#define TENON_DEFINE_TABLE(Table, name, known_flags)              \
  struct Table : TableState {                                     \
    using Abi = tenon_##name##_table;                             \
    using Self = Table;                                           \
    static constexpr const char* kName = #name;                   \
    static constexpr uint32_t kKnownFlags = known_flags;          \
    Abi abi{};                                                    \
    TENON_SLOTS_##name(TENON_DECLARE_SLOT) template <class Visit> \
    static void each_slot([[maybe_unused]] const Visit& visit) {  \
      TENON_SLOTS_##name(TENON_VISIT_SLOT)                        \
    }                                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

TENON_DEFINE_TABLE(DeviceTable, device, 0);
TENON_DEFINE_TABLE(StreamTable, stream, 0);
TENON_DEFINE_TABLE(EventTable, event, 0);
TENON_DEFINE_TABLE(PinnedTable, pinned, 0);
TENON_DEFINE_TABLE(PeerTable, peer, 0);
TENON_DEFINE_TABLE(GraphTable, graph, 0);
TENON_DEFINE_TABLE(CompilerTable, compiler, 0);
TENON_DEFINE_TABLE(KernelsTable, kernels, 0);
TENON_DEFINE_TABLE(AutocastTable, autocast, TENON_AUTOCAST_TABLE_COMPUTE_IN_HALF);
TENON_DEFINE_TABLE(ProfilerTable, profiler, 0);
TENON_DEFINE_TABLE(InteropTable, interop, 0);
TENON_DEFINE_TABLE(ObserverTable, observer, 0);

struct Tables {
  DeviceTable device;
  StreamTable stream;
  EventTable event;
  PinnedTable pinned;
  PeerTable peer;
  GraphTable graph;
  CompilerTable compiler;
  KernelsTable kernels;
  AutocastTable autocast;
  ProfilerTable profiler;
  InteropTable interop;
  ObserverTable observer;  // Only patches give it, so each() leaves it out.

  template <class Visit>
  void each(const Visit& visit) {
    visit(device), visit(stream), visit(event), visit(pinned), visit(peer), visit(graph);
    visit(compiler), visit(kernels), visit(autocast), visit(profiler), visit(interop);
  }
};

// Points the table's slots at the functions that `abi` has, and leaves the others.
template <class Table>
void bind_slots(Table& table, const typename Table::Abi& abi, void* self) {
  Table::each_slot([&]<auto Function, auto Member>(const char*, bool) {
    if (abi.*Function != nullptr) table.*Member = {abi.*Function, self};
  });
}

template <class Table>
void provide(Table& table, Provider provider, const typename Table::Abi& abi, void* self) {
  table.provider = provider;
  table.abi = abi;
  bind_slots(table, abi, self);
}

inline constexpr uint32_t kTableVersion = 1;

// Each throws if a data field is wrong.
template <class Abi>
void check_fields(const Abi& /*abi*/) {}
void check_fields(const tenon_compiler_table& abi);
void check_fields(const tenon_autocast_table& abi);

// This version's copy of a plugin's table. Throws unless it is whole.
template <class Table>
typename Table::Abi validate(const void* given) {
  const auto abi =
      read_checked(static_cast<const typename Table::Abi*>(given), Table::kKnownFlags, "the table");
  std::string missing;
  Table::each_slot([&]<auto Function, auto>(const char* name, bool required) {
    if (required && abi.*Function == nullptr) {
      absl::StrAppend(&missing, missing.empty() ? "`" : ", `", name, "`");
    }
  });
  require(missing.empty(), "it lacks ", missing);
  check_fields(abi);
  return abi;
}

struct Plugin;

// Fetches and validates the tables of an opened device. One that is refused stays absent, with the
// reason.
Tables fetch_tables(const Plugin& plugin, void* device);

// The same for the kernels that a plugin brings for other plugins' devices.
KernelsTable fetch_plugin_kernels(const Plugin& plugin);

}  // namespace tenon::loader
