#include "fallback.hpp"

#include "call.hpp"
#include "generator.hpp"
#include "graphs.hpp"
#include "mirror.hpp"
#include "tensors.hpp"

namespace tenon::bridge {
namespace {

struct Ledger {
  std::mutex mutex;
  std::string policy;
  std::map<std::string, int64_t> counts;
};

Ledger& ledger() {
  static auto& only = *new Ledger;
  return only;
}

bool named_any_of(const c10::Argument& param, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, param.name()) != names.end();
}

// The batch norms update their statistics, although their schemas do not say so.
bool is_written(const c10::Argument& param) {
  return (param.alias_info() != nullptr && param.alias_info()->isWrite()) ||
         named_any_of(param, {"running_mean", "running_var"});
}

// What PyTorch lets stay on the CPU when the rest of a call is on a device.
bool may_be_on_cpu(const c10::Argument& param, const Tensor& tensor) {
  return tensor.is_cpu() && !is_written(param) &&
         (tensor.dim() == 0 || named_any_of(param, {"indices", "lengths", "input_lengths",
                                                    "target_lengths", "batch_sizes", "scalars"}));
}

bool is_view(const c10::Argument& result) {
  return result.alias_info() != nullptr && !result.alias_info()->isWrite();
}

bool is_generator(const c10::Argument& param) {
  const auto optional = param.type()->cast<c10::OptionalType>();
  return (optional ? optional->getElementType() : param.type())->kind() == c10::GeneratorType::Kind;
}

}  // namespace

void set_fallback_policy(std::string policy) {
  const std::lock_guard lock(ledger().mutex);
  ledger().policy = std::move(policy);
}

void permit_fallback(const std::string& name, const std::string& reason) {
  if (open_captures != 0) {
    refuse_in_capture(current_stream(), "Running " + name + " on the CPU (" + reason + ")");
  }
  uint32_t options = 0;
  check(tenon_call_options_get(&options));
  TORCH_CHECK((options & TENON_CALL_NO_FALLBACK) == 0, name, " cannot run on the tenon device (",
              reason, "), and the call's options forbid running it on the CPU");
  const std::lock_guard lock(ledger().mutex);
  TORCH_CHECK(ledger().policy != "error", name, " cannot run on the tenon device (", reason,
              "), and TENON_FALLBACK=error forbids running it on the CPU");
}

void count_fallback(const std::string& name, const std::string& reason) {
  std::unique_lock lock(ledger().mutex);
  const bool warns = ++ledger().counts[name] == 1 && ledger().policy == "warn";
  lock.unlock();
  if (warns) TORCH_WARN(name, " ran on the CPU, as ", reason, ". See tenon.torch.fallbacks().");
}

std::map<std::string, int64_t> fallback_counts() {
  const std::lock_guard lock(ledger().mutex);
  return ledger().counts;
}

void run_on_cpu(const c10::OperatorHandle& op, c10::Stack& stack, const std::string& reason) {
  const c10::FunctionSchema& schema = op.schema();
  const std::vector<c10::Argument>& params = schema.arguments();
  const std::span<IValue> args = std::span(stack).last(params.size());
  const c10::Device device = device_of(args);
  const DeviceScope scope(device);
  const KernelScope below_autograd;

  Mirror mirror(std::ranges::any_of(schema.returns(), is_view));
  for (size_t i = 0; i < params.size(); ++i) {
    replace_tensors(args[i], [&](const Tensor& tensor) {
      if (may_be_on_cpu(params[i], tensor)) return tensor;
      TORCH_CHECK(tensor.device() == device,
                  "Expected all tensors to be on the same device, but found at least two devices, ",
                  device, " and ", tensor.device(), "! (argument `", params[i].name(), "` of ",
                  schema.name(), ")");
      Tensor stored = tensor._is_zerotensor() ? dense_like(tensor, device).zero_() : tensor;
      mirror.add(stored, !params[i].is_out(), is_written(params[i]));
      return stored;
    });
  }
  TORCH_CHECK_NOT_IMPLEMENTED(op.hasComputedKernelForDispatchKey(c10::DispatchKey::CPU),
                              schema.name(),
                              " has no kernel for tenon, and none for the CPU: ", reason);
  permit_fallback(schema.name(), reason);

  mirror.download();
  for (size_t i = 0; i < params.size(); ++i) {
    replace_tensors(args[i], [&](const Tensor& tensor) { return mirror.on_host(tensor); });
    if (args[i].isDevice()) args[i] = c10::Device(c10::kCPU);
    if (is_generator(params[i])) args[i] = cpu_generator(args[i].toOptional<at::Generator>());
  }
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
  mirror.write_back();
  for (IValue& result : std::span(stack).last(schema.returns().size())) {
    replace_tensors(result, [&](const Tensor& tensor) { return mirror.on_device(tensor, device); });
  }
  count_fallback(schema.name(), reason);
}

}  // namespace tenon::bridge
