#include "operators.hpp"

#include <tenon/operators.h>

#include <map>

#include "call.hpp"
#include "devices.hpp"
#include "dtypes.hpp"
#include "parts.hpp"

namespace tenon::python {
namespace {

// Null if there is none.
nb::object default_of(const tenon_arg& value) {
  switch (value.kind) {
    case TENON_ARG_INT:
      if (value.count == TENON_FLAG_DEFAULT) return nb::bool_(value.as.integer != 0);
      return nb::int_(value.as.integer);
    case TENON_ARG_FLOAT: return nb::float_(value.as.real);
    case TENON_ARG_DTYPE: return nb::cast(PyDtype{value.as.dtype});
    case TENON_ARG_TEXT: return to_str({value.as.text, value.count});
    case TENON_ARG_INTS:
      if (value.count == TENON_EVERY_AXIS) return nb::none();
      return to_tuple({value.as.integers, value.count});
    default: return {};
  }
}

Parameter parameter_of(const tenon_schema& schema, uint32_t index) {
  const tenon_param& param = schema.params[index];
  Parameter result{param.name, param.kind, param.flags};
  // The schema of gather_rows marks its `out` as read too.
  result.is_result =
      result.has(TENON_PARAM_OUT) && (!result.has(TENON_PARAM_IN) || result.name == "out");
  if (result.name == "in") {
    result.name = "input";
  } else if (nb::cast<bool>(python_function("keyword", "iskeyword")(to_str(result.name)))) {
    result.name += '_';
  }
  if (result.is_result || result.has(TENON_PARAM_OPTIONAL)) {
    result.fallback = nb::none();
  } else if (schema.defaults != nullptr) {
    result.fallback = default_of(schema.defaults[index]);
  }
  return result;
}

Anything describe_parameters(const PyOperator& self) {
  nb::list result;
  for (const Parameter& parameter : self.parameters()) {
    const nb::tuple fallback =
        parameter.fallback ? nb::make_tuple(parameter.fallback) : nb::tuple();
    result.append(nb::make_tuple(to_str(parameter.name), parameter.kind,
                                 parameter.has(TENON_PARAM_HOST_SCALAR), parameter.is_result,
                                 fallback));
  }
  return nb::object(result);
}

}  // namespace

PyOperator::PyOperator(Op op) : op_(op) {
  const std::string_view name = op.schema().name;
  compares_ = nb::borrow<nb::frozenset>(python_function("tenon._numbers", "COMPARISONS"))
                  .contains(to_str(name));
  may_fault_ = op.schema().fault != nullptr;
  stores_numbers_ = name == "copy" || name == "fill" || name == "arange";
  for (const tenon_param& param : op.params()) {
    const uint32_t index = parameters_.size();
    const Parameter& added = parameters_.emplace_back(parameter_of(op.schema(), index));
    (added.is_result ? results_ : inputs_).push_back(index);
    // An output has an example if it is the caller's to choose, as that of `copy` is.
    pointwise_ &= added.is_result
                      ? param.example == nullptr
                      : added.has(TENON_PARAM_HOST_SCALAR) && added.has(TENON_PARAM_IN_PLACE);
  }
}

nb::handle PyOperator::of(Op op) {
  static auto& known = *new std::map<tenon_op*, nb::object>;
  if (const auto found = known.find(op.get()); found != known.end()) return found->second;
  return known.emplace(op.get(), nb::cast(PyOperator(op))).first->second;
}

void PyOperator::refuse_call(const std::string& why) const {
  throw_python(PyExc_TypeError, op_.schema().name + ("() " + why));
}

std::vector<nb::handle> PyOperator::match(const nb::args& args, const nb::kwargs& kwargs) const {
  if (args.size() > inputs_.size()) {
    refuse_call("takes at most " + std::to_string(inputs_.size()) +
                " positional arguments, and was given " + std::to_string(args.size()));
  }
  std::vector<nb::handle> values(parameters_.size());
  for (size_t i = 0; i < args.size(); ++i) values[inputs_[i]] = args[i];
  const auto give = [&](size_t index, nb::handle value) {
    if (values[index]) refuse_call("was given `" + parameters_[index].name + "` twice");
    values[index] = value;
  };
  for (const auto& [key, value] : kwargs) {
    const std::string name = string_of("keyword", key);
    const auto named = std::ranges::find(parameters_, name, &Parameter::name);
    if (named != parameters_.end()) {
      give(named - parameters_.begin(), value);
    } else if (name != "out" || results_.empty()) {
      refuse_call("has no parameter `" + name + "`");
    } else if (results_.size() == 1) {
      give(results_[0], value);
    } else if (nb::isinstance<nb::tuple>(value) && nb::len(value) == results_.size()) {
      for (size_t i = 0; i < results_.size(); ++i)
        give(results_[i], nb::borrow<nb::tuple>(value)[i]);
    } else if (!value.is_none()) {
      refuse_call("needs a tuple of " + std::to_string(results_.size()) + " as `out`");
    }
  }
  return values;
}

nb::object PyOperator::call(std::initializer_list<nb::handle> inputs, nb::handle out) const {
  std::array<nb::handle, 8> values;  // Enough for those that C++ calls.
  for (size_t i = 0; i < inputs.size(); ++i) values.at(inputs_[i]) = inputs.begin()[i];
  if (out) values.at(results_[0]) = out;
  return Call(*this, values).run();
}

nb::object PyOperator::call(const nb::args& args, const nb::kwargs& kwargs) const {
  const std::vector<nb::handle> values = match(args, kwargs);
  const auto is_symbolic = [](nb::handle value) {
    return value && PyTensor::in(value) == nullptr && nb::isinstance<Symbolic>(value);
  };
  if (std::ranges::any_of(values, is_symbolic)) {
    return python_function("tenon._recording", "record")(of(op_), args, kwargs);
  }
  return Call(*this, values).run();
}

bool PyOperator::accepts(const nb::args& args, const nb::kwargs& kwargs) const {
  return Call(*this, match(args, kwargs)).is_accepted();
}

std::string PyOperator::explain(const nb::args& args, const nb::kwargs& kwargs) const {
  return Call(*this, match(args, kwargs)).explain();
}

void bind_operators(nb::module_& module) {
  nb::class_<Symbolic>(module, "Symbolic").def(nb::init<>());

  const auto signature = [](nb::handle self) -> Hinted<"inspect.Signature"> {
    return python_function("tenon._operators", "signature")(self);
  };
  nb::class_<PyOperator> type(
      module, "Operator",
      "An operator of the registry. A call queues it on the current stream.\n\n"
      "Results that are not given by keyword are allocated. All are returned.");
  bind_definitions(module, type);
  type.def_prop_ro("name", [](const PyOperator& self) { return to_str(self.op().schema().name); })
      .def_prop_ro("version", [](const PyOperator& self) { return self.op().schema().version; })
      .def_prop_ro("signature", signature)
      .def_prop_ro("__signature__", signature)
      .def("__call__",
           nb::overload_cast<const nb::args&, const nb::kwargs&>(&PyOperator::call, nb::const_),
           nb::sig("def __call__(self, *args: typing.Any, **kwargs: typing.Any) -> typing.Any"))
      .def("accepts", &PyOperator::accepts,
           nb::sig("def accepts(self, *args: typing.Any, **kwargs: typing.Any) -> bool"),
           "Whether the device itself would run this call, autocast aside. A wrong call raises.")
      .def(
          "explain",
          [](const PyOperator& self, const nb::args& args, const nb::kwargs& kwargs) {
            return python_function("json", "loads")(to_str(self.explain(args, kwargs)));
          },
          nb::sig("def explain(self, *args: typing.Any, **kwargs: typing.Any) -> "
                  "dict[str, typing.Any]"),
          "Which kernel would run this call, autocast aside, and why no other.")
      .def(
          "fallback_count",
          [](const PyOperator& self, const DeviceLike& device) {
            return self.op().fallback_count(device_of(device));
          },
          "device"_a = nb::none(), "How often it has run on the host in place of the device.")
      .def("__repr__", [signature](nb::handle self) {
        return nb::str("<tenon.Operator {}{}>").format(self.attr("name"), signature(self));
      });

  module.def("is_pointwise", &PyOperator::is_pointwise, "op"_a);
  module.def("parameters_of", describe_parameters, "op"_a);
  module.def(
      "operator",
      [](const std::string& name, uint32_t version) -> OperatorObject {
        start();
        return nb::borrow(PyOperator::of(Op(c_text("`name`", name), version)));
      },
      "name"_a, "version"_a = 0, "Finds \"add\" or \"acme::scan\". Version 0 is the newest.");
  module.def(
      "operators",
      [] {
        start();
        nb::typed<nb::list, PyOperator> all;
        for (const Op op : Op::list()) all.append(PyOperator::of(op));
        return all;
      },
      "Every operator, by name and version.");
}

}  // namespace tenon::python
