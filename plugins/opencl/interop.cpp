// OpenCL objects belong to one context. Another framework shares with Tenon by working in the
// context that Tenon exports.
#include "plugins/common/interop.hpp"
#include "plugins/opencl/stream.hpp"
#include "plugins/opencl/tables.hpp"

namespace tenon::opencl {
namespace {

using plugin::expect;
using plugin::refuse_kind;

void export_native(Device& device, tenon_native_kind kind, void* object, void** native) {
  switch (kind) {
    case TENON_NATIVE_DEVICE: *native = device.id; break;
    case TENON_NATIVE_CONTEXT: *native = device.context.get(); break;
    case TENON_NATIVE_STREAM: *native = static_cast<Stream*>(object)->share(); break;
    case TENON_NATIVE_MEMORY: *native = object; break;
    default: refuse_kind(kind);
  }
}

Stream* wrap_queue(Device& device, cl_command_queue queue) {
  if (queue == nullptr) throw Error(TENON_UNSUPPORTED, "OpenCL has no default command queue");
  const auto get = cl().clGetCommandQueueInfo;
  expect(get_value<cl_context>(get, queue, CL_QUEUE_CONTEXT) == device.context.get(),
         "native: expected a command queue in the device's own context, and got one of another");
  const auto properties = get_value<cl_command_queue_properties>(get, queue, CL_QUEUE_PROPERTIES);
  expect((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0,
         "native: expected an in-order command queue, and got an out-of-order one");
  check(cl().clRetainCommandQueue(queue), "clRetainCommandQueue");
  auto* stream = new Stream(device, Owned<cl_command_queue>(queue));
  stream->share();
  return stream;
}

void wrap(Device& device, tenon_native_kind kind, void* native, uint64_t /*bytes*/, void** object) {
  switch (kind) {
    case TENON_NATIVE_DEVICE:
      expect(native == device.id, "native: expected the device's cl_device_id, and got another");
      break;
    case TENON_NATIVE_CONTEXT:
      expect(native == device.context.get(),
             "native: expected the context that tenon_device_export() gives, and got another");
      break;
    case TENON_NATIVE_STREAM:
      *object = wrap_queue(device, static_cast<cl_command_queue>(native));
      break;
    case TENON_NATIVE_MEMORY: *object = native; break;  // OpenCL cannot say whose an address is.
    default: refuse_kind(kind);
  }
}

void unwrap(Device& /*device*/, tenon_native_kind kind, void* object) {
  if (kind == TENON_NATIVE_STREAM) delete static_cast<Stream*>(object);
}

}  // namespace

constexpr tenon_interop_table kInteropTable = {
    TENON_SIZED(tenon_interop_table),
    .export_native = slot<export_native>,
    .wrap = slot<wrap>,
    .unwrap = slot<unwrap>,
};

}  // namespace tenon::opencl
