#include "ops/graph/executable.hpp"

#include <tenon/dialect.h>
#include <tenon/cpp/op.hpp>
#include <tenon/ops/numbers.hpp>

#include "ops/codegen/register.hpp"
#include "ops/graph/generated.hpp"

namespace tenon::ops::fusion {
namespace {

// Scratch memory that starts at `remainder` modulo kScratchAlignment.
void* aligned_scratch(const tenon_call& call, int64_t bytes, uintptr_t remainder = 0) {
  if (bytes == 0) return nullptr;
  void* address = nullptr;
  check(call.host->scratch(&call, bytes + kScratchAlignment, &address));
  const uintptr_t skipped = (remainder - reinterpret_cast<uintptr_t>(address)) % kScratchAlignment;
  return offset_by(address, static_cast<int64_t>(skipped));
}

// A copy with the same strides and alignment, so that the plan holds for it too.
tenon_tensor saved(const tenon_call& call, const tenon_tensor& input) {
  static tenon_op* const copy = standard_op("copy");
  const detail::Reach reach = detail::reach_of(input);
  const uintptr_t start = reinterpret_cast<uintptr_t>(input.address) + reach.begin;
  tenon_tensor result = input;
  result.address = offset_by(aligned_scratch(call, reach.end - reach.begin, start), -reach.begin);
  const std::array args = {arg::tensor(result), arg::tensor(input)};
  check(tenon_op_call(copy, call.stream, args.data(), args.size()));
  return result;
}

bool has_kernel_for(const Stage& stage, const tenon_call& call) {
  if (stage.is_loop()) return false;
  const tenon_status status =
      tenon_op_accepts(standard_op(stage.op), call.device, call.args, call.arg_count, nullptr);
  if (status != TENON_DECLINED) check(status);
  return status == TENON_OK;
}

}  // namespace

void require_kernels(const Schedule& schedule, const Memory& memory, const tenon_call& call) {
  uint32_t dialect = 0;
  const bool is_portable = tenon_device_dialect(call.device, &dialect) == TENON_OK;
  if (is_portable && dialect >= TENON_DIALECT_VERSION) return;
  const std::string reason = is_portable ? "the device's dialect is too old" : tenon_last_error();
  for (const Stage& stage : schedule.stages) {
    if (!has_kernel_for(stage, StageCall(schedule, stage, memory, call).get())) {
      throw Error(TENON_DECLINED, reason);
    }
  }
}

Executable::Executable(Schedule schedule, const tenon_call& call) : schedule_(std::move(schedule)) {
  const Run run(call.args, call.device);
  const Memory memory{run};
  const bool on_host = is_host(call.device);
  if (!on_host) require_kernels(schedule_, memory, call);
  for (const Stage& stage : schedule_.stages) {
    if (!stage.is_loop()) {
      stages_.emplace_back(standard_op(stage.op));
    } else if (on_host) {
      auto loop = std::make_unique<TiledLoop>(stage, call.device);
      work_bytes_ = std::max(work_bytes_, loop->work_bytes());
      stages_.emplace_back(std::move(loop));
    } else {
      const StageCall own(schedule_, stage, memory, call);
      stages_.emplace_back(portable::Prepared::fitted(
          own.get(), [&](portable::Plan& plan) { plan_loop(plan, stage); }));
    }
  }
}

// The core has dealt with every overlap but that of an input that is the very view of an output,
// or of the random state.
bool Executable::overwrites(const Run& run, size_t input) const {
  const tenon_tensor& given = run.inputs[input];
  if (given.device != run.device || element_count(given) == 0) return false;
  for (size_t output = 0; output < run.outputs.size(); ++output) {
    const bool same = given.address == run.outputs[output].address;
    if (same && schedule_.clobbers(output, input)) return true;
  }
  return run.state != nullptr && given.address == run.state->address;
}

void Executable::run(const tenon_call& call) const {
  Run run(call.args, call.device);
  for (const auto& [input, dtype] : schedule_.narrowed) {
    require_fit("fusion", run.inputs[input].address, run.inputs[input].dtype, dtype);
  }
  std::vector<tenon_tensor> inputs;
  for (size_t input = 0; input < run.inputs.size(); ++input) {
    if (!overwrites(run, input)) continue;
    if (inputs.empty()) inputs.assign(run.inputs.begin(), run.inputs.end());
    inputs[input] = saved(call, run.inputs[input]);
    run.inputs = inputs;
  }
  run_stages(call, run);
}

void Executable::run_stages(const tenon_call& call, const Run& run) const {
  const Memory memory{run, aligned_scratch(call, schedule_.scratch_bytes + work_bytes_)};
  for (size_t i = 0; i < stages_.size(); ++i) {
    const StageCall own(schedule_, schedule_.stages[i], memory, call);
    if (const auto* op = std::get_if<tenon_op*>(&stages_[i])) {
      check(tenon_op_call(*op, call.stream, own.get().args, own.get().arg_count));
    } else if (const auto* kernel = std::get_if<portable::Prepared>(&stages_[i])) {
      check(kernel->run(own.get()));
    } else {
      void* work = offset_by(memory.scratch, schedule_.scratch_bytes);
      std::get<std::unique_ptr<TiledLoop>>(stages_[i])->run(own.get(), work);
    }
  }
}

}  // namespace tenon::ops::fusion
