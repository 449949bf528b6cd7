#include "core/src/dispatch/schema_check.hpp"

#include <absl/strings/match.h>

#include <algorithm>
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include "core/src/dispatch/frame.hpp"
#include "loader/failure.hpp"

namespace tenon::core {
namespace {

struct Inferred {
  std::vector<tenon_tensor> outputs;
  bool no_work = false;
};

void hold_against(const Op& op, uint32_t index, const tenon_tensor& wanted,
                  const tenon_tensor& given) {
  if (given.dtype != wanted.dtype) {
    refuse_argument(op, index, 0, "dtype " + dtype_name(wanted.dtype), dtype_name(given.dtype));
  }
  if (!std::ranges::equal(shape_of(given), shape_of(wanted))) {
    refuse_argument(op, index, 0, "shape " + list_text(shape_of(wanted)),
                    list_text(shape_of(given)));
  }
}

Inferred run_schema(const Request& request, Args args) {
  const Op& op = request.op;
  const tenon_schema& schema = op.schema();
  Inferred inferred{std::vector<tenon_tensor>(args.size())};
  if (schema.check == nullptr) return inferred;

  tenon_inference inference = {TENON_SIZED(tenon_inference), .outputs = inferred.outputs.data()};
  const Frame frame(op, request.device, nullptr, args, request.flags);
  loader::forget_cause();
  if (const tenon_status status = schema.check(schema.self, frame.call(), &inference)) {
    const std::string cause = loader::take_cause(status);
    const bool named = absl::StartsWith(cause, op.name() + ":");
    fail(loader::as_failure(status), named ? "" : op.name() + ": ", cause);
  }
  inferred.no_work = inference.no_work != 0;
  for (uint32_t index = 0; index < args.size(); ++index) {
    tenon_tensor& wanted = inferred.outputs[index];
    if ((schema.params[index].flags & TENON_PARAM_OUT) == 0) wanted = {};
    if (wanted.dtype == TENON_NO_DTYPE) continue;
    if (wanted.rank > TENON_MAX_RANK ||
        std::ranges::any_of(shape_of(wanted), [](int64_t size) { return size < 0; })) {
      fail(TENON_FAILED, op.name(), ": its schema inferred an impossible shape");
    }
    if (args[index].kind == TENON_ARG_TENSOR)
      hold_against(op, index, wanted, *args[index].as.tensor);
  }
  return inferred;
}

// Whether it has outputs, and none of them has an element.
bool writes_nothing(const Plan& plan, Args args) {
  const tenon_param* params = plan.request.op.schema().params;
  bool has_outputs = false;
  for (size_t i = 0; i < args.size(); ++i) {
    has_outputs |= (params[i].flags & TENON_PARAM_OUT) != 0 && args[i].kind != TENON_ARG_NONE;
  }
  return has_outputs && std::ranges::none_of(plan.operands, &Operand::writes);
}

}  // namespace

void infer_outputs(Plan& plan, Args args) {
  const Request& request = plan.request;
  check_arguments(request.op, request.device, args, request.purpose);
  Inferred inferred = run_schema(request, args);
  for (uint32_t index = 0; index < args.size(); ++index) {
    tenon_tensor& output = inferred.outputs[index];
    if (output.dtype == TENON_NO_DTYPE) continue;
    output.address = nullptr;
    output.device = request.device.handle();
    set_dense_strides(output);
    if (!extent_of(output)) {
      refuse_argument(request.op, index, UINT32_MAX, "a size that does not overflow",
                      "inputs that make it " + list_text(shape_of(output)));
    }
    plan.outputs.emplace_back(index, output);
  }
}

void check_call(Plan& plan, Args args) {
  const Request& request = plan.request;
  plan.operands = check_arguments(request.op, request.device, args, request.purpose);
  plan.overlap = QuickOverlap(plan.operands);
  plan.misaligned = std::ranges::any_of(plan.operands, &Operand::misaligned);
  if (request.purpose == Purpose::kDerived) return;
  plan.no_work = run_schema(request, args).no_work || writes_nothing(plan, args);
}

}  // namespace tenon::core
