#include "ops/custom/schema.hpp"

#include <tenon/ops/custom.h>

#include <memory>
#include <tenon/cpp/check.hpp>

#include "ops/custom/given.hpp"

namespace tenon::ops::custom {
namespace {

// A number goes to the kernel by value, so it cannot be in the device's memory.
void match_number(const match::TensorMatch& number, const tenon_call& call, tenon_dtype wanted) {
  const tenon_tensor* tensor = number.shape({}).dtype(kStandardDtypes).get();
  if (tensor->device == call.device) {
    number.refuse("a host scalar", std::string("a tensor on ") + tenon_device_id(call.device));
  }
  if (category(tensor->dtype) > category(wanted)) {
    number.refuse("a number that is " + dtype_name(wanted), dtype_name(tensor->dtype));
  }
}

// The inputs come first, so that a wrong output is the one to be blamed.
tenon_status check_call(void* self, const tenon_call* call, tenon_inference* inference) {
  return guard(tenon_fail, [&] {
    const Signature& signature = *static_cast<const Signature*>(self);
    const std::vector<Parameter>& parameters = signature.parameters;
    Binding binding(signature);
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (parameters[i].reads()) binding.match(*call, i);
    }
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (parameters[i].reads()) continue;
      binding.infer(parameters[i], inference->outputs[i]);
      binding.match(*call, i);
    }
  });
}

tenon_param param_of(const Signature& signature, const Parameter& parameter) {
  tenon_param param = {parameter.name.c_str(), TENON_ARG_TENSOR, parameter.direction};
  if (parameter.is_number) param.flags |= TENON_PARAM_HOST_SCALAR;
  if (!parameter.writes() && signature.dtypes[parameter.dtype].name.empty()) {
    param.flags |= TENON_PARAM_NO_AUTOCAST;
  }
  return param;
}

tenon_op* define(const tenon_custom_definition& definition) {
  if (definition.autocast == TENON_AUTOCAST_FP32_UNLESS_DTYPE) {
    refuse_given("definition.autocast", "a policy that needs no dtype argument",
                 "TENON_AUTOCAST_FP32_UNLESS_DTYPE");
  }
  auto signature = std::make_unique<Signature>(parse_signature(definition.signature));
  if (signature->name.find("::") == std::string::npos) {
    refuse_given("definition.signature", "a name with a prefix, such as \"acme::scan\"",
                 "\"" + signature->name + "\"");
  }
  std::vector<tenon_param> params;
  std::vector<tenon_arg> defaults;
  for (const Parameter& parameter : signature->parameters) {
    params.push_back(param_of(*signature, parameter));
    defaults.push_back(parameter.default_value);
  }
  const tenon_schema schema = {TENON_SIZED(tenon_schema),
                               .name = signature->name.c_str(),
                               .version = std::max(definition.version, 1U),
                               .autocast = definition.autocast,
                               .params = params.data(),
                               .param_count = static_cast<uint32_t>(params.size()),
                               .fault = definition.fault,
                               .self = signature.get(),
                               .check = check_call,
                               .defaults = defaults.data()};
  auto* op = tenon::detail::fetch<tenon_op*>(tenon_schema_register, &schema);
  std::ignore = signature.release();  // Nothing is ever unregistered.
  return op;
}

}  // namespace

Binding::Binding(const Signature& signature) : signature_(signature) {
  for (const SizeName& size : signature.sizes) {
    sizes_.emplace_back(size.name.c_str());
    runs_.emplace_back(size.name.c_str());
  }
  for (const DtypeVariable& variable : signature.dtypes) {
    match::Dtype& symbol = dtypes_.emplace_back(variable.name.c_str());
    if (variable.allowed.size() == 1) symbol.bind(variable.allowed[0], {"the signature"});
  }
}

void Binding::match(const tenon_call& call, size_t index) {
  const Parameter& parameter = signature_.parameters[index];
  const std::vector<tenon_dtype>& allowed = signature_.dtypes[parameter.dtype].allowed;
  const match::TensorMatch tensor = match::Matcher(call)(parameter.name.c_str(), call.args[index]);
  if (parameter.is_number) {
    // The default of a bool comes as an i64.
    const bool as_integer = allowed[0] == TENON_BOOL &&
                            parameter.default_value.kind != TENON_ARG_NONE &&
                            tensor.get()->dtype == TENON_I64;
    return match_number(tensor, call, as_integer ? tenon_dtype{TENON_I64} : allowed[0]);
  }
  std::vector<match::Entry> pattern;
  for (const Term& axis : parameter.axes) {
    if (axis.size == kNone) {
      pattern.emplace_back(axis.number);
    } else if (signature_.sizes[axis.size].is_run) {
      pattern.emplace_back(runs_[axis.size]);
    } else {
      pattern.emplace_back(sizes_[axis.size]);
    }
  }
  tensor.shape(pattern).dtype(dtypes_[parameter.dtype], allowed);
}

void Binding::infer(const Parameter& parameter, tenon_tensor& tensor) const {
  if (!dtypes_[parameter.dtype].bound()) return;
  std::vector<int64_t> shape;
  for (const Term& axis : parameter.axes) {
    if (axis.size == kNone) {
      shape.push_back(axis.number);
    } else if (sizes_[axis.size].bound()) {
      shape.push_back(*sizes_[axis.size]);
    } else if (const match::Axes& run = runs_[axis.size]; run.bound()) {
      shape.insert(shape.end(), (*run).begin(), (*run).end());
    } else {
      return;
    }
  }
  if (shape.size() > TENON_MAX_RANK) {
    refuse_given(parameter.name, "at most " + std::to_string(TENON_MAX_RANK) + " axes",
                 "inputs that make it " + list_text(shape));
  }
  tensor.dtype = *dtypes_[parameter.dtype];
  tensor.rank = static_cast<uint32_t>(shape.size());
  std::ranges::copy(shape, tensor.shape);
}

std::vector<int64_t> Binding::sizes() const {
  std::vector<int64_t> values(sizes_.size(), 1);
  for (size_t i = 0; i < values.size(); ++i) {
    if (sizes_[i].bound()) {
      values[i] = *sizes_[i];
      continue;
    }
    // A run of a tensor with no elements may multiply to anything.
    for (const int64_t size : *runs_[i]) {
      if (__builtin_mul_overflow(values[i], size, &values[i])) {
        refuse_given(runs_[i].name(), "sizes whose product fits 64 bits", list_text(*runs_[i]));
      }
    }
  }
  return values;
}

std::vector<tenon_dtype> Binding::dtypes() const {
  std::vector<tenon_dtype> values;
  values.reserve(dtypes_.size());
  for (const match::Dtype& symbol : dtypes_) values.push_back(*symbol);
  return values;
}

const Signature& signature_of(const tenon_schema& schema) {
  if (schema.check != check_call) refuse_given("op", "one from tenon_custom_define()", schema.name);
  return *static_cast<const Signature*>(schema.self);
}

}  // namespace tenon::ops::custom

tenon_status tenon_custom_define(const tenon_custom_definition* definition, tenon_op** op) {
  namespace custom = tenon::ops::custom;
  return tenon::guard(tenon_fail, [&] {
    if (op == nullptr) custom::refuse_given("op", "a place for the result", "null");
    *op = custom::define(custom::read_given(definition, "definition"));
  });
}
