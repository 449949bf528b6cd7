#include "core/src/base/handles.hpp"

#include <vector>

#include "core/src/base/checks.hpp"
#include "core/src/base/process.hpp"

namespace tenon::core::handles {
namespace {

constexpr uint32_t kCapacity = 1U << kIndexBits;

uint32_t used = 0;
std::vector<uint32_t>& vacant() {
  static auto* const indices = new std::vector<uint32_t>;
  return *indices;
}

const char* kind_name(uint64_t kind) {
  static constexpr std::array kNames = {"a device",  "a stream",   "an event",    "a graph",
                                        "a program", "a function", "an operator", "a snapshot"};
  return kind - 1 < kNames.size() ? kNames[kind - 1] : nullptr;
}

}  // namespace

void* add(HandleKind kind, void* object, std::shared_ptr<void> owner) {
  const std::lock_guard lock(table_mutex());
  if (vacant().empty()) {
    if (used == kCapacity) fail(TENON_OUT_OF_MEMORY, "more than ", kCapacity, " handles are live");
    auto& chunk = chunks[used / kChunkSize];
    if (chunk == nullptr) chunk.store(new Entry[kChunkSize], std::memory_order_release);
    vacant().push_back(used++);
  }
  const uint32_t index = vacant().back();
  vacant().pop_back();
  Entry& entry = chunks[index / kChunkSize].load()[index % kChunkSize];
  entry.object = object;
  entry.owner = std::move(owner);
  const uint64_t handle = static_cast<uint64_t>(kind) << kKindShift |
                          uint64_t{++entry.generation} << kIndexBits | index;
  entry.handle.store(handle, std::memory_order_release);
  return reinterpret_cast<void*>(handle);
}

std::shared_ptr<void> remove(const void* handle, HandleKind kind, const char* argument) {
  const std::lock_guard lock(table_mutex());
  Entry* entry = find(handle, kind);
  if (entry == nullptr) refuse_handle(handle, kind, argument);
  vacant().push_back(number_of(handle) % kCapacity);
  entry->handle = 0;
  return std::move(entry->owner);
}

void refuse_handle(const void* handle, HandleKind kind, const char* argument) {
  const char* expected = kind_name(static_cast<uint64_t>(kind));
  const char* given = kind_name(number_of(handle) >> kKindShift);
  if (handle == nullptr) refuse(argument, expected, "null");
  if (given == expected) refuse(argument, expected, "one that has been released");
  if (given != nullptr) refuse(argument, expected, given);
  refuse(argument, expected, hex(handle) + ", which is no handle");
}

}  // namespace tenon::core::handles
