#include "pytorch.hpp"

#include "devices.hpp"
#include "dtypes.hpp"

namespace tenon::python {
namespace {

// Every call of a guest looks these up, so none makes a string or a bound method.
template <ops::OpName Name>
nb::handle interned() {
  static const nb::handle name = PyUnicode_InternFromString(Name.text);
  return name;
}

template <ops::OpName Name>
nb::object attribute(nb::handle object) {
  return nb::getattr(object, interned<Name>());
}

template <ops::OpName Method>
bool holds(nb::handle object) {
  return take(PyObject_CallMethodNoArgs(object.ptr(), interned<Method>().ptr())).is(Py_True);
}

bool is_true(nb::handle value) { return value.is(Py_True); }

[[noreturn]] void refuse_tensor(std::string_view argument, const char* why) {
  throw Error(TENON_INVALID_ARGUMENT, "`" + std::string(argument) + "`: " + why);
}

constexpr const char* kTenonType = "tenon";

std::vector<Device>& devices_by_index() {
  static auto& devices = *new std::vector<Device>;
  return devices;
}

}  // namespace

void PyTorch::set_devices(const nb::typed<nb::list, Device>& devices) {
  devices_by_index().clear();
  for (const nb::handle each : devices) devices_by_index().push_back(nb::cast<Device>(each));
}

bool PyTorch::is_on_tenon(nb::handle tensor) {
  return !devices_by_index().empty() &&
         PyUnicode_CompareWithASCIIString(attribute<"type">(attribute<"device">(tensor)).ptr(),
                                          kTenonType) == 0;
}

tenon_device* PyTorch::device_at(int32_t index) {
  return devices_by_index().at(static_cast<size_t>(index)).get();
}

// tenon.torch keeps its streams for as long as the process lasts.
const PyStream& PyTorch::current_stream(Device device) {
  static auto& known = *new std::map<tenon_stream*, nb::object>;
  const Stream stream = Stream::current(device);
  nb::object& wrapper = known[stream.get()];
  if (!wrapper) wrapper = PyStream::make(stream);
  return *nb::inst_ptr<PyStream>(wrapper);
}

PyTorch::PyTorch(nb::handle torch)
    : torch_(nb::borrow(torch)),
      tensor_type_(torch.attr("Tensor")),
      empty_(torch.attr("empty")),
      increment_version_(torch.attr("_C").attr("_increment_version")),
      is_tracing_(torch.attr("_C").attr("_is_tracing")),
      count_dispatch_modes_(torch.attr("_C").attr("_len_torch_dispatch_stack")),
      forward_ad_(nb::module_::import_("torch.autograd.forward_ad")) {}

const PyTorch* PyTorch::of(nb::handle value) {
  static const PyTorch* known = nullptr;
  if (known == nullptr) {
    const nb::handle torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
    if (!torch || !nb::hasattr(torch, "Tensor") || !nb::isinstance(value, torch.attr("Tensor"))) {
      return nullptr;
    }
    known = new PyTorch(torch);
  }
  auto* type = reinterpret_cast<PyTypeObject*>(known->tensor_type_.ptr());
  return PyObject_TypeCheck(value.ptr(), type) ? known : nullptr;
}

void PyTorch::require_resolved(std::string_view argument, nb::handle tensor, bool may_be_complex) {
  if (holds<"is_neg">(tensor) || (may_be_complex && holds<"is_conj">(tensor))) {
    throw_python(PyExc_BufferError,
                 "`" + std::string(argument) +
                     "`: its negative or conjugate bit is set, so its memory does not hold its "
                     "values: use .resolve_neg().resolve_conj()");
  }
}

void PyTorch::require_untracked(std::string_view argument, nb::handle tensor) const {
  if (is_true(attribute<"requires_grad">(tensor)) && holds<"is_grad_enabled">(torch_)) {
    refuse_tensor(argument,
                  "it requires a gradient, and Tenon computes none: use .detach() or "
                  "torch.no_grad(), or make the call in a torch.autograd.Function");
  }
  if (nb::cast<int64_t>(attribute<"_current_level">(forward_ad_)) >= 0 &&
      !forward_ad_.attr("unpack_dual")(tensor).attr("tangent").is_none()) {
    refuse_tensor(argument, "it has a forward gradient, and Tenon computes none: use .detach()");
  }
}

void PyTorch::require_no_tracer(std::string_view argument) const {
  const auto has_proxy_mode = [&] {
    const nb::object internals = torch_.attr("_C");
    const nb::object key = internals.attr("_TorchDispatchModeKey").attr("PROXY");
    return !internals.attr("_get_dispatch_mode")(key).is_none();
  };
  if (is_true(is_tracing_()) ||
      (nb::cast<int64_t>(count_dispatch_modes_()) != 0 && has_proxy_mode())) {
    refuse_tensor(argument,
                  "PyTorch is tracing, and would take the result for a constant: make the call in "
                  "a torch.library.custom_op");
  }
}

nb::object PyTorch::empty(const tenon_tensor& view, bool on_tenon) const {
  nb::object& options = options_[{view.device, on_tenon, view.dtype}];
  if (!options) {
    const Device device(view.device);
    const nb::object make_device = torch_.attr("device");
    nb::dict made;
    made["dtype"] = torch_.attr(nb::cast(PyDtype{view.dtype}).attr("name"));
    if (on_tenon) {
      const std::vector<Device>& devices = devices_by_index();
      made["device"] =
          make_device(kTenonType, std::ranges::find(devices, device) - devices.begin());
    } else {
      made["device"] = is_host(device) ? make_device("cpu") : make_device("cuda", index_of(device));
    }
    if (!options) options = made;  // Another thread may have had the GIL.
  }
  // PyTorch reads sizes faster as separate arguments.
  const nb::object sizes = to_tuple(shape_of(view));
  const nb::object arguments = view.rank > 0 ? sizes : nb::make_tuple(sizes);
  return take(PyObject_Call(empty_.ptr(), arguments.ptr(), options.ptr()));
}

}  // namespace tenon::python
