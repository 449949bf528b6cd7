// The entry points of tenon/core/registry.h, autocast.h and call_options.h.
#include <cstring>

#include "core/src/api/entry.hpp"
#include "core/src/dispatch/autocast.hpp"
#include "core/src/dispatch/dispatch.hpp"
#include "core/src/dispatch/plan_cache.hpp"
#include "core/src/dispatch/planner.hpp"
#include "core/src/runtime/runtime.hpp"

using namespace tenon::core;

namespace {

Request request_for(tenon_op* op, tenon_device* device, Purpose purpose) {
  Op& found = object_of(op, "op");
  Device& opened = device_of(device);
  return {found, opened, call_flags(opened), purpose};
}

}  // namespace

tenon_status tenon_schema_register(const tenon_schema* schema, tenon_op** op) {
  return api([&] {
    tenon_op* handle = register_schema(schema).handle();
    if (op != nullptr) *op = handle;
  });
}

tenon_status tenon_kernel_register(const tenon_kernel* kernel) {
  return api([&] { register_kernel(kernel); });
}

tenon_status tenon_op_find(const char* name, uint32_t version, tenon_op** op) {
  return api([&] {
    tenon_op*& out = result(op, "op");
    const Op* found = find_op(non_null(name, "name"), version);
    if (found == nullptr) {
      Runtime::get();  // A plugin may define it.
      found = find_op(name, version);
    }
    if (found == nullptr) throw_no_op(name, version);
    out = found->handle();
  });
}

tenon_status tenon_op_list(tenon_op** ops, uint32_t capacity, uint32_t* count) {
  return api([&] {
    uint32_t& out = result(count, "count");
    Runtime::get();
    list_handles(defined_ops(), ops, capacity, out, "ops");
  });
}

tenon_status tenon_op_schema(tenon_op* op, const tenon_schema** schema) {
  return api([&] { result(schema, "schema") = &object_of(op, "op").schema(); });
}

// Flattened, as the frames between here and the kernel would be a quarter of a warm call. What a
// warm call does not run is marked `noinline`.
[[gnu::flatten]] tenon_status tenon_op_call(tenon_op* op, tenon_stream* stream,
                                            const tenon_arg* args, uint32_t count) {
  return api([&] {
    Op& found = object_of(op, "op");
    Stream& on = stream_of(stream);
    call(found, on, PaddedArgs(found, args, count).get());
  });
}

tenon_status tenon_op_infer(tenon_op* op, tenon_device* device, const tenon_arg* args,
                            uint32_t count, tenon_tensor* outputs) {
  return api([&] {
    const Request request = request_for(op, device, Purpose::kInfer);
    non_null(outputs, "outputs");
    const HeldPlan plan(request, PaddedArgs(request.op, args, count).get());
    // A tensor is large, and entries past its rank are never read.
    for (tenon_tensor& output : std::span(outputs, count)) {
      std::memset(&output, 0, offsetof(tenon_tensor, shape));
    }
    for (const auto& [index, output] : plan->outputs) {
      if (index < count) outputs[index] = output;
    }
  });
}

tenon_status tenon_op_accepts(tenon_op* op, tenon_device* device, const tenon_arg* args,
                              uint32_t count, const tenon_kernel** kernel) {
  return api([&] {
    const CallScope scope;
    const Request request = request_for(op, device, Purpose::kExplain);
    const DefaultedArgs all(request.op, PaddedArgs(request.op, args, count).get());
    const Kernel* chosen = own_kernel(request, all.get());
    if (kernel != nullptr) *kernel = chosen != nullptr ? &chosen->abi : nullptr;
  });
}

tenon_status tenon_op_explain(tenon_op* op, tenon_device* device, const tenon_arg* args,
                              uint32_t count, tenon_write_fn write, void* context) {
  return api([&] {
    const CallScope scope;
    non_null(write, "write");
    const Request request = request_for(op, device, Purpose::kExplain);
    const DefaultedArgs all(request.op, PaddedArgs(request.op, args, count).get());
    const Explanation explanation = explain(request, all.get());
    write_text(explanation_json(request.op, request.device, explanation), write, context);
  });
}

tenon_status tenon_fallback_count(tenon_device* device, tenon_op* op, uint64_t* count) {
  return api([&] {
    const Device& counted = object_of(device, "device");
    result(count, "count") =
        op == nullptr ? counted.fallbacks.load() : object_of(op, "op").fallbacks(counted).load();
  });
}

tenon_status tenon_autocast_push(tenon_device* device, uint32_t enabled, tenon_dtype dtype) {
  return api([&] { push_autocast(device_of(device), enabled != 0, dtype); });
}

tenon_status tenon_autocast_pop() { return api(pop_autocast); }

tenon_status tenon_autocast_get(tenon_device* device, uint32_t* enabled, tenon_dtype* dtype) {
  return api([&] {
    const AutocastSetting setting = autocast_of(device_of(device));
    uint32_t& out = result(enabled, "enabled");
    result(dtype, "dtype") = setting.dtype;
    out = setting.enabled ? 1 : 0;
  });
}

tenon_status tenon_autocast_push_upcast(tenon_device* device, tenon_upcast upcast) {
  return api([&] { push_upcast(device_of(device), upcast); });
}

tenon_status tenon_autocast_get_upcast(tenon_device* device, uint32_t* enabled) {
  return api([&] {
    const uint32_t flags = call_flags(device_of(device));
    result(enabled, "enabled") = (flags & TENON_CALL_COMPUTE_IN_HALF) == 0 ? 1 : 0;
  });
}

tenon_status tenon_call_options_push(uint32_t on, uint32_t off) {
  return api([&] { push_options(on, off); });
}

tenon_status tenon_call_options_get(uint32_t* options) {
  return api([&] { result(options, "options") = current_options(); });
}

tenon_status tenon_autocast_snapshot_create(tenon_autocast_snapshot** snapshot) {
  return api([&] {
    tenon_autocast_snapshot*& out = result(snapshot, "snapshot");
    out = make_handle<tenon_autocast_snapshot>(std::make_shared<AutocastState>(current_autocast()));
  });
}

tenon_status tenon_autocast_snapshot_release(tenon_autocast_snapshot* snapshot) {
  return api([&] {
    if (snapshot != nullptr) take_object(snapshot, "snapshot");
  });
}

tenon_status tenon_autocast_push_snapshot(tenon_autocast_snapshot* snapshot) {
  return api([&] { push_autocast(object_of(snapshot, "snapshot")); });
}

tenon_status tenon_autocast_resolve(tenon_op* op, tenon_stream* stream, const tenon_arg* args,
                                    uint32_t count, tenon_dtype* dtypes, uint32_t* changed) {
  return api([&] {
    uint32_t& out = result(changed, "changed");
    const Op& found = object_of(op, "op");
    const Device& device = stream_of(stream).device();
    out = resolve_autocast(found, device, args, count, non_null(dtypes, "dtypes")) ? 1 : 0;
  });
}
