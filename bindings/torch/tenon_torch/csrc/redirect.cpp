#include "redirect.hpp"

#include <ATen/core/CachingHostAllocator.h>
#include <ATen/ops/to_native.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include "call.hpp"

namespace tenon::bridge {
namespace {

c10::Device meant_by(c10::Device named) {
  return named.is_cuda() ? c10::Device(kTenon, named.index()) : named;
}

// Stands before the kernel that an operator has for a key, and renames its device.
class Renaming final : public c10::OperatorKernel {
 public:
  Renaming(const c10::OperatorHandle& op, c10::DispatchKey key) : key_(key) {
    if (op.hasComputedKernelForDispatchKey(key)) next_ = op.getComputedKernelForDispatchKey(key);
  }

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
    bool renamed = false;
    for (IValue& arg : std::span(*stack).last(op.schema().arguments().size())) {
      if (!arg.isDevice() || !arg.toDevice().is_cuda()) continue;
      arg = meant_by(arg.toDevice());
      renamed = true;
    }
    if (renamed && key_ == c10::DispatchKey::CUDA) {
      return op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::PrivateUse1), stack);
    }
    TORCH_CHECK_NOT_IMPLEMENTED(next_, op.schema().name(), " has no kernel for ", key_);
    next_->callBoxed(op, keys, stack);
  }

 private:
  c10::DispatchKey key_;
  std::optional<c10::SafeKernelFunction> next_;
};

// `to` decides whether to copy before any backend is asked. It is not boxed, as every cast calls
// it.
Tensor to_device(const Tensor& self, c10::Device device, ScalarType type, bool non_blocking,
                 bool copy, std::optional<c10::MemoryFormat> format) {
  return at::native::to(self, meant_by(device), type, non_blocking, copy, format);
}

Tensor to_options(const Tensor& self, std::optional<ScalarType> type,
                  std::optional<c10::Layout> layout, std::optional<c10::Device> device,
                  std::optional<bool> pinned, bool non_blocking, bool copy,
                  std::optional<c10::MemoryFormat> format) {
  if (device) device = meant_by(*device);
  return at::native::to(self, type, layout, device, pinned, non_blocking, copy, format);
}

bool takes_device(const c10::FunctionSchema& schema) {
  return std::ranges::any_of(schema.arguments(), [](const c10::Argument& param) {
    return c10::DeviceObjType::get()->isSubtypeOf(*param.type());
  });
}

struct Silence final : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

class Redirection {
 public:
  Redirection() {
    Silence silence;  // About kernels that are replaced.
    const c10::WarningUtils::WarningHandlerGuard quietly(&silence);
    for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
      if (!name.name.starts_with("aten::")) continue;
      const auto op = c10::Dispatcher::singleton().findSchema(name);
      if (op && takes_device(op->schema())) rename_for(*op);
    }
    aten_.impl("to.device", torch::dispatch(kComposed, TORCH_FN(to_device)));
    aten_.impl("to.dtype_layout", torch::dispatch(kComposed, TORCH_FN(to_options)));
    c10::impl::registerDeviceGuard(c10::kCUDA, c10::impl::getDeviceGuardImpl(kTenon));
    // Where there is an NVIDIA GPU, `pin_memory=True` asks CUDA whatever the accelerator is.
    at::setHostAllocator(c10::kCUDA, at::getHostAllocator(kTenon));
  }
  ~Redirection() {
    c10::impl::registerDeviceGuard(c10::kCUDA, guard_);
    at::setHostAllocator(c10::kCUDA, host_allocator_);
  }
  Redirection(const Redirection&) = delete;
  Redirection& operator=(const Redirection&) = delete;

 private:
  static constexpr auto kComposed = c10::DispatchKey::CompositeImplicitAutograd;

  // None of these keys is on the way of an eager call that does not name CUDA, but for pinning.
  void rename_for(const c10::OperatorHandle& op) {
    const auto rename_at = [&](c10::DispatchKey key) {
      auto kernel = torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Renaming>(op, key));
      aten_.impl(toString(op.operator_name()).c_str(), torch::dispatch(key, std::move(kernel)));
    };
    rename_at(c10::DispatchKey::PythonTLSSnapshot);  // Above all modes, and so fake tensors.
    if (op.hasKernelForDispatchKey(kComposed)) return;
    const bool pins = op.schema().name().find("pin") != std::string::npos;
    rename_at(pins ? c10::DispatchKey::CPU : c10::DispatchKey::CUDA);
  }

  torch::Library aten_{torch::Library::IMPL, "aten", std::nullopt, __FILE__, __LINE__};
  const c10::impl::DeviceGuardImplInterface* guard_ =
      c10::impl::hasDeviceGuardImpl(c10::kCUDA) ? c10::impl::getDeviceGuardImpl(c10::kCUDA)
                                                : nullptr;
  at::HostAllocator* host_allocator_ = at::getHostAllocator(c10::kCUDA);
};

}  // namespace

void redirect_cuda(bool on) {
  static auto& redirection = *new std::optional<Redirection>;
  redirection.reset();
  if (on) redirection.emplace();
}

}  // namespace tenon::bridge
