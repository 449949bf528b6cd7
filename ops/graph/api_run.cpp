// The entry points of tenon/fusion.h that run a fusion, or say how it would run.
#include <tenon/cpp/op.hpp>

#include "ops/graph/api.hpp"
#include "ops/graph/operator.hpp"
#include "ops/graph/report.hpp"
#include "ops/graph/rules.hpp"

namespace tenon::ops::fusion {
namespace {

using Arguments = std::array<tenon_arg, Run::kArguments>;

Arguments arguments_of(const tenon_fusion* fusion, const tenon_fusion_args* given) {
  const tenon_fusion_args& args = non_null(given, "`args`");
  // Every version of the struct has these fields.
  if (args.size < offsetof(tenon_fusion_args, state) + sizeof(void*)) {
    detail::refuse("`args`", "its size stamped with TENON_SIZED",
                   "size " + std::to_string(args.size));
  }
  refuse_unknown_flags(args.flags, 0, "`args`");
  return {{{TENON_ARG_TENSORS, args.output_count, {.tensor = args.outputs}},
           {TENON_ARG_TENSORS, args.input_count, {.tensor = args.inputs}},
           {TENON_ARG_INTS, args.size_count, {.integers = args.sizes}},
           args.state != nullptr ? arg::tensor(*args.state) : arg::none(),
           arg::integers(non_null(fusion, "`fusion`").graph.words())}};
}

// Has the core check a run that will not be made.
void check_only(tenon_device* device, const Arguments& args) {
  std::array<tenon_tensor, Run::kArguments> unused;
  check(tenon_op_infer(fusion_operator(), device, args.data(), args.size(), unused.data()));
}

std::vector<tenon_tensor> outputs_of(const tenon_fusion& fusion, tenon_device* device,
                                     Arguments args) {
  args[Run::kOutputs] = args[Run::kState] = arg::none();
  check_only(device, args);
  return fusion.known_outputs.infer(fusion.graph, Run(args.data(), device));
}

const Report* make_report(const tenon_fusion& fusion, tenon_device* device, Arguments args) {
  const Graph& graph = fusion.graph;
  std::vector<tenon_tensor> outputs;
  if (args[Run::kOutputs].as.tensor == nullptr) {
    outputs = outputs_of(fusion, device, args);
    args[Run::kOutputs] = arg::tensors(outputs);
  }
  const tenon_tensor state = blank_state(device);
  if (args[Run::kState].kind == TENON_ARG_NONE && graph.is_random()) {
    args[Run::kState] = arg::tensor(state);
  }
  check_only(device, args);
  const bool upcasts = detail::fetch<uint32_t>(tenon_autocast_get_upcast, device) != 0;
  const tenon_call call = {
      TENON_SIZED(tenon_call),
      .flags = upcasts ? 0U : uint32_t{TENON_CALL_COMPUTE_IN_HALF},
      .args = args.data(),
      .arg_count = Run::kArguments,
      .device = device,
      .device_info = detail::fetch<const tenon_device_info*>(tenon_device_describe, device)};
  return new Report(graph, call);
}

}  // namespace
}  // namespace tenon::ops::fusion

using namespace tenon::ops::fusion;
using tenon::detail::refuse;

tenon_status tenon_fusion_infer(const tenon_fusion* fusion, tenon_device* device,
                                const tenon_fusion_args* args, tenon_tensor* outputs) {
  return tenon::guard(tenon_fail, [&] {
    const Arguments boxed = arguments_of(fusion, args);
    const std::vector<tenon_tensor> inferred = outputs_of(*fusion, device, boxed);
    if (inferred.size() != args->output_count) {
      refuse("fusion: the number of `outputs`", std::to_string(inferred.size()),
             std::to_string(args->output_count));
    }
    std::ranges::copy(inferred, &non_null(outputs, "`outputs`"));
  });
}

tenon_status tenon_fusion_run(const tenon_fusion* fusion, tenon_stream* stream,
                              const tenon_fusion_args* args) {
  return tenon::guard(tenon_fail, [&] {
    const Arguments boxed = arguments_of(fusion, args);
    return tenon_op_call(fusion_operator(), stream, boxed.data(), boxed.size());
  });
}

tenon_status tenon_fusion_plan_create(const tenon_fusion* fusion, tenon_device* device,
                                      const tenon_fusion_args* args,
                                      const tenon_fusion_plan** plan) {
  return tenon::guard(tenon_fail, [&] {
    const Arguments boxed = arguments_of(fusion, args);
    const tenon_fusion_plan*& result = non_null(plan, "`plan`");
    result = make_report(*fusion, device, boxed);
  });
}

tenon_status tenon_fusion_plan_release(const tenon_fusion_plan* plan) {
  delete static_cast<const Report*>(plan);
  return TENON_OK;
}
