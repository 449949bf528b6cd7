#include "fusions.hpp"

#include "dtypes.hpp"
#include "parts.hpp"

namespace tenon::python {
namespace {

void bind_definers(nb::class_<PyFusion>& type) {
  using Shape = const ShapeLike&;
  type.def("input",
           [](PyFusion& self, PyDtype dtype, Shape shape) {
             const IntList sizes("shape", shape);
             const ValueId value =
                 self.define(tenon_fusion_input, dtype.code, sizes.data(), sizes.size());
             self.input_dtypes.push_back(dtype.code);
             return value;
           })
      .def("scalar",
           [](PyFusion& self, PyDtype dtype) {
             const ValueId value = self.define(tenon_fusion_scalar, dtype.code);
             self.input_dtypes.push_back(dtype.code);
             return value;
           })
      .def("constant",
           [](PyFusion& self, PyDtype dtype, nb::handle value) {
             Number number(value);
             if (!number) refuse_type("value", "a number", value);
             uint64_t element = 0;
             if (is_standard(dtype.code)) number.store("value", dtype.code, &element);
             return self.define(tenon_fusion_constant, dtype.code, &element);
           })
      .def("full",
           [](PyFusion& self, ValueId scalar, PyDtype dtype, Shape shape) {
             const IntList sizes("shape", shape);
             return self.define(tenon_fusion_full, scalar, dtype.code, sizes.data(), sizes.size());
           })
      .def("random",
           [](PyFusion& self, const char* op, double first, double second, PyDtype dtype,
              Shape shape) {
             const IntList sizes("shape", shape);
             return self.define(tenon_fusion_random, op, first, second, dtype.code, sizes.data(),
                                sizes.size());
           })
      .def("broadcast",
           [](PyFusion& self, ValueId in, Shape shape, Shape axes) {
             const IntList sizes("shape", shape);
             const IntList places("axes", axes);
             return self.define(tenon_fusion_broadcast, in, sizes.data(), sizes.size(),
                                places.data(), places.size());
           })
      .def("cast", [](PyFusion& self, ValueId in,
                      PyDtype dtype) { return self.define(tenon_fusion_cast, in, dtype.code); })
      .def("pointwise",
           [](PyFusion& self, const char* op, Shape operands) {
             const IntList given("operands", operands);
             const std::vector<ValueId> ids(given.values.begin(), given.values.end());
             const ValueId value =
                 self.define(tenon_fusion_pointwise, op, ids.data(), given.size());
             const std::string_view name = op;
             self.may_fault |= name == "floor_divide" || name == "remainder";
             return value;
           })
      .def(
          "reduce",
          [](PyFusion& self, const char* op, ValueId in, Shape axes, bool keep_dims,
             const DtypeLike& dtype) {
            const IntList reduced("axes", axes);
            return self.define(tenon_fusion_reduce, op, in, reduced.data(), reduced.size(),
                               uint32_t{keep_dims}, dtype_of(dtype));
          },
          "op"_a, "value"_a, "axes"_a, "keep_dims"_a, "dtype"_a.none())
      .def(
          "matmul",
          [](PyFusion& self, ValueId a, ValueId b, ValueId bias, const DtypeLike& dtype) {
            return self.define(tenon_fusion_matmul, a, b, bias, dtype_of(dtype));
          },
          "a"_a, "b"_a, "bias"_a, "dtype"_a.none());
  for (const auto& [name, function] :
       {std::pair{"unsqueeze", &tenon_fusion_unsqueeze}, {"transpose", &tenon_fusion_transpose}}) {
    type.def(name, [call = function](PyFusion& self, ValueId in, Shape axes) {
      const IntList listed("axes", axes);
      return self.define(call, in, listed.data(), listed.size());
    });
  }
}

}  // namespace

void bind_fusions(nb::module_& module) {
  nb::class_<PyFusion> type(module, "FusionGraph", nb::is_final());
  bind_definers(type);
  bind_fusion_runs(type);
  type.def(nb::init<>())
      .def("size_input",
           [](PyFusion& self) {
             return detail::fetch<tenon_fusion_size>(tenon_fusion_size_input, self.editable());
           })
      .def("size_of",
           [](PyFusion& self, ValueId in, int64_t axis) {
             return detail::fetch<tenon_fusion_size>(tenon_fusion_size_of, self.editable(), in,
                                                     axis);
           })
      .def("output",
           [](PyFusion& self, ValueId value) {
             check(tenon_fusion_output(self.editable(), value));
             ++self.output_count;
           })
      .def(
          "describe",
          [](const PyFusion& self, ValueId value) -> Hinted<"tuple[tenon._core.DType, int]"> {
            PyDtype dtype{};
            uint32_t rank = 0;
            check(tenon_fusion_describe(self.handle.get(), value, &dtype.code, &rank));
            return nb::object(nb::make_tuple(dtype, rank));
          });
}

}  // namespace tenon::python
