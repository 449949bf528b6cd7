#include "tensors.hpp"

#include "devices.hpp"
#include "dtypes.hpp"

namespace tenon::python {
namespace {

// A method whose body is the function of that name in package/_host.py.
void delegate(TensorClass& type, const char* name, const char* function, const char* signature,
              const char* doc = "") {
  type.def(
      name,
      [function](nb::handle self, const nb::args& args, const nb::kwargs& kwargs) {
        return python_function("tenon._host", function)(self, *args, **kwargs);
      },
      nb::sig(signature), doc);
}

void bind_host_values(TensorClass& type) {
  delegate(type, "numpy", "to_numpy", "def numpy(self) -> NDArray[typing.Any]",
           "Waits for the current stream, and gives a copy in host memory.");
  delegate(type, "tolist", "to_list", "def tolist(self) -> typing.Any",
           "Waits for the current stream, and gives nested lists of numbers.");
  delegate(type, "item", "to_number", "def item(self) -> typing.Any",
           "Waits for the current stream, and gives the one element.");
  delegate(type, "__array__", "to_array",
           "def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> "
           "NDArray[typing.Any]");
  delegate(type, "__bool__", "to_bool", "def __bool__(self) -> bool");
  delegate(type, "__int__", "to_int", "def __int__(self) -> int");
  delegate(type, "__float__", "to_float", "def __float__(self) -> float");
  delegate(type, "__reduce__", "to_pickle", "def __reduce__(self) -> tuple[typing.Any, ...]");
  delegate(type, "__format__", "to_formatted", "def __format__(self, spec: str, /) -> str");
  delegate(type, "__repr__", "to_text", "def __repr__(self) -> str");
}

}  // namespace

void PyTensor::require_writable(std::string_view argument) const {
  if (!read_only()) return;
  detail::refuse(("`" + std::string(argument) + "`").c_str(), "a tensor that can be written",
                 "one that its owner lent as read-only");
}

TensorClass bind_tensors(nb::module_& module) {
  TensorClass type(module, "Tensor", nb::is_final(),
                   "An array on a device. Its methods queue work on the current stream.");
  PyTensor::type = reinterpret_cast<PyTypeObject*>(type.ptr());

  type.def_prop_ro("device", [](const PyTensor& self) { return self->device(); })
      .def_prop_ro("dtype", [](const PyTensor& self) { return PyDtype{self->dtype()}; })
      .def_prop_ro("shape", [](const PyTensor& self) { return to_tuple(self->shape()); })
      .def_prop_ro(
          "strides", [](const PyTensor& self) { return to_tuple(self->strides()); }, "In elements.")
      .def_prop_ro("ndim", [](const PyTensor& self) { return int64_t{self->rank()}; })
      .def_prop_ro(
          "size", [](const PyTensor& self) { return self->element_count(); },
          "The number of elements.")
      .def_prop_ro("nbytes", [](const PyTensor& self) { return self->bytes(); })
      .def_prop_ro(
          "address",
          [](const PyTensor& self) { return reinterpret_cast<uintptr_t>(self->address()); },
          "Of the first element, on the device.")
      .def_prop_ro("is_contiguous", [](const PyTensor& self) { return self->is_dense(); })
      .def_prop_ro("read_only", &PyTensor::read_only)
      .def("__len__", [](const PyTensor& self) {
        if (self->rank() == 0) throw_python(PyExc_TypeError, "a rank-0 tensor has no length");
        return self->size(0);
      });
  bind_host_values(type);

  module.def(
      "empty",
      [](const ShapeLike& shape, const DtypeLike& dtype, const DeviceLike& device) -> TensorObject {
        return PyTensor::empty(stream_on(device_of(device)), integers_of("shape", shape),
                               dtype_of(dtype, TENON_F32));
      },
      "shape"_a, "dtype"_a = nb::none(), "device"_a = nb::none(),
      "A tensor with unspecified elements, by default of float32 on the current device.");
  return type;
}

}  // namespace tenon::python
