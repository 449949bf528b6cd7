#include "ops/codegen/prepared.hpp"

#include <tenon/cpp/check.hpp>
#include <tenon/helpers/guard.hpp>

#include <cstring>

namespace tenon::ops::portable {
namespace {

// Some drivers count the threads along an axis in 32 bits, so a long grid is folded into rows.
constexpr int64_t kMaxGridWidth = 1 << 22;
constexpr int64_t kMaxGridHeight = 65535;

tenon_launch_config config_for(const Step& step) {
  const int64_t height = ceil_div(step.blocks(), kMaxGridWidth);
  if (height > kMaxGridHeight) throw Error(TENON_DECLINED, "the call needs more than 2^38 blocks");
  return {TENON_SIZED(tenon_launch_config), .flags = TENON_LAUNCH_DEPENDENT,
          .grid = {static_cast<uint32_t>(ceil_div(step.blocks(), height)),
                   static_cast<uint32_t>(height), 1},
          .block = {static_cast<uint32_t>(step.threads()), 1, 1},
          .shared_bytes = static_cast<uint32_t>(step.shared_bytes())};
}

uint64_t scalar_bits(const Binding& binding, const tenon_tensor& scalar) {
  uint64_t bits = 0;
  if (binding.kind == Binding::kScalarBits) {
    std::memcpy(&bits, static_cast<const char*>(scalar.address) + binding.offset,
                (TENON_DTYPE_BITS(binding.dtype) + 7) / 8);
    return bits;
  }
  visit_dtype(binding.dtype, [&]<class T>(T element) {
    element = binding.kind == Binding::kComplement
                  ? cast<T>(1 - load_as<double>(scalar.address, scalar.dtype))
                  : load_as<T>(scalar.address, scalar.dtype);
    std::memcpy(&bits, &element, sizeof(element));
  });
  return bits;
}

}  // namespace

Prepared::Prepared(tenon_device* device, const Plan& plan)
    : scratch_bytes_(static_cast<uint64_t>(plan.scratch_bytes())) {
  for (const Step& step : plan.steps()) {
    if (step.blocks() == 0) continue;
    const tenon_launch_config config = config_for(step);
    launches_.push_back(
        {Programs::of_process().function_for(device, step), config, step.bindings(), step.words()});
    for (const Binding& binding : step.bindings()) {
      reports_faults_ = reports_faults_ || binding.kind == Binding::kFaultWord;
    }
  }
}

Prepared Prepared::fitted(const tenon_call& call, const std::function<void(Plan&)>& planner) {
  for (Target target(*call.device_info);;) {
    Plan plan(call, target);
    planner(plan);
    Prepared prepared(call.device, plan);
    const int64_t planned = target.most_threads;
    for (const Launch& launch : prepared.launches_) {
      const auto allowed =
          detail::fetch<uint32_t>(tenon_function_max_block_threads, launch.function.get());
      if (allowed < launch.config.block[0]) target.limit_threads(allowed);
    }
    if (target.most_threads == planned) return prepared;
  }
}

tenon_status Prepared::run(const tenon_call& call) const noexcept {
  void* scratch = nullptr;
  void* fault_word = nullptr;
  uint32_t fault_code = 0;
  tenon_status status = TENON_OK;
  if (scratch_bytes_ != 0) status = call.host->scratch(&call, scratch_bytes_, &scratch);
  if (status == TENON_OK && reports_faults_) {
    status = call.host->fault_word(&call, &fault_word, &fault_code);
  }

  static_assert(sizeof(void*) == sizeof(uint64_t));
  std::array<uint64_t, Step::kMaxParameterBytes / sizeof(uint64_t)> values;
  std::array<void*, values.size() + 1> args;
  for (const Launch& launch : launches_) {
    if (status != TENON_OK) break;
    size_t count = 0;
    thread_local bool went_backward = false;
    const bool may_go_backward = !std::exchange(went_backward, false);
    for (const Binding& binding : launch.bindings) {
      const auto from = [&](void* base) {
        return reinterpret_cast<uintptr_t>(base) + binding.offset;
      };
      uint64_t& value = values[count];
      args[count++] = &value;
      switch (binding.kind) {
        case Binding::kNull:
        case Binding::kZero: value = 0; break;
        case Binding::kDirection: value = went_backward = may_go_backward; break;
        case Binding::kAddress:
          value = from(call.args[binding.arg].as.tensor[binding.entry].address);
          break;
        case Binding::kScratch: value = from(scratch); break;
        case Binding::kFaultWord: value = from(fault_word); break;
        case Binding::kFaultCode: value = fault_code; break;
        case Binding::kScalar:
        case Binding::kComplement:
        case Binding::kScalarBits:
          value = scalar_bits(binding, call.args[binding.arg].as.tensor[binding.entry]);
          break;
      }
    }
    args[count] = const_cast<int64_t*>(launch.words.data());
    status = tenon_launch(call.stream, launch.function.get(), &launch.config, args.data());
  }
  return status;
}

}  // namespace tenon::ops::portable
