#include "framework_memory.hpp"

#include <map>
#include <mutex>

#include "dlpack_types.hpp"

namespace tenon::python {
namespace {

// Scratch memory from a framework's allocator. Kernels call it without the GIL.
class FrameworkScratch {
 public:
  FrameworkScratch(const DLPackExchangeAPI& table, DLDevice device)
      : table_(table), device_(device) {}

  tenon_scratch_allocator allocator() {
    return {TENON_SIZED(tenon_scratch_allocator), .self = this, .allocate = allocate, .free = free};
  }

 private:
  static tenon_status allocate(void* context, uint64_t bytes, void** address) {
    return guard(tenon_fail, [&] {
      auto& self = *static_cast<FrameworkScratch*>(context);
      auto size = static_cast<int64_t>(bytes);
      FrameworkTensor block = allocate_in(
          self.table_,
          {.device = self.device_, .ndim = 1, .dtype = {kDLUInt, 8, 1}, .shape = &size});
      *address = static_cast<char*>(block->dl_tensor.data) + block->dl_tensor.byte_offset;
      const std::lock_guard lock(self.mutex_);
      self.blocks_.emplace(*address, std::move(block));
    });
  }

  static void free(void* context, void* address) {
    auto& self = *static_cast<FrameworkScratch*>(context);
    std::unique_lock lock(self.mutex_);
    const auto block = self.blocks_.extract(address);
    lock.unlock();  // The framework's deleter may want the GIL.
  }

  const DLPackExchangeAPI& table_;
  DLDevice device_;
  std::mutex mutex_;
  std::map<void*, FrameworkTensor> blocks_;
};

}  // namespace

FrameworkTensor allocate_in(const DLPackExchangeAPI& table, DLTensor prototype) {
  struct Failure {
    tenon_status status = TENON_FAILED;
    std::string message;
  } failure;
  const auto fail = [](void* context, const char* kind, const char* message) {
    const bool is_memory = std::string_view(kind) == "MemoryError";
    *static_cast<Failure*>(context) = {is_memory ? TENON_OUT_OF_MEMORY : TENON_FAILED, message};
  };
  DLManagedTensorVersioned* tensor = nullptr;
  if (table.managed_tensor_allocator(&prototype, &tensor, &failure, fail) != 0 ||
      tensor == nullptr) {
    throw Error(failure.status, "the framework could not allocate a tensor: " + failure.message);
  }
  return FrameworkTensor(tensor);
}

tenon_scratch_allocator scratch_allocator_of(const DLPackExchangeAPI& table, Device device) {
  static auto& known =
      *new std::map<std::pair<const DLPackExchangeAPI*, tenon_device*>, FrameworkScratch>;
  return known.try_emplace({&table, device.get()}, table, to_dlpack(device))
      .first->second.allocator();
}

}  // namespace tenon::python
