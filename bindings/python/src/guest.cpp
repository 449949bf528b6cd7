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
  const auto* table = static_cast<dl::Exchange*>(PyCapsule_GetPointer(capsule.ptr(), kCapsule));
  while (table != nullptr && table->version.major != dl::Version().major) table = table->older;
  if (table == nullptr) return std::nullopt;
  return Framework(table, PyTorch::of(value));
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
  if (table_->view != nullptr) {
    dl::Tensor borrowed;
    if (table_->view(tensor.ptr(), &borrowed) != 0) throw nb::python_error();
    return view_from(borrowed);
  }
  dl::Managed* shared = nullptr;
  if (table_->share(tensor.ptr(), &shared) != 0) throw nb::python_error();
  return view_from(*FrameworkTensor(shared));
}

nb::object Framework::empty(tenon_tensor& view) const {
  if (pytorch_ != nullptr) {
    nb::object made = pytorch_->empty(view);
    view = this->view(made);
    return made;
  }
  FrameworkTensor tensor = allocate_in(*table_, to_dlpack(view));
  view = view_from(*tensor);
  void* object = nullptr;
  if (table_->adopt(tensor.release(), &object) != 0) throw nb::python_error();
  return take(static_cast<PyObject*>(object));
}

const PyStream& Framework::current_stream(Device device) const {
  if (is_host(device)) return stream_on(device);
  const dl::Device theirs = to_dlpack(device);
  void* native = nullptr;
  if (table_->current_stream(theirs.device_type, theirs.device_id, &native) != 0) {
    throw nb::python_error();
  }
  return wrapper_of(device, native, table_);
}

}  // namespace tenon::python
