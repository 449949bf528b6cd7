#include "dtypes.hpp"

namespace tenon::python {
namespace {

struct NamedDtype {
  std::string_view name;
  tenon_dtype code;
};

// The names are NumPy's and PyTorch's, and the codes DLPack's.
constexpr NamedDtype kNamedDtypes[] = {
    {"bool", TENON_BOOL},
    {"uint8", TENON_U8},
    {"int8", TENON_I8},
    {"int16", TENON_I16},
    {"int32", TENON_I32},
    {"int64", TENON_I64},
    {"float16", TENON_F16},
    {"bfloat16", TENON_BF16},
    {"float32", TENON_F32},
    {"float64", TENON_F64},
    {"uint16", TENON_DTYPE(TENON_CODE_UINT, 16, 1)},
    {"uint32", TENON_DTYPE(TENON_CODE_UINT, 32, 1)},
    {"uint64", TENON_DTYPE(TENON_CODE_UINT, 64, 1)},
    {"complex64", TENON_DTYPE(5, 64, 1)},
    {"complex128", TENON_DTYPE(5, 128, 1)},
    {"float8_e4m3fn", TENON_DTYPE(10, 8, 1)},
    {"float8_e4m3fnuz", TENON_DTYPE(11, 8, 1)},
    {"float8_e5m2", TENON_DTYPE(12, 8, 1)},
    {"float8_e5m2fnuz", TENON_DTYPE(13, 8, 1)},
    {"float8_e8m0fnu", TENON_DTYPE(14, 8, 1)},
    {"float4_e2m1fn", TENON_DTYPE(17, 4, 1)},
    {"float4_e2m1fn_x2", TENON_DTYPE(17, 4, 2)},
};

std::string python_name(PyDtype dtype) {
  for (const auto& [name, code] : kNamedDtypes) {
    if (code == dtype.code) return std::string(name);
  }
  return dtype_name(dtype.code);
}

}  // namespace

tenon_dtype dtype_of(nb::handle value, tenon_dtype otherwise) {
  if (value.is_none()) return otherwise;
  if (nb::isinstance<PyDtype>(value)) return nb::cast<PyDtype>(value).code;
  // numpy.float32 is a class, and torch.float32 prints with its module.
  const std::string text = string_of("dtype", nb::str(nb::getattr(value, "__name__", value)));
  const std::string_view wanted = std::string_view(text).substr(text.rfind('.') + 1);
  for (const auto& [name, code] : kNamedDtypes) {
    if (name == wanted) return code;
  }
  if (const tenon_dtype code = parse_dtype(wanted); code != TENON_NO_DTYPE) return code;
  detail::refuse("`dtype`", "one such as tenon.float32 or \"bfloat16\"", nb::repr(value).c_str());
}

void bind_dtypes(nb::module_& module) {
  nb::class_<PyDtype>(module, "DType", nb::is_final(),
                      "An element type. Any of DLPack's can be stored and copied.")
      .def(
          "__init__",
          [](PyDtype* self, const DtypeLike& name) {
            if (name.is_none()) refuse_type("name", "a dtype", name);
            new (self) PyDtype{dtype_of(name)};
          },
          "name"_a)
      .def_prop_ro("name", python_name)
      .def_prop_ro("bits", [](PyDtype self) { return TENON_DTYPE_BITS(self.code); })
      .def(
          "__eq__", [](PyDtype self, PyDtype other) { return self.code == other.code; },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](PyDtype self) { return int64_t{self.code}; })
      .def("__str__", python_name)
      .def("__repr__", [](PyDtype self) { return "tenon." + python_name(self); })
      .def("__reduce__", [](PyDtype self) {
        return nb::make_tuple(nb::type<PyDtype>(), nb::make_tuple(python_name(self)));
      });
  module.def("promote", [](PyDtype a, PyDtype b) { return PyDtype{promote(a.code, b.code)}; });
}

}  // namespace tenon::python
