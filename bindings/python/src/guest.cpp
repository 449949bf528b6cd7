#include "guest.hpp"

#include "devices.hpp"
#include "dlpack_types.hpp"
#include "foreign_streams.hpp"
#include "framework_memory.hpp"

namespace tenon::python {

std::optional<Framework> Framework::of(nb::handle value) {
  static const nb::handle name = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  constexpr const char* kCapsule = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(value.type(), name, nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kCapsule) == 0) return std::nullopt;
  const auto* header =
      static_cast<DLPackExchangeAPIHeader*>(PyCapsule_GetPointer(capsule.ptr(), kCapsule));
  while (header != nullptr && header->version.major != DLPACK_MAJOR_VERSION)
    header = header->prev_api;
  if (header == nullptr) return std::nullopt;
  const PyTorch* pytorch = PyTorch::of(value);
  return Framework(reinterpret_cast<const DLPackExchangeAPI*>(header), pytorch,
                   pytorch != nullptr && PyTorch::is_on_tenon(value));
}

tenon_tensor Framework::admit(std::string_view argument, nb::handle tensor, bool is_first) const {
  if (pytorch_ == nullptr) return view(tensor);
  if (is_first) pytorch_->require_no_tracer(argument);
  pytorch_->require_untracked(argument, tensor);
  const tenon_tensor described = view(tensor);
  PyTorch::require_resolved(argument, tensor, !is_standard(described.dtype));
  return described;
}

tenon_tensor Framework::view(nb::handle tensor) const {
  if (table_->dltensor_from_py_object_no_sync != nullptr) {
    DLTensor borrowed;
    if (table_->dltensor_from_py_object_no_sync(tensor.ptr(), &borrowed) != 0)
      throw nb::python_error();
    return view_from(borrowed, on_tenon_ ? PyTorch::device_at(borrowed.device.device_id) : nullptr);
  }
  DLManagedTensorVersioned* shared = nullptr;
  if (table_->managed_tensor_from_py_object_no_sync(tensor.ptr(), &shared) != 0)
    throw nb::python_error();
  return view_from(*FrameworkTensor(shared));
}

nb::object Framework::empty(tenon_tensor& view) const {
  if (pytorch_ != nullptr) {
    nb::object made = pytorch_->empty(view, on_tenon_);
    view = this->view(made);
    return made;
  }
  FrameworkTensor tensor = allocate_in(*table_, to_dlpack(view));
  view = view_from(*tensor);
  void* object = nullptr;
  if (table_->managed_tensor_to_py_object_no_sync(tensor.release(), &object) != 0)
    throw nb::python_error();
  return take(static_cast<PyObject*>(object));
}

const PyStream& Framework::current_stream(Device device) const {
  if (on_tenon_) return PyTorch::current_stream(device);
  if (is_host(device)) return stream_on(device);
  const DLDevice theirs = to_dlpack(device);
  void* native = nullptr;
  if (table_->current_work_stream(theirs.device_type, theirs.device_id, &native) != 0) {
    throw nb::python_error();
  }
  return wrapper_of(device, native, table_);
}

}  // namespace tenon::python
