#include "plugin_operators.hpp"

#include <ATen/native/Resize.h>

#include <deque>

#include "call.hpp"
#include "tensors.hpp"

namespace tenon::bridge {
namespace {

tenon_op* find_plugin_operator(const c10::FunctionSchema& schema) {
  std::string base = schema.name();
  if (base.ends_with('_') && !base.ends_with("__")) base.pop_back();
  tenon_op* found = nullptr;
  if (tenon_op_find(toString(schema.operator_name()).c_str(), 0, &found) == TENON_OK) return found;
  return tenon_op_find(base.c_str(), 0, &found) == TENON_OK ? found : nullptr;
}

// Converts ATen's values to the kinds that a plugin's schema asks for, and owns what they point to.
class Converter {
 public:
  tenon_arg convert(const IValue& value, const tenon_param& param) {
    if (value.isNone()) return {};
    const bool real = value.isScalar() && !value.isComplexDouble();
    switch (param.kind) {
      case TENON_ARG_TENSOR:
        require(value.isTensor() || real, kOtherKind);
        if ((param.flags & TENON_PARAM_OUT) == 0) return args_.emplace_back(value).get();
        return args_.emplace_back(output(value.toTensor())).get();
      case TENON_ARG_TENSORS: return tensors(value, param);
      case TENON_ARG_INT:
        require(real && !value.isDouble(), kOtherKind);
        return Arg(value.toScalar().toLong()).get();
      case TENON_ARG_INTS:
        require(value.isIntList(), kOtherKind);
        return Arg(IntArrayRef(integers_.emplace_back(value.toIntVector()))).get();
      case TENON_ARG_FLOAT:
        require(real, kOtherKind);
        return Arg(value.toScalar().toDouble()).get();
      case TENON_ARG_DTYPE:
        require(value.isInt(), kOtherKind);
        return Arg(value.toScalarType()).get();
      default: require(value.isString(), kOtherKind);
    }
    const std::string& text = value.toStringRef();
    return {TENON_ARG_TEXT, static_cast<uint32_t>(text.size()), {.text = text.data()}};
  }

 private:
  static constexpr const char* kOtherKind = "the plugin's operator takes another kind of argument";

  tenon_arg tensors(const IValue& value, const tenon_param& param) {
    require(value.isTensorList(), kOtherKind);
    std::vector<tenon_tensor>& views = lists_.emplace_back();
    for_each_tensor(value, [&](const Tensor& tensor) {
      views.push_back((param.flags & TENON_PARAM_OUT) != 0 ? output(tensor) : input(tensor));
    });
    return {TENON_ARG_TENSORS, static_cast<uint32_t>(views.size()), {.tensor = views.data()}};
  }

  std::deque<Arg> args_;
  std::deque<std::vector<tenon_tensor>> lists_;
  std::deque<std::vector<int64_t>> integers_;
};

bool is_default(const c10::Argument& param, const IValue& value) {
  const std::optional<IValue>& standard = param.default_value();
  return standard && !value.isTensor() && value == *standard;
}

// The tensors that an in-place or `out` operator returns.
std::vector<Tensor> written_arguments(const c10::FunctionSchema& schema,
                                      std::span<const IValue> args) {
  std::vector<Tensor> written;
  for (size_t i = 0; i < args.size() && written.size() < schema.returns().size(); ++i) {
    const c10::AliasInfo* alias = schema.arguments()[i].alias_info();
    if (alias != nullptr && alias->isWrite() && args[i].isTensor()) {
      written.push_back(args[i].toTensor());
    }
  }
  return written;
}

// The tensor for an inferred output: the one that the caller gave, if there is one.
Tensor result_for(const tenon_tensor& inferred, const Tensor& given, bool resizable) {
  const ScalarType type = scalar_type_of(inferred.dtype);
  require(type != ScalarType::Undefined, "the plugin's operator does not infer its result");
  const IntArrayRef sizes(inferred.shape, inferred.rank);
  if (!given.defined()) return new_tensor(sizes, type);
  require(given.scalar_type() == type, "`out` has another dtype than the result");
  if (resizable) at::native::resize_output(given, sizes);
  return given;
}

}  // namespace

bool PluginDefinition::exists(const c10::FunctionSchema& schema) {
  if (const int devices = devices_in_use(); devices != devices_seen_) [[unlikely]] {
    if (find_plugin_operator(schema) != nullptr) exists_ = true;
    devices_seen_ = devices;
  }
  return exists_;
}

std::optional<std::vector<Tensor>> run_plugin_operator(const c10::FunctionSchema& schema,
                                                       std::span<const IValue> args) {
  tenon_op* op = find_plugin_operator(schema);
  if (op == nullptr) return std::nullopt;
  const DeviceScope scope(device_of(args));
  const OptionsScope options(determinism_option() | tf32_option());
  const auto* theirs = fetch<const tenon_schema*>(tenon_op_schema, op);
  const uint32_t count = theirs->param_count;

  Converter converter;
  std::vector<tenon_arg> converted(count);
  std::vector<uint32_t> outputs;
  std::vector<bool> taken(args.size());
  for (uint32_t i = 0; i < count; ++i) {
    const tenon_param& param = theirs->params[i];
    const std::optional<int> index = schema.argumentIndexWithName(param.name);
    const bool is_result = (param.flags & (TENON_PARAM_IN | TENON_PARAM_OUT)) == TENON_PARAM_OUT;
    if (is_result && param.kind == TENON_ARG_TENSOR) {
      outputs.push_back(i);
    } else if (index) {
      converted[i] = converter.convert(args[*index], param);
      taken[*index] = true;
    }
  }
  for (size_t i = 0; i < args.size(); ++i) {
    const c10::Argument& param = schema.arguments()[i];
    require(taken[i] || param.is_out() || is_default(param, args[i]),
            "the plugin's operator lacks one of its arguments");
  }

  std::vector<Tensor> results = written_arguments(schema, args);
  const size_t wanted = schema.returns().size();
  require(outputs.size() == wanted || (outputs.empty() && results.size() == wanted),
          "the plugin's operator has another number of results");
  results.resize(wanted);
  if (!outputs.empty()) {
    std::vector<tenon_tensor> inferred(count);
    check_accepted(tenon_op_infer(op, device_at(), converted.data(), count, inferred.data()));
    for (size_t i = 0; i < wanted; ++i) {
      require(schema.returns()[i].type()->kind() == c10::TensorType::Kind);
      results[i] = result_for(inferred[outputs[i]], results[i], schema.arguments().back().is_out());
      converted[outputs[i]] = converter.convert(results[i], theirs->params[outputs[i]]);
    }
  }
  check_accepted(tenon_op_call(op, current_stream(), converted.data(), count));
  return results;
}

}  // namespace tenon::bridge
