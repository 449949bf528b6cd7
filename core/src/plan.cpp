#include "core/src/plan.hpp"

#include <absl/strings/match.h>

#include <algorithm>
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include "core/src/frame.hpp"
#include "core/src/runtime.hpp"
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

void infer(Plan& plan, Args args) {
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

void check(Plan& plan, Args args) {
  const Request& request = plan.request;
  plan.operands = check_arguments(request.op, request.device, args, request.purpose);
  plan.overlap = QuickOverlap(plan.operands);
  plan.misaligned = std::ranges::any_of(plan.operands, &Operand::misaligned);
  if (request.purpose == Purpose::kDerived) return;
  plan.no_work = run_schema(request, args).no_work || writes_nothing(plan, args);
}

// Leaves the first kernel that accepts in the plan. `trying` is the one that failed, if this
// throws.
void choose_among(Plan& plan, Args args, const Kernel*& trying) {
  const Request& request = plan.request;
  const Frame frame(request.op, request.device, nullptr, args, request.flags);
  for (const Kernel* kernel : request.op.kernels_for(request.device)) {
    if (std::ranges::count(plan.declined, kernel, &Verdict::kernel) != 0) continue;
    trying = kernel;
    void* state = nullptr;
    tenon_status status = TENON_OK;
    if (kernel->abi.prepare != nullptr) {
      const auto lock = request.device.serialize();
      loader::forget_cause();
      status = kernel->abi.prepare(kernel->abi.self, frame.call(), &state);
    }
    if (status == TENON_OK) {
      plan.kernel = kernel;
      plan.state = state;
      plan.capturable = (kernel->abi.flags & TENON_KERNEL_NO_CAPTURE) == 0;
      return;
    }
    if (status != TENON_DECLINED) throw_kernel_failure(request, *kernel, status);
    plan.declined.push_back({kernel, &request.device, "declined", loader::take_cause(status)});
  }
  trying = nullptr;
}

// A kernel never sees a misaligned address, not even in `prepare`.
void choose(Plan& plan, Args args, const Kernel*& trying) {
  if (!plan.misaligned) return choose_among(plan, args, trying);
  OwnedArgs aligned(args);
  for (const Operand& operand : plan.operands) {
    void*& address = aligned.tensor(operand).address;
    if (operand.misaligned)
      address = offset_by(address, -static_cast<int64_t>(number_of(address) % 16));
  }
  choose_among(plan, aligned.get(), trying);
}

// The host device, if the call may fall back to it.
Device& host_for(const Plan& plan) {
  const auto refuse_call = [&](const std::string& why) {
    const Op& op = plan.request.op;
    std::string reasons = list_reasons(plan.declined);
    // A kernel may have been registered with the wrong version or device type.
    if (const std::string others = plan.declined.empty() ? kernel_targets(op) : "";
        !others.empty()) {
      absl::StrAppend(&reasons, " for version ", op.version(), " there, only for ", others);
    }
    fail(TENON_UNSUPPORTED, op.name(), ": no kernel runs this call on ", plan.request.device.id(),
         " (", reasons, ")", why);
  };
  if (plan.request.device.is_host()) refuse_call("");
  Runtime& runtime = Runtime::get();
  if (runtime.settings().fallback == FallbackPolicy::kError) {
    refuse_call(", and TENON_FALLBACK=error forbids running it on the host");
  }
  try {
    return runtime.host_device();
  } catch (const Error& error) {
    if (error.status() == TENON_INTERRUPTED) throw;
    refuse_call(absl::StrCat(", and the host cannot stand in: ", error.what()));
    throw;
  }
}

// Tries the plan's device, and then the host. Adds what became of each kernel to `verdicts`.
const Device& find_runner(Plan& plan, Args args, std::vector<Verdict>& verdicts) {
  const Request& request = plan.request;
  const Kernel* trying = nullptr;
  const auto add_verdicts = [&](const char* outcome, const std::string& reason) {
    verdicts.insert(verdicts.end(), plan.declined.begin(), plan.declined.end());
    if (trying == nullptr) return;
    verdicts.push_back({trying, &request.device, outcome, reason});
    const auto all = request.op.kernels_for(request.device);
    for (auto later = std::ranges::find(all, trying); ++later < all.end();) {
      verdicts.push_back({*later, &request.device, "outranked", trying->name + " comes first"});
    }
  };
  try {
    choose(plan, args, trying);
  } catch (const Error& error) {
    add_verdicts("failed", error.what());
    throw;
  }
  add_verdicts("chosen", "");
  if (plan.kernel != nullptr) return request.device;

  Device& host = host_for(plan);
  OwnedArgs moved(args);
  moved.move_to(request.device, host);
  Plan on_host({request.op, host, request.flags | TENON_CALL_FALLBACK, Purpose::kDerived});
  on_host.operands = plan.operands;
  on_host.misaligned = plan.misaligned;
  try {
    return find_runner(on_host, moved.get(), verdicts);
  } catch (const Error& error) {
    fail(error.status(), error.what(), ", nor on ", request.device.id(), " (",
         list_reasons(plan.declined), ")");
  }
}

}  // namespace

Plan::~Plan() {
  if (kernel == nullptr || kernel->abi.release == nullptr || request.device.abandoned()) return;
  const auto lock = request.device.serialize();
  kernel->abi.release(kernel->abi.self, state);
}

std::string list_reasons(const std::vector<Verdict>& declined) {
  std::string text;
  for (const Verdict& verdict : declined) {
    absl::StrAppend(&text, text.empty() ? "" : "; ", verdict.kernel->name, ": ", verdict.reason);
  }
  return text.empty() ? "none is registered" : text;
}

void throw_kernel_failure(const Request& request, const Kernel& kernel, tenon_status status) {
  request.device.throw_failure(
      status, absl::StrCat("failed to run ", request.op.name(), " with kernel ", kernel.name));
}

std::shared_ptr<Plan> make_plan(const Request& request, Args args, std::vector<Verdict> declined) {
  auto plan = std::make_shared<Plan>(request);
  plan->declined = std::move(declined);
  if (request.purpose == Purpose::kInfer) {
    infer(*plan, args);
    return plan;
  }
  check(*plan, args);
  if (plan->no_work) return plan;
  std::vector<Verdict> verdicts;
  find_runner(*plan, args, verdicts);
  if (plan->kernel == nullptr) plan->fallbacks = &request.op.fallbacks(request.device);
  return plan;
}

Explanation explain(const Request& request, Args args) {
  Plan plan(request);
  check(plan, args);
  Explanation explanation;
  if (plan.no_work) return {.reason = "the call has no work to do"};
  try {
    explanation.runs_on = &find_runner(plan, args, explanation.verdicts);
  } catch (const Error& error) {
    explanation.reason = error.what();
  }
  return explanation;
}

}  // namespace tenon::core
