#include "fusions.hpp"

#include "dtypes.hpp"
#include "operators.hpp"
#include "parts.hpp"

namespace tenon::python {
namespace {

// What an attribute points to.
struct Kept {
  std::vector<int64_t> list;
  std::string text;
};

tenon_arg attribute_of(const Parameter& parameter, nb::handle value, Kept& kept) {
  if (nb::isinstance<Symbolic>(value)) {
    refuse_type(parameter.name, "a constant, as an attribute is part of the fusion", value);
  }
  switch (parameter.kind) {
    case TENON_ARG_INT: return arg::integer(integer_of(parameter.name, value));
    case TENON_ARG_FLOAT: return arg::real(real_of(parameter.name, value));
    case TENON_ARG_DTYPE: return arg::dtype(dtype_of(value));
    case TENON_ARG_INTS:
      if (value.is_none()) return {TENON_ARG_INTS, TENON_EVERY_AXIS};
      return arg::integers(kept.list = integers_of(parameter.name, value));
    case TENON_ARG_TEXT: return arg::text(kept.text = string_of(parameter.name, value));
    default: return arg::none();  // No operator that a fusion takes has another kind.
  }
}

// `inputs` are the first of the operator's. `number_of` makes a value's number of each tensor.
ValueId add_call(PyFusion& fusion, const PyOperator& op, const nb::tuple& inputs,
                 const nb::callable& number_of) {
  std::vector<tenon_arg> args;
  std::vector<Kept> kept(inputs.size());
  for (const Parameter& parameter : op.parameters()) {
    const size_t i = args.size();
    if (parameter.is_result || i == inputs.size()) continue;
    const nb::object value =
        inputs[i].is_none() && parameter.fallback ? parameter.fallback : nb::object(inputs[i]);
    if (parameter.kind == TENON_ARG_TENSOR) {
      args.push_back({TENON_FUSION_ARG_VALUE, 0, {.integer = nb::cast<ValueId>(number_of(value))}});
    } else if (value.is_none() && parameter.has(TENON_PARAM_OPTIONAL)) {
      args.push_back(arg::none());
    } else {
      args.push_back(attribute_of(parameter, value, kept[i]));
    }
  }
  const ValueId result = fusion.define(tenon_fusion_call, op.op().schema().name, args.data(),
                                       static_cast<uint32_t>(args.size()));
  fusion.may_fault |= op.may_fault();
  return result;
}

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
      .def("call", add_call, "op"_a, "inputs"_a, "number_of"_a);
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
