#include "core/src/dispatch.hpp"

#include <algorithm>

#include "core/src/activity.hpp"
#include "core/src/autocast.hpp"
#include "core/src/capture.hpp"
#include "core/src/frame.hpp"
#include "core/src/plan_cache.hpp"
#include "core/src/staging.hpp"
#include "core/src/thread_state.hpp"
#include "loader/failure.hpp"

namespace tenon::core {
namespace {

// Calls `visit` with the indices of each two operands whose extents intersect, if one is an output.
template <class Visit>
void for_each_collision(const Plan& plan, Args args, const Visit& visit) {
  const std::vector<Operand>& operands = plan.operands;
  const auto begin = [&](size_t i) {
    return number_of(operands[i].in(args).address) + operands[i].extent.begin;
  };
  const auto end = [&](size_t i) { return begin(i) + operands[i].extent.bytes(); };
  if (operands.size() <= TENON_MAX_ARGS) [[likely]] {
    for (size_t out = 0; out < operands.size(); ++out) {
      if (!operands[out].writes()) continue;
      for (size_t other = 0; other < operands.size(); ++other) {
        if (other <= out && operands[other].writes()) continue;
        if (begin(out) < end(other) && begin(other) < end(out)) visit(out, other);
      }
    }
    return;
  }
  // Long lists are swept in address order.
  std::vector<size_t> order(operands.size());
  for (size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::ranges::sort(order, {}, begin);
  std::vector<size_t> open_outputs;
  std::vector<size_t> open_inputs;
  for (const size_t next : order) {
    const auto closed = [&](size_t i) { return end(i) <= begin(next); };
    std::erase_if(open_outputs, closed);
    for (const size_t out : open_outputs) visit(out, next);
    if (operands[next].writes()) {
      std::erase_if(open_inputs, closed);
      for (const size_t in : open_inputs) visit(next, in);
    }
    (operands[next].writes() ? open_outputs : open_inputs).push_back(next);
  }
}

// The inputs that an output would overwrite. Refuses outputs that overlap each other.
std::vector<size_t> endangered_inputs(const Plan& plan, Args args) {
  std::vector<size_t> inputs;
  for_each_collision(plan, args, [&](size_t out_index, size_t other_index) {
    const Operand& out = plan.operands[out_index];
    const Operand& other = plan.operands[other_index];
    const bool in_place = !other.writes() && (other.flags & TENON_PARAM_IN_PLACE) != 0;
    if (in_place && same_view(out.in(args), other.in(args))) return;
    if (interleave(out.in(args), other.in(args))) return;
    if (other.writes()) {
      const Op& op = plan.request.op;
      refuse_argument(op, other.arg, other.item, "an output of its own",
                      absl::StrCat("one that overlaps `", op.schema().params[out.arg].name, "`"));
    }
    inputs.push_back(other_index);
  });
  return inputs;
}

bool capturable(const Plan& plan) {
  return plan.kernel != nullptr && (plan.kernel->abi.flags & TENON_KERNEL_NO_CAPTURE) == 0;
}

void execute(const Plan& plan, Stream& stream, Args args) {
  const Request& request = plan.request;
  const std::vector<size_t> endangered = endangered_inputs(plan, args);
  if (!capturable(plan)) [[unlikely]] {
    if (stream.queue()->capturing()) {
      stream.queue()->refuse_if_capturing(("run " + request.op.name() + " from the host").c_str());
    }
    if (plan.kernel == nullptr) {
      Activity fallback{
          .kind = TENON_ACTIVITY_FALLBACK, .stream = &stream, .name = request.op.name().c_str()};
      observe(request.device, [&] { return fallback; }, [&] { run_on_host(plan, stream, args); });
      return;
    }
  }
  if (plan.misaligned || !endangered.empty()) [[unlikely]] {
    return run_on_copies(plan, stream, args, endangered);
  }
  if (stream.queue()->building_graph) stream.retain(plan.shared_from_this());

  const tenon_kernel& kernel = plan.kernel->abi;
  std::string reason;
  {
    const Frame frame(request.op, request.device, &stream, args, request.flags);
    const auto lock = request.device.serialize();
    const tenon_status status = kernel.run(kernel.self, plan.state, frame.call());
    if (status == TENON_OK) [[likely]]
      return;
    if (status != TENON_DECLINED) throw_kernel_failure(request, *plan.kernel, status);
    reason = loader::take_cause(status);
  }
  // It may accept the next call of this signature, so this choice is not remembered.
  std::vector<Verdict> declined = plan.declined;
  declined.push_back({plan.kernel, &request.device, "declined", reason});
  const Request checked{request.op, request.device, request.flags, Purpose::kDerived};
  execute(*make_plan(checked, args, std::move(declined)), stream, args);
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
  endangered_inputs(plan, args);
  const auto frozen = std::make_shared<OwnedArgs>(args);
  frozen->freeze_host_scalars(plan.request.device);
  for (const Operand& operand : plan.operands) capture.keep_alive(operand.in(args).address);
  capture.add(capturable(plan), [kept = plan.shared_from_this(), frozen](Stream& stream) {
    const CallScope scope;
    const InheritedUpcast upcast(stream.device(), kept->request.flags);
    execute(*kept, stream, frozen->get());
  });
}

}  // namespace

void call(Op& op, Stream& stream, Args args) {
  const CallScope scope;
  const auto held = plan_for({op, stream.device(), call_flags(stream.device())}, args);
  const Plan& plan = *held;
  if (plan.no_work) return;
  observe(
      stream.device(), [&] { return describe_call(plan, stream, args); },
      [&] {
        if (const auto capture = stream.capture()) return record(plan, *capture, args);
        execute(plan, stream, args);
      });
}

void call_derived(Op& op, Stream& stream, Args args, uint32_t flags) {
  const CallScope scope;
  const InheritedUpcast upcast(stream.device(), flags);
  execute(*plan_for({op, stream.device(), flags, Purpose::kDerived}, args), stream, args);
}

}  // namespace tenon::core
