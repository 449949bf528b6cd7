#include "autocast.hpp"

#include "call.hpp"
#include "routes.hpp"

// From ATen/autocast_mode.h, which would double the time to compile as it includes every operator.
namespace at::autocast {
TORCH_API ScalarType get_autocast_dtype(DeviceType device_type);
TORCH_API Tensor cached_cast(ScalarType to_type, const Tensor& arg, DeviceType device_type);
}  // namespace at::autocast

namespace tenon::bridge {
namespace {

constexpr c10::DispatchKey kAutocastKey = c10::DispatchKey::AutocastPrivateUse1;

using Policy = void (*)(const c10::FunctionSchema& schema, std::span<IValue> args);

bool is_eligible(const Tensor& tensor) {
  return tensor.is_privateuseone() && tensor.is_floating_point() &&
         tensor.scalar_type() != at::kDouble;
}

void cast_all(std::span<IValue> args, ScalarType type) {
  for (IValue& arg : args) {
    replace_tensors(
        arg, [&](const Tensor& tensor) { return at::autocast::cached_cast(type, tensor, kTenon); });
  }
}

void lower(const c10::FunctionSchema& /*schema*/, std::span<IValue> args) {
  cast_all(args, at::autocast::get_autocast_dtype(kTenon));
}

void fp32(const c10::FunctionSchema& /*schema*/, std::span<IValue> args) {
  cast_all(args, at::kFloat);
}

void fp32_unless_dtype(const c10::FunctionSchema& schema, std::span<IValue> args) {
  const std::optional<int> dtype = schema.argumentIndexWithName("dtype");
  if (dtype && args[*dtype].isNone() && is_eligible(args[0].toTensor())) args[*dtype] = at::kFloat;
}

void promote(const c10::FunctionSchema& /*schema*/, std::span<IValue> args) {
  ScalarType widest = at::autocast::get_autocast_dtype(kTenon);
  for (const IValue& arg : args) {
    for_each_tensor(arg, [&](const Tensor& tensor) {
      if (is_eligible(tensor)) widest = c10::promoteTypes(widest, tensor.scalar_type());
    });
  }
  cast_all(args, widest);
}

void refuse_under_autocast(const c10::FunctionSchema& schema, std::span<IValue> /*args*/) {
  TORCH_CHECK(false, schema.name(), " is unsafe to autocast. Use its form that takes logits.");
}

class Autocast final : public c10::OperatorKernel {
 public:
  explicit Autocast(Policy policy) : policy_(policy) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/, c10::Stack* stack) {
    const c10::impl::ExcludeDispatchKeyGuard once(kAutocastKey);
    policy_(op.schema(), std::span(*stack).last(op.schema().arguments().size()));
    op.callBoxed(stack);
  }

 private:
  Policy policy_;
};

Policy policy_named(const std::string& name) {
  constexpr std::pair<std::string_view, Policy> kPolicies[] = {
      {"lower", lower},
      {"fp32", fp32},
      {"fp32_unless_dtype", fp32_unless_dtype},
      {"promote", promote},
      {"banned", refuse_under_autocast},
  };
  for (const auto& [known, policy] : kPolicies) {
    if (known == name) return policy;
  }
  TORCH_CHECK(false, "There is no autocast policy called ", name);
}

}  // namespace

void install_autocast(const std::vector<std::string>& names,
                      const std::vector<std::string>& policies) {
  kernels_for("_", kAutocastKey).fallback(torch::CppFunction::makeFallthrough());
  torch::Library& aten = kernels_for("aten", kAutocastKey);
  for (size_t i = 0; i < names.size(); ++i) {
    auto kernel = std::make_unique<Autocast>(policy_named(policies.at(i)));
    aten.impl(names[i].c_str(), torch::CppFunction::makeFromBoxedFunctor(std::move(kernel)));
  }
}

}  // namespace tenon::bridge
