// Level Zero objects belong to one context. Another framework shares with Tenon by working in the
// context that Tenon exports.
#include "plugins/common/interop.hpp"
#include "plugins/level_zero/tables.hpp"

namespace tenon::level_zero {
namespace {

using plugin::expect;
using plugin::refuse_kind;

void export_native(Device& device, tenon_native_kind kind, void* object, void** native) {
  switch (kind) {
    case TENON_NATIVE_DEVICE: *native = device.id; break;
    case TENON_NATIVE_CONTEXT: *native = device.platform.context; break;
    case TENON_NATIVE_STREAM: *native = static_cast<Stream*>(object)->share(); break;
    case TENON_NATIVE_MEMORY: *native = object; break;
    default: refuse_kind(kind);
  }
}

// Before version 1.9 a list cannot be asked, and is trusted.
template <class T>
bool matches_or_is_unknown(Driver::OnList<T*> ask, ze_command_list_handle_t list, T expected) {
  T value{};
  return ask == nullptr || ask(list, &value) != ZE_RESULT_SUCCESS || value == expected;
}

Stream* wrap_list(Device& device, ze_command_list_handle_t list) {
  if (list == nullptr) throw Error(TENON_UNSUPPORTED, "Level Zero has no default command list");
  expect(matches_or_is_unknown(ze().zeCommandListGetContextHandle, list, device.platform.context),
         "native: expected a command list in the device's own context, and got one of another");
  expect(matches_or_is_unknown(ze().zeCommandListGetDeviceHandle, list, device.id),
         "native: expected a command list of this device, and got another's");
  expect(matches_or_is_unknown(ze().zeCommandListIsImmediate, list, ze_bool_t{1}),
         "native: expected an immediate command list, and got a regular one");
  return stream_around(device, list);
}

void check_memory(const Device& device, const void* address, uint64_t bytes) {
  const Platform::Owner owner = device.platform.owner_of(address);
  expect(owner.type == ZE_MEMORY_TYPE_DEVICE || owner.type == ZE_MEMORY_TYPE_SHARED,
         "native: expected device or shared memory of the device's context, and got other memory");
  expect(owner.device == device.id || owner.device == nullptr,
         "native: expected this device's memory, and got another's");
  void* base = nullptr;
  size_t size = 0;
  check(ze().zeMemGetAddressRange(device.platform.context, address, &base, &size),
        "zeMemGetAddressRange");
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(base);
  expect(bytes <= size - offset, "bytes: expected a range inside the allocation, and got more");
}

void wrap(Device& device, tenon_native_kind kind, void* native, uint64_t bytes, void** object) {
  switch (kind) {
    case TENON_NATIVE_DEVICE:
      expect(native == device.id, "native: expected the device's own handle, and got another");
      break;
    case TENON_NATIVE_CONTEXT:
      expect(native == device.platform.context,
             "native: expected the context that tenon_device_export() gives, and got another");
      break;
    case TENON_NATIVE_STREAM:
      *object = wrap_list(device, static_cast<ze_command_list_handle_t>(native));
      break;
    case TENON_NATIVE_MEMORY:
      check_memory(device, native, bytes);
      *object = native;
      break;
    default: refuse_kind(kind);
  }
}

void unwrap(Device& device, tenon_native_kind kind, void* object) {
  if (kind == TENON_NATIVE_STREAM) release_stream(device, static_cast<Stream*>(object));
}

}  // namespace

constexpr tenon_interop_table kInteropTable = {
    TENON_SIZED(tenon_interop_table),
    .export_native = slot<export_native>,
    .wrap = slot<wrap>,
    .unwrap = slot<unwrap>,
};

}  // namespace tenon::level_zero
