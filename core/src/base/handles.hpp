// The handles of the C API. Each is an index and a generation, not a pointer, so one that is
// released, made up or of another kind is refused without touching freed memory.
#pragma once

#include <tenon/tenon.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

namespace tenon::core {

class Device;
class Event;
class Graph;
class Op;
class Program;
class Stream;
struct AutocastState;
struct Function;

enum class HandleKind : uint8_t {
  kDevice = 1,
  kStream,
  kEvent,
  kGraph,
  kProgram,
  kFunction,
  kOp,
  kSnapshot
};

template <class T, HandleKind Kind>
struct HandleIs {
  using Object = T;
  static constexpr HandleKind kKind = Kind;
};

template <class Handle>
struct HandleTraits;
// clang-format off
template <> struct HandleTraits<tenon_device> : HandleIs<Device, HandleKind::kDevice> {};
template <> struct HandleTraits<tenon_stream> : HandleIs<Stream, HandleKind::kStream> {};
template <> struct HandleTraits<tenon_event> : HandleIs<Event, HandleKind::kEvent> {};
template <> struct HandleTraits<tenon_graph> : HandleIs<Graph, HandleKind::kGraph> {};
template <> struct HandleTraits<tenon_program> : HandleIs<Program, HandleKind::kProgram> {};
template <> struct HandleTraits<tenon_function> : HandleIs<Function, HandleKind::kFunction> {};
template <> struct HandleTraits<tenon_op> : HandleIs<Op, HandleKind::kOp> {};
template <> struct HandleTraits<tenon_autocast_snapshot> : HandleIs<AutocastState, HandleKind::kSnapshot> {};
// clang-format on

template <class Handle>
using ObjectOf = typename HandleTraits<Handle>::Object;

namespace handles {

// From the top: 8 bits of kind, 32 of generation, 24 of index.
inline constexpr int kKindShift = 56;
inline constexpr int kIndexBits = 24;
inline constexpr uint64_t kChunkSize = 1 << (kIndexBits / 2);

struct Entry {
  std::atomic<uint64_t> handle{0};
  uint32_t generation = 0;
  void* object = nullptr;
  std::shared_ptr<void> owner;
};

// Chunks never move and are never freed, so a lookup takes no lock.
inline std::array<std::atomic<Entry*>, kChunkSize> chunks{};

inline Entry* find(const void* handle, HandleKind kind) noexcept {
  const auto value = reinterpret_cast<uintptr_t>(handle);
  Entry* chunk = chunks[value / kChunkSize % kChunkSize].load(std::memory_order_acquire);
  if (chunk == nullptr || value >> kKindShift != static_cast<uint64_t>(kind)) return nullptr;
  Entry& entry = chunk[value % kChunkSize];
  return entry.handle.load(std::memory_order_acquire) == value ? &entry : nullptr;
}

void* add(HandleKind kind, void* object, std::shared_ptr<void> owner);
std::shared_ptr<void> remove(const void* handle, HandleKind kind, const char* argument);
[[noreturn, gnu::noinline]] void refuse_handle(const void* handle, HandleKind kind,
                                               const char* argument);

}  // namespace handles

// A handle that shares ownership of the object.
template <class Handle>
Handle* make_handle(const std::shared_ptr<ObjectOf<Handle>>& object) {
  return static_cast<Handle*>(handles::add(HandleTraits<Handle>::kKind, object.get(), object));
}

// A handle to an object that outlives it.
template <class Handle>
Handle* make_handle(ObjectOf<Handle>& object) {
  return static_cast<Handle*>(handles::add(HandleTraits<Handle>::kKind, &object, nullptr));
}

// Null unless the handle is live.
template <class Handle>
ObjectOf<Handle>* find_object(const Handle* handle) noexcept {
  const handles::Entry* entry = handles::find(handle, HandleTraits<Handle>::kKind);
  return entry != nullptr ? static_cast<ObjectOf<Handle>*>(entry->object) : nullptr;
}

template <class Handle>
ObjectOf<Handle>& object_of(const Handle* handle, const char* argument) {
  ObjectOf<Handle>* object = find_object(handle);
  if (object == nullptr) [[unlikely]] {
    handles::refuse_handle(handle, HandleTraits<Handle>::kKind, argument);
  }
  return *object;
}

// Ends a handle, and gives its share of the object.
template <class Handle>
std::shared_ptr<ObjectOf<Handle>> take_object(const Handle* handle, const char* argument) {
  return std::static_pointer_cast<ObjectOf<Handle>>(
      handles::remove(handle, HandleTraits<Handle>::kKind, argument));
}

}  // namespace tenon::core
