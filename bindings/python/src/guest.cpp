#include "guest.hpp"

#include <map>
#include <mutex>
#include <tuple>

#include "devices.hpp"
#include "dlpack_types.hpp"

namespace tenon::python {
namespace {

using Owned = detail::Owned<dl::Managed, dl::release<dl::Managed>>;

// It needs no GIL.
Owned allocate_in(const dl::Exchange& table, dl::Tensor prototype) {
  struct Failure {
    tenon_status status = TENON_FAILED;
    std::string message;
  } failure;
  const dl::Exchange::Fail fail = [](void* context, const char* kind, const char* message) {
    const bool is_memory = std::string_view(kind) == "MemoryError";
    *static_cast<Failure*>(context) = {is_memory ? TENON_OUT_OF_MEMORY : TENON_FAILED, message};
  };
  dl::Managed* tensor = nullptr;
  if (table.allocate(&prototype, &tensor, &failure, fail) != 0 || tensor == nullptr) {
    throw Error(failure.status, "the framework could not allocate a tensor: " + failure.message);
  }
  return Owned(tensor);
}

// Scratch memory from a framework's allocator. Kernels call it without the GIL.
class FrameworkScratch {
 public:
  FrameworkScratch(const dl::Exchange& table, dl::Device device) : table_(table), device_(device) {}

  tenon_scratch_allocator allocator() {
    return {TENON_SIZED(tenon_scratch_allocator), .self = this, .allocate = allocate, .free = free};
  }

 private:
  static tenon_status allocate(void* context, uint64_t bytes, void** address) {
    return guard(tenon_fail, [&] {
      auto& self = *static_cast<FrameworkScratch*>(context);
      auto size = static_cast<int64_t>(bytes);
      Owned block = allocate_in(
          self.table_,
          {.device = self.device_, .ndim = 1, .dtype = nb::dtype<uint8_t>(), .shape = &size});
      *address = static_cast<char*>(block->tensor.data) + block->tensor.byte_offset;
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

  const dl::Exchange& table_;
  dl::Device device_;
  std::mutex mutex_;
  std::map<void*, Owned> blocks_;
};

}  // namespace

std::optional<Framework> Framework::of(nb::handle value) { return of_type(value.type()); }

std::optional<Framework> Framework::of_type(nb::handle type) {
  static const nb::handle name = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  constexpr const char* kCapsule = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, name, nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kCapsule) == 0) return std::nullopt;
  const auto* table = static_cast<dl::Exchange*>(PyCapsule_GetPointer(capsule.ptr(), kCapsule));
  while (table != nullptr && table->version.major != dl::Version().major) table = table->older;
  return table != nullptr ? std::optional(Framework(table)) : std::nullopt;
}

tenon_tensor Framework::view(nb::handle tensor) const {
  if (table_->view != nullptr) {
    dl::Tensor borrowed;
    if (table_->view(tensor.ptr(), &borrowed) != 0) throw nb::python_error();
    return view_from(borrowed);
  }
  dl::Managed* shared = nullptr;
  if (table_->share(tensor.ptr(), &shared) != 0) throw nb::python_error();
  return view_from(*Owned(shared));
}

nb::object Framework::empty(tenon_tensor& view) const {
  Owned tensor = allocate_in(*table_, to_dlpack(view));
  view = view_from(*tensor);
  void* object = nullptr;
  if (table_->adopt(tensor.release(), &object) != 0) throw nb::python_error();
  return take(static_cast<PyObject*>(object));
}

void* Framework::native_stream(Device device) const {
  const dl::Device theirs = to_dlpack(device);
  void* native = nullptr;
  if (table_->current_stream(theirs.device_type, theirs.device_id, &native) != 0) {
    throw nb::python_error();
  }
  return native;
}

const PyStream& Framework::current_stream(Device device) const {
  return is_host(device) ? stream_on(device)
                         : lasting_stream(device, native_stream(device), table_);
}

bool is_pytorchs_stream(Device device, void* native) {
  const nb::handle torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  if (!torch) return false;
  const auto framework = Framework::of_type(nb::getattr(torch, "Tensor", nb::none()));
  return framework && framework->native_stream(device) == native;
}

const PyStream& lasting_stream(Device device, void* native, const dl::Exchange* table) {
  using Key = std::tuple<tenon_device*, void*, const dl::Exchange*>;
  static auto& streams = *new std::map<Key, nb::object>;
  const Key key{device.get(), native, table};
  auto found = streams.find(key);
  if (found == streams.end()) {
    tenon_scratch_allocator scratch{};
    if (table != nullptr) scratch = (new FrameworkScratch(*table, to_dlpack(device)))->allocator();
    const auto* allocator = table != nullptr ? &scratch : nullptr;
    found = streams.emplace(key, PyStream::make(device, native, nb::object(), allocator)).first;
  }
  return *nb::inst_ptr<PyStream>(found->second);
}

}  // namespace tenon::python
