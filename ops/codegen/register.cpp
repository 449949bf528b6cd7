#include "ops/codegen/register.hpp"

#include <tenon/operators.h>
#include <tenon/helpers/guard.hpp>

#include "ops/codegen/prepared.hpp"

namespace tenon::ops {
namespace {

using portable::Prepared;

tenon_status prepare(void* self, const tenon_call* call, void** state) {
  return guard(tenon_fail, [&] {
    if (is_host(call->device)) throw Error(TENON_DECLINED, "the host has kernels of its own");
    const char* language = nullptr;
    const tenon_status status = tenon_device_language(call->device, &language);
    if (status == TENON_UNSUPPORTED) throw Error(TENON_DECLINED, "the device has no compiler");
    if (status != TENON_OK) throw Error(status, tenon_last_error());
    *state = new Prepared(Prepared::fitted(*call, reinterpret_cast<portable::PlanFunction*>(self)));
  });
}

tenon_status run(void* /*self*/, void* state, const tenon_call* call) {
  return static_cast<const Prepared*>(state)->run(*call);
}

void release(void* /*self*/, void* state) { delete static_cast<Prepared*>(state); }

}  // namespace

bool is_host(tenon_device* device) {
  return std::string_view(tenon_device_id(device)).starts_with("host:");
}

void register_portable_kernel(const char* op, portable::PlanFunction* plan) {
  const tenon_kernel kernel = {TENON_SIZED(tenon_kernel),
                               .op = op,
                               .op_version = TENON_OPERATORS_VERSION,
                               .priority = TENON_PRIORITY_PORTABLE,
                               .name = "portable",
                               .self = reinterpret_cast<void*>(plan),
                               .prepare = prepare,
                               .run = run,
                               .release = release,
                               .source = "tenon_ops"};
  const tenon_status status = tenon_kernel_register(&kernel);
  if (status != TENON_OK) throw Error(status, tenon_last_error());
}

}  // namespace tenon::ops
