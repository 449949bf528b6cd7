#include "fallback.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <c10/core/CPUAllocator.h>
#include <tenon/helpers/philox.h>

#include <unordered_map>

#include "call.hpp"
#include "generator.hpp"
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

// Host copies of the tensors of one call. Those that share a storage share a copy of it.
class Mirror {
 public:
  void add(const Tensor& tensor, const c10::Argument& param) {
    const auto [found, is_new] = index_.emplace(tensor.unsafeGetTensorImpl(), pairs_.size());
    if (is_new) pairs_.push_back({tensor});
    pairs_[found->second].written |= is_written(param);
    Region& region = regions_[tensor.storage().unsafeGetStorageImpl()];
    if (tensor.numel() == 0) return;
    const int64_t offset = tensor.storage_offset();
    region.begin = std::min(region.begin, offset * tensor.itemsize() / kAlignment * kAlignment);
    region.end =
        std::max(region.end, at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(),
                                                              tensor.itemsize(), offset));
    region.read |= !param.is_out();
  }

  void download() {
    for (auto& [storage, region] : regions_) {
      region.begin = std::min(region.begin, region.end);
      const size_t bytes = region.end - region.begin;
      region.host = c10::Storage(c10::Storage::use_byte_size_t(), static_cast<int64_t>(bytes),
                                 c10::GetCPUAllocator(), true);
      if (!region.read) continue;
      check(tenon_copy(current_stream(), nullptr, region.host.mutable_data(), device_at(),
                       static_cast<const char*>(storage->data()) + region.begin, bytes));
    }
    check(tenon_stream_synchronize(current_stream()));
    for (Pair& pair : pairs_) {
      const Region& region = region_of(pair.device);
      const int64_t offset = pair.device.storage_offset() - region.first_element(pair.device);
      pair.host = view_into(region.host, pair.device, pair.device.numel() == 0 ? 0 : offset);
    }
  }

  Tensor on_host(const Tensor& tensor) const {
    const auto found = index_.find(tensor.unsafeGetTensorImpl());
    return found == index_.end() ? tensor : pairs_[found->second].host;
  }

  void write_back() const {
    for (const auto& [device, host, written] : pairs_) {
      if (!written) continue;
      if (device.sizes() != host.sizes()) {
        device.resize_(host.sizes()).as_strided_(host.sizes(), dense_strides(host));
      }
      device.copy_(host);
    }
  }

  Tensor on_device(const Tensor& result, c10::Device device) const {
    TORCH_CHECK_NOT_IMPLEMENTED(result.layout() == c10::kStrided && !result.is_quantized(),
                                "A tenon tensor cannot be sparse or quantized");
    for (const Pair& pair : pairs_) {
      if (result.is_same(pair.host)) return pair.device;
    }
    for (const Pair& pair : pairs_) {
      if (!result.is_alias_of(pair.host)) continue;
      const int64_t offset = result.storage_offset() + region_of(pair.device).first_element(result);
      return view_into(pair.device.storage(), result, offset);
    }
    return dense_like(result, device).copy_(result);
  }

 private:
  static constexpr size_t kAlignment = 16;  // A multiple of every element's size.

  // The bytes of a storage that the call's tensors span.
  struct Region {
    size_t begin = SIZE_MAX;
    size_t end = 0;
    bool read = false;
    c10::Storage host;

    int64_t first_element(const Tensor& of) const {
      return static_cast<int64_t>(begin / of.itemsize());
    }
  };
  struct Pair {
    Tensor device;
    Tensor host;
    bool written = false;
  };

  const Region& region_of(const Tensor& tensor) const {
    return regions_.at(tensor.storage().unsafeGetStorageImpl());
  }

  std::vector<Pair> pairs_;
  std::unordered_map<const c10::TensorImpl*, size_t> index_;
  std::unordered_map<const c10::StorageImpl*, Region> regions_;
};

// So that the device's seed and RNG state rule what runs on the CPU too.
at::Generator cpu_generator(const IValue& given) {
  const PhiloxState state = draw(given.toOptional<at::Generator>(), 1);
  const tenon_philox_block bits = tenon_philox(state.seed, state.counter);
  return at::detail::createCPUGenerator(uint64_t{bits.at[1]} << 32 | bits.at[0]);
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

  Mirror mirror;
  for (size_t i = 0; i < params.size(); ++i) {
    replace_tensors(args[i], [&](const Tensor& tensor) {
      if (may_be_on_cpu(params[i], tensor)) return tensor;
      TORCH_CHECK(tensor.device() == device,
                  "Expected all tensors to be on the same device, but found at least two devices, ",
                  device, " and ", tensor.device(), "! (argument `", params[i].name(), "` of ",
                  schema.name(), ")");
      Tensor stored = tensor._is_zerotensor() ? dense_like(tensor, device).zero_() : tensor;
      mirror.add(stored, params[i]);
      return stored;
    });
  }
  TORCH_CHECK_NOT_IMPLEMENTED(op.hasComputedKernelForDispatchKey(c10::DispatchKey::CPU),
                              schema.name(), " has no kernel for tenon, and none for the CPU");
  permit_fallback(schema.name(), reason);

  mirror.download();
  for (size_t i = 0; i < params.size(); ++i) {
    replace_tensors(args[i], [&](const Tensor& tensor) { return mirror.on_host(tensor); });
    if (args[i].isDevice()) args[i] = c10::Device(c10::kCPU);
    if (is_generator(params[i])) args[i] = cpu_generator(args[i]);
  }
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
  mirror.write_back();
  for (IValue& result : std::span(stack).last(schema.returns().size())) {
    replace_tensors(result, [&](const Tensor& tensor) { return mirror.on_device(tensor, device); });
  }
  count_fallback(schema.name(), reason);
}

}  // namespace tenon::bridge
