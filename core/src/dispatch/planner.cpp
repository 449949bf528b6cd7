#include "core/src/dispatch/planner.hpp"

#include <algorithm>

#include "core/src/base/settings.hpp"
#include "core/src/dispatch/frame.hpp"
#include "core/src/dispatch/schema_check.hpp"
#include "core/src/registry/patching.hpp"
#include "loader/failure.hpp"

namespace tenon::core {
namespace {

// Leaves the first kernel that accepts in the plan. `trying` is the one that failed, if this
// throws.
void choose_among(Plan& plan, Args args, const Kernel*& trying) {
  const Request& request = plan.request;
  const Frame frame(request.op, request.device, nullptr, args, request.flags);
  for (const Kernel* kernel : patched_kernels(request.op, request.device)) {
    if (std::ranges::count(plan.declined, kernel, &Verdict::kernel) != 0) continue;
    if ((request.flags & TENON_CALL_DETERMINISTIC) != 0 &&
        (kernel->abi.flags & TENON_KERNEL_NONDETERMINISTIC) != 0) {
      plan.declined.push_back({kernel, &request.device, "declined",
                               "its bits may vary, and the call is to be deterministic"});
      continue;
    }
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
      plan.direct = plan.capturable && !plan.misaligned;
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
  if ((plan.request.flags & TENON_CALL_NO_FALLBACK) != 0) {
    refuse_call(", and the call's options forbid running it on the host");
  }
  if (settings().fallback == FallbackPolicy::kError) {
    refuse_call(", and TENON_FALLBACK=error forbids running it on the host");
  }
  try {
    return host_device();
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
    const auto all = patched_kernels(request.op, request.device);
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

std::shared_ptr<Plan> make_plan(const Request& request, Args given, std::vector<Verdict> declined) {
  const DefaultedArgs defaulted(request.op, given);
  const Args args = defaulted.get();
  auto plan = std::make_shared<Plan>(request);
  plan->takes_defaults = request.op.defaults().apply_to(given);
  plan->declined = std::move(declined);
  if (request.purpose == Purpose::kInfer) {
    infer_outputs(*plan, args);
    return plan;
  }
  check_call(*plan, args);
  if (plan->no_work) return plan;
  std::vector<Verdict> verdicts;
  find_runner(*plan, args, verdicts);
  if (plan->kernel == nullptr) plan->fallbacks = &request.op.fallbacks(request.device);
  return plan;
}

const Kernel* own_kernel(const Request& request, Args args) {
  Plan plan(request);
  check_call(plan, args);
  if (plan.no_work) return nullptr;
  const Kernel* trying = nullptr;
  choose(plan, args, trying);
  if (plan.kernel == nullptr) {
    fail(TENON_DECLINED, request.op.name(), ": no kernel runs this call on ", request.device.id(),
         " (", list_reasons(plan.declined), ")");
  }
  return plan.kernel;
}

Explanation explain(const Request& request, Args args) {
  Plan plan(request);
  check_call(plan, args);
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
