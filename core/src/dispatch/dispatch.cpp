#include "core/src/dispatch/dispatch.hpp"

#include "core/src/base/thread_state.hpp"
#include "core/src/dispatch/autocast.hpp"
#include "core/src/dispatch/frame.hpp"
#include "core/src/dispatch/overlap.hpp"
#include "core/src/dispatch/plan_cache.hpp"
#include "core/src/dispatch/planner.hpp"
#include "core/src/dispatch/staging.hpp"
#include "core/src/stream/activity.hpp"
#include "core/src/stream/capture.hpp"
#include "loader/failure.hpp"

namespace tenon::core {
namespace {

void execute(const Plan& plan, Stream& stream, Args args);

void call_derived(Op& op, Stream& stream, Args args, uint32_t flags) {
  const InheritedFlags inherited(stream.device(), flags);
  execute(*HeldPlan({op, stream.device(), flags, Purpose::kDerived}, args), stream, args);
}

// A kernel that declines may accept the next call of this signature, so no choice is remembered.
[[gnu::noinline]] void try_next_kernel(const Plan& plan, Stream& stream, Args args,
                                       const std::string& reason) {
  const Request& request = plan.request;
  std::vector<Verdict> declined = plan.declined;
  declined.push_back({plan.kernel, &request.device, "declined", reason});
  const Request checked{request.op, request.device, request.flags, Purpose::kDerived};
  execute(*make_plan(checked, args, std::move(declined)), stream, args);
}

// Throws unless it has declined. Clean-up could replace the cause, so this comes first.
[[gnu::noinline]] std::string reason_to_decline(const Plan& plan, tenon_status status) {
  if (status != TENON_DECLINED) throw_kernel_failure(plan.request, *plan.kernel, status);
  return loader::take_cause(status);
}

// The thread's cache may drop the plan, and the kernel's state with it, while the graph lives.
[[gnu::cold, gnu::noinline]] void retain(const Plan& plan, Stream& stream) {
  stream.retain(plan.shared_from_this());
}

void run_kernel(const Plan& plan, Stream& stream, Args args) {
  if (stream.driver_is_capturing()) [[unlikely]]
    retain(plan, stream);
  const Request& request = plan.request;
  const tenon_kernel& kernel = plan.kernel->abi;
  std::string reason;
  {
    const Frame frame(request.op, request.device, &stream, args, request.flags);
    const auto lock = request.device.serialize();
    const tenon_status status = kernel.run(kernel.self, plan.state, frame.call());
    if (status == TENON_OK) [[likely]]
      return;
    reason = reason_to_decline(plan, status);
  }
  try_next_kernel(plan, stream, args, reason);
}

void execute(const Plan& plan, Stream& stream, Args args) {
  const Request& request = plan.request;
  const std::vector<size_t> endangered = endangered_inputs(request.op, plan.operands, args);
  if (!plan.capturable) [[unlikely]] {
    if (stream.queue()->capturing()) {
      stream.queue()->refuse_if_capturing(("run " + request.op.name() + " from the host").c_str());
    }
    if (plan.kernel == nullptr) {
      Activity fallback{
          .kind = TENON_ACTIVITY_FALLBACK, .stream = &stream, .name = request.op.name().c_str()};
      observe(
          request.device, [&] { return fallback; },
          [&] { run_on_host(plan, stream, args, call_derived); });
      return;
    }
  }
  if (plan.misaligned || !endangered.empty()) [[unlikely]] {
    return run_on_copies(plan, stream, args, endangered, call_derived);
  }
  run_kernel(plan, stream, args);
}

Activity describe_call(const Plan& plan, const Stream& stream, Args args) {
  Activity activity{.kind = TENON_ACTIVITY_OPERATOR,
                    .stream = &stream,
                    .name = plan.request.op.name().c_str(),
                    .detail = plan.kernel != nullptr ? plan.kernel->name.c_str() : ""};
  for (const Operand& operand : plan.operands) {
    const tenon_tensor& tensor = operand.in(args);
    tenon_access& access = activity.accesses.emplace_back(tenon_access{
        offset_by(tensor.address, operand.extent.begin), operand.extent.bytes(), tensor.device});
    if (operand.reads()) access.flags |= TENON_ACCESS_READ;
    if (operand.writes()) access.flags |= TENON_ACCESS_WRITE;
    if (runs_of(tensor).count > 1) access.flags |= TENON_ACCESS_GAPS;
  }
  return activity;
}

void record(const Plan& plan, Capture& capture, Args args) {
  endangered_inputs(plan.request.op, plan.operands, args);
  const auto frozen = std::make_shared<OwnedArgs>(args);
  frozen->freeze_host_scalars(plan.request.device);
  for (const Operand& operand : plan.operands) capture.keep_alive(operand.in(args).address);
  capture.add(plan.capturable, [kept = plan.shared_from_this(), frozen](Stream& stream) {
    const CallScope scope;
    const InheritedFlags inherited(stream.device(), kept->request.flags);
    execute(*kept, stream, frozen->get());
  });
}

[[gnu::noinline]] void call_slow_path(const Plan& plan, Stream& stream, Args args) {
  if (plan.no_work) return;
  observe(
      stream.device(), [&] { return describe_call(plan, stream, args); },
      [&] {
        if (const auto capture = stream.capture()) return record(plan, *capture, args);
        execute(plan, stream, args);
      });
}

void call_planned(const Plan& plan, Stream& stream, Args args) {
  if (plan.direct && stream.is_plain() && plan.overlap.apart(args)) [[likely]] {
    return run_kernel(plan, stream, args);
  }
  call_slow_path(plan, stream, args);
}

[[gnu::noinline, gnu::flatten]] void call_with_defaults(const Plan& plan, Stream& stream,
                                                        Args args) {
  call_planned(plan, stream, DefaultedArgs(plan.request.op, args).get());
}

}  // namespace

void call(Op& op, Stream& stream, Args args) {
  const HeldPlan held({op, stream.device(), call_flags(stream.device())}, args);
  if (held->takes_defaults) [[unlikely]]
    return call_with_defaults(*held, stream, args);
  call_planned(*held, stream, args);
}

}  // namespace tenon::core
