#include "ops/families/sequence.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>
#include <tenon/helpers/dtype.hpp>

namespace tenon::ops::decompositions {
namespace {

constexpr uint64_t kTemporaryAlignment = 256;

// What a run is lent. All is null while the parts are only being asked.
struct Loans {
  void* scratch = nullptr;
  void* fault_word = nullptr;
  uint32_t fault_code = 0;
};

// The arguments of a step, with the addresses of one call.
class BoundStep {
 public:
  BoundStep(const Step& step, const tenon_call& call, Loans& loans) {
    std::ranges::copy(step.args, args_.begin());
    for (const Step::Operand& operand : step.operands) {
      tenon_tensor& tensor = tensors_[operand.arg] = operand.tensor;
      const void* start = start_of(operand, call, loans);
      tensor.address = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(start) +
                                               reinterpret_cast<uintptr_t>(tensor.address));
      args_[operand.arg].as.tensor = &tensor;
    }
  }
  BoundStep(const BoundStep&) = delete;

  const tenon_arg* args() const { return args_.data(); }

 private:
  const void* start_of(const Step::Operand& operand, const tenon_call& call, Loans& loans) {
    switch (operand.storage) {
      case View::kTemporary: return loans.scratch;
      case View::kConstant: return &operand.id;
      case View::kFaultWord: return loans.fault_word;
      case View::kFaultCode: return &loans.fault_code;
      case View::kArgument: break;
    }
    const tenon_tensor& given = *call.args[operand.id].as.tensor;
    if (!operand.cast || given.address == nullptr) return given.address;
    return &(cast_scalars_[operand.arg] =
                 bits_as(operand.tensor.dtype, given.address, given.dtype));
  }

  // Only the entries that the step has are set.
  std::array<tenon_arg, TENON_MAX_ARGS> args_;
  std::array<tenon_tensor, TENON_MAX_ARGS> tensors_;
  std::array<uint64_t, TENON_MAX_ARGS> cast_scalars_;
};

}  // namespace

Sequence::Sequence(const tenon_call& call, Trace trace) : steps_(std::move(trace.steps)) {
  drop_unused_steps(trace.temporaries.size());
  place_temporaries(trace.temporaries);
  require_parts(call);
  for (const uint64_t limit :
       {call.device_info->memory_bytes, call.device_info->max_allocation_bytes}) {
    if (limit != 0 && scratch_bytes_ > limit) {
      throw Error(TENON_DECLINED, "it needs " + std::to_string(scratch_bytes_) +
                                      " bytes of scratch memory, more than the device can give");
    }
  }
  for (const Step& step : steps_) {
    reports_faults_ |= std::ranges::count(step.operands, View::kFaultWord, &View::storage) != 0;
  }
}

void Sequence::drop_unused_steps(size_t temporaries) {
  std::vector<bool> needed(temporaries);
  const auto has_effect = [&](const Step::Operand& operand) {
    return (operand.flags & TENON_PARAM_OUT) != 0 &&
           (operand.storage != View::kTemporary || needed[operand.id]);
  };
  for (auto step = steps_.end(); step != steps_.begin();) {
    if (std::ranges::none_of((--step)->operands, has_effect)) {
      step = steps_.erase(step);
      continue;
    }
    for (const View& view : step->operands) {
      if (view.storage == View::kTemporary) needed[view.id] = true;
    }
  }
}

// Each takes the first gap that fits it, from its first step to its last.
void Sequence::place_temporaries(const std::vector<uint64_t>& bytes) {
  std::vector<const Step*> last_step(bytes.size());
  for (const Step& step : steps_) {
    for (const View& view : step.operands) {
      if (view.storage == View::kTemporary) last_step[view.id] = &step;
    }
  }
  std::map<uint64_t, uint64_t> offsets;           // By temporary.
  std::set<std::pair<uint64_t, uint64_t>> alive;  // An offset, and the temporary there.
  const auto room = [&](uint64_t id) {
    return (bytes[id] + kTemporaryAlignment - 1) / kTemporaryAlignment * kTemporaryAlignment;
  };
  const auto place = [&](uint64_t id) {
    uint64_t start = 0;
    for (const auto& [offset, other] : alive) {
      if (start + room(id) <= offset) break;
      start = offset + room(other);
    }
    alive.emplace(offsets[id] = start, id);
    scratch_bytes_ = std::max(scratch_bytes_, start + room(id));
  };
  for (Step& step : steps_) {
    for (View& view : step.operands) {
      if (view.storage != View::kTemporary || bytes[view.id] == 0) continue;
      if (!offsets.contains(view.id)) place(view.id);
      view.tensor.address = reinterpret_cast<void*>(
          reinterpret_cast<uintptr_t>(view.tensor.address) + offsets[view.id]);
    }
    std::erase_if(alive, [&](const auto& entry) { return last_step[entry.second] == &step; });
  }
}

void Sequence::require_parts(const tenon_call& call) const {
  std::set<std::string> missing;
  Loans none;
  for (const Step& step : steps_) {
    const std::string name = step.op.schema().name;
    if (missing.contains(name)) continue;
    const tenon_kernel* kernel = nullptr;
    const tenon_status status =
        tenon_op_accepts(step.op.get(), call.device, BoundStep(step, call, none).args(),
                         static_cast<uint32_t>(step.args.size()), &kernel);
    if (status == TENON_DECLINED) {
      missing.insert(name);
      continue;
    }
    check(status);
    // A driver's graph would take in the whole sequence. The core's own graphs call it again.
    if (kernel != nullptr && (kernel->flags & TENON_KERNEL_NO_CAPTURE) != 0 &&
        Device(call.device).submodule("graph") != TENON_SUBMODULE_EMULATED) {
      throw Error(TENON_DECLINED, "the kernel for its part " + name + " cannot be captured");
    }
  }
  if (missing.empty()) return;
  std::string names;
  for (const std::string& name : missing) names += (names.empty() ? "" : ", ") + name;
  throw Error(TENON_DECLINED, "the device does not take its calls of " + names);
}

tenon_status Sequence::run(const tenon_call& call) const noexcept {
  Loans loans;
  tenon_status status = TENON_OK;
  if (scratch_bytes_ != 0) status = call.host->scratch(&call, scratch_bytes_, &loans.scratch);
  // Nothing is queued yet, and the host needs no memory of the device's.
  if (status == TENON_OUT_OF_MEMORY) {
    return tenon_fail(TENON_DECLINED, "out of memory for its temporaries");
  }
  if (status == TENON_OK && reports_faults_) {
    status = call.host->fault_word(&call, &loans.fault_word, &loans.fault_code);
  }
  for (auto step = steps_.begin(); status == TENON_OK && step != steps_.end(); ++step) {
    status = tenon_op_call(step->op.get(), call.stream, BoundStep(*step, call, loans).args(),
                           static_cast<uint32_t>(step->args.size()));
  }
  return status;
}

}  // namespace tenon::ops::decompositions
