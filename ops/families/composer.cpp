#include "ops/families/composer.hpp"

#include <tenon/operators.h>

#include <numeric>
#include <tenon/cpp/views.hpp>

namespace tenon::ops::decompositions {

uint32_t Composer::index_of(std::string_view name) const {
  const auto found = std::ranges::find(params_, name, &tenon_param::name);
  if (found == params_.end()) throw Error(TENON_FAILED, "no parameter is " + std::string(name));
  return static_cast<uint32_t>(found - params_.begin());
}

Value Composer::operator[](std::string_view name) {
  const uint32_t index = index_of(name);
  const tenon_arg& given = call_.args[index];
  switch (given.kind) {
    case TENON_ARG_NONE: return {};
    case TENON_ARG_INT: return given.as.integer;
    case TENON_ARG_FLOAT: return given.as.real;
    case TENON_ARG_DTYPE: return given.as.dtype;
    case TENON_ARG_INTS: return Ints(given.as.integers, given.count);
    case TENON_ARG_TENSOR: break;
    default: throw Error(TENON_FAILED, "a Value cannot hold " + std::string(name));
  }
  View view = {*given.as.tensor, View::kArgument, index};
  view.tensor.address = nullptr;
  if (view.tensor.device != call_.device) view.tensor.device = nullptr;
  return {this, view};
}

Value Composer::number(const Value& value, tenon_dtype dtype) {
  const auto* real = std::get_if<double>(&value.held_);
  const uint64_t bits = real != nullptr
                            ? bits_as(dtype, real, TENON_F64)
                            : bits_as(dtype, &std::get<int64_t>(value.held_), TENON_I64);
  return {this, {{.dtype = dtype}, View::kConstant, bits}};
}

Value Composer::empty(tenon_dtype dtype, Ints shape) {
  View view = {
      {.device = call_.device, .dtype = dtype}, View::kTemporary, trace_.temporaries.size()};
  trace_.temporaries.push_back(tenon::detail::set_shape("a temporary", view.tensor, shape));
  return {this, view};
}

Value Composer::arange(tenon_dtype dtype, int64_t count, int64_t start) {
  return call("arange", {empty(dtype, {count}), start, 1})[0];
}

void Composer::fault_if(const Value& bad) {
  std::vector<int64_t> axes(bad.shape().size());
  std::iota(axes.begin(), axes.end(), 0);
  if (bad.count() == 0) return;
  const Value word(this, {{.device = call_.device, .dtype = TENON_I32}, View::kFaultWord});
  const Value code(this, {{.dtype = TENON_I32}, View::kFaultCode});
  call("where", {word, op("max", bad, Ints(axes), false), code, word});
}

// That of the last tensor among `args` that can hold it, so that a part meets only one dtype.
tenon_dtype Composer::dtype_for(const Value& number, const std::vector<Value>& args) {
  const bool real = std::holds_alternative<double>(number.held_);
  tenon_dtype chosen = real ? TENON_F32 : TENON_I64;
  for (const Value& other : args) {
    if (other.composer_ == nullptr) continue;
    if (is_float(other.dtype()) || (!real && is_integer(other.dtype()))) chosen = other.dtype();
  }
  return is_half(chosen) ? tenon_dtype{TENON_F32} : chosen;
}

Step Composer::step_for(Op part, const std::vector<Value>& args) {
  Step step = {part};
  for (const Value& value : args) {
    const auto index = static_cast<uint32_t>(step.args.size());
    const tenon_param& param = part.params()[index];
    const bool whole = std::holds_alternative<int64_t>(value.held_);
    if (!value) {
      step.args.push_back(arg::none());
    } else if (param.kind == TENON_ARG_TENSOR) {
      Value tensor = value.composer_ != nullptr ? value : number(value, dtype_for(value, args));
      if ((param.flags & TENON_PARAM_HOST_SCALAR) == 0) tensor = tensor.on_device();
      step.operands.push_back({tensor.view(), index, param.flags});
      step.args.push_back({TENON_ARG_TENSOR});
    } else if (param.kind == TENON_ARG_INTS) {
      step.lists.push_back(std::make_shared<std::vector<int64_t>>(
          whole ? std::vector{value.integer()} : std::get<std::vector<int64_t>>(value.held_)));
      step.args.push_back(arg::integers(*step.lists.back()));
    } else if (param.kind == TENON_ARG_DTYPE) {
      step.args.push_back(arg::dtype(static_cast<tenon_dtype>(value.integer())));
    } else if (param.kind == TENON_ARG_FLOAT) {
      step.args.push_back(arg::real(whole ? static_cast<double>(value.integer()) : value.real()));
    } else {
      step.args.push_back(arg::integer(value.integer()));
    }
  }
  return step;
}

std::vector<Value> Composer::call(const std::string& name, std::vector<Value> args) {
  const Op part(name, TENON_OPERATORS_VERSION);
  if (args.size() > part.params().size()) {
    throw Error(TENON_FAILED, name + " is given too many arguments");
  }
  Step step = step_for(part, args);
  std::vector<tenon_arg> asked = step.args;
  for (const Step::Operand& operand : step.operands) asked[operand.arg].as.tensor = &operand.tensor;
  const std::vector<tenon_tensor> inferred = part.infer(Device(call_.device), asked);
  for (uint32_t index = 0; index < args.size(); ++index) {
    if (args[index] || inferred[index].dtype == TENON_NO_DTYPE) continue;
    args[index] = empty(inferred[index].dtype, shape_of(inferred[index]));
    step.operands.push_back({args[index].view(), index, part.params()[index].flags});
    step.args[index] = {TENON_ARG_TENSOR};
  }
  trace_.steps.push_back(std::move(step));
  return args;
}

void Composer::set(std::string_view name, const Value& value) {
  if (const Value out = (*this)[name]) outputs_.emplace_back(out, value);
}

// Has the steps that compute the source of a copy write its output instead, if no result changes.
bool Composer::make_needless(const Step& copy) {
  const View out = copy.operands[0];
  const View source = copy.operands[1];
  if (source.storage != View::kTemporary || source.tensor.dtype != out.tensor.dtype ||
      !is_dense(source.tensor) || !is_dense(out.tensor) ||
      !std::ranges::equal(shape_of(source.tensor), shape_of(out.tensor)) ||
      std::cmp_not_equal(element_count(out.tensor) * element_bytes(out.tensor.dtype),
                         trace_.temporaries[source.id])) {
    return false;
  }
  const auto is_source = [&](const View& view) {
    return view.storage == View::kTemporary && view.id == source.id;
  };
  const auto may_lie_in_out = [&](const View& view) {
    return view.storage == View::kArgument &&
           (view.id == out.id || (params_[view.id].flags & TENON_PARAM_IN_PLACE) != 0);
  };
  bool written = false;
  for (const Step& step : trace_.steps) {
    if (written && &step != &copy && std::ranges::any_of(step.operands, may_lie_in_out))
      return false;
    written = written || std::ranges::any_of(step.operands, is_source);
  }
  for (Step& step : trace_.steps) {
    for (View& view : step.operands) {
      if (is_source(view)) view = {view.tensor, View::kArgument, out.id};
    }
  }
  return true;
}

Trace Composer::finish() && {
  std::vector<Step>& steps = trace_.steps;
  for (const auto& [out, value] : outputs_) call("copy", {out, value});
  for (auto copy = steps.end() - std::ssize(outputs_); copy != steps.end();) {
    copy = make_needless(*copy) ? steps.erase(copy) : copy + 1;
  }
  return std::move(trace_);
}

}  // namespace tenon::ops::decompositions
