#include "ops/graph/operator.hpp"

#include <tenon/cpp/op.hpp>

#include "ops/graph/executable.hpp"

namespace tenon::ops::fusion {
namespace {

constexpr std::array<tenon_param, Run::kArguments> kParams = {{
    {"outputs", TENON_ARG_TENSORS, TENON_PARAM_OUT},
    {"inputs", TENON_ARG_TENSORS, TENON_PARAM_IN | TENON_PARAM_HOST_SCALAR | TENON_PARAM_IN_PLACE},
    {"sizes", TENON_ARG_INTS},
    {"state", TENON_ARG_TENSOR, TENON_PARAM_IN | TENON_PARAM_OUT | TENON_PARAM_OPTIONAL},
    {"graph", TENON_ARG_INTS},
}};

tenon_status check_run(void* /*self*/, const tenon_call* call, tenon_inference* /*inference*/) {
  return guard(tenon_fail, [&] {
    const Run run(call->args, call->device);
    infer_shapes(Graph(run.graph), run);
  });
}

tenon_status prepare(void* /*self*/, const tenon_call* call, void** state) {
  return guard(tenon_fail, [&] {
    const Run run(call->args, call->device);
    *state = new Executable(make_schedule(Graph(run.graph), run, call->flags), *call);
  });
}

tenon_status run_prepared(void* /*self*/, void* state, const tenon_call* call) {
  return guard(tenon_fail, [&] { static_cast<const Executable*>(state)->run(*call); });
}

void release(void* /*self*/, void* state) { delete static_cast<Executable*>(state); }

tenon_op* register_operator() {
  check(tenon_ops_register());
  // The schema comes first. If the name is taken, the kernel must not join another's operator.
  const Op op =
      Op::define({TENON_SIZED(tenon_schema), .flags = TENON_SCHEMA_INTERNAL, .name = kOperatorName,
                  .version = 1, .params = kParams.data(), .param_count = kParams.size(),
                  .fault = "an integer was divided by zero", .check = check_run});
  register_kernel({TENON_SIZED(tenon_kernel), .op = kOperatorName, .op_version = 1,
                   .priority = TENON_PRIORITY_PORTABLE, .name = "portable", .prepare = prepare,
                   .run = run_prepared, .release = release, .source = "tenon_ops"});
  return op.get();
}

}  // namespace

tenon_op* fusion_operator() {
  static tenon_op* const op = register_operator();
  return op;
}

}  // namespace tenon::ops::fusion
