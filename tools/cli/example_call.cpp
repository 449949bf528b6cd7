#include "tools/cli/example_call.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <nlohmann/json.hpp>

namespace tenon::tools {
namespace {

tenon_dtype dtype_named(const std::string& name) {
  const tenon_dtype dtype = parse_dtype(name);
  if (dtype == TENON_NO_DTYPE) throw std::runtime_error("no such dtype");
  return dtype;
}

}  // namespace

ExampleCall::ExampleCall(Op op, Device device, tenon_dtype dtype)
    : op_(op),
      device_(device),
      dtype_(dtype),
      args_(op.params().size()),
      tensors_(args_.size()),
      lists_(args_.size()) {
  const std::span<const tenon_param> params = op.params();
  for (size_t i = 0; i < params.size(); ++i) {
    if (params[i].example == nullptr) continue;
    try {
      args_[i] = parse(i, params[i].example);
    } catch (const std::exception& error) {
      throw std::runtime_error(std::string(op.schema().name) + ": cannot read \"" +
                               params[i].example + "\", the example of `" + params[i].name +
                               "`: " + error.what());
    }
  }
  const std::vector<tenon_tensor> outputs = op.infer(device, args());
  for (size_t i = 0; i < params.size(); ++i) {
    if (args_[i].kind != TENON_ARG_NONE || outputs[i].dtype == TENON_NO_DTYPE) continue;
    tensors_[i] = outputs[i];
    args_[i] = arg::tensor(tensors_[i]);
  }
}

tenon_arg ExampleCall::parse(size_t index, const std::string& example) {
  const tenon_param& param = op_.params()[index];
  const size_t colon = example.find(':');
  const auto list = [&] {
    return nlohmann::json::parse(example.substr(0, colon)).get<std::vector<int64_t>>();
  };
  switch (param.kind) {
    case TENON_ARG_INT: return arg::integer(nlohmann::json::parse(example).get<int64_t>());
    case TENON_ARG_INTS: return arg::integers(lists_[index] = list());
    case TENON_ARG_FLOAT: return arg::real(nlohmann::json::parse(example).get<double>());
    case TENON_ARG_DTYPE: return arg::dtype(dtype_named(example));
    case TENON_ARG_TEXT: return arg::text(param.example);
    default: break;
  }
  tenon_tensor& tensor = tensors_[index];
  tensor.dtype = colon == std::string::npos ? dtype_ : dtype_named(example.substr(colon + 1));
  detail::set_shape("its shape", tensor, list());
  if (tensor.rank == 0 && (param.flags & TENON_PARAM_HOST_SCALAR) != 0) {
    tensor.address = &zero_;
  } else {
    tensor.device = device_.get();
  }
  return param.kind == TENON_ARG_TENSORS ? arg::tensors({&tensor, 1}) : arg::tensor(tensor);
}

std::string ExampleCall::text() const {
  std::vector<std::string> given;
  for (size_t i = 0; i < args_.size(); ++i) {
    if (args_[i].kind == TENON_ARG_NONE) continue;
    const tenon_param& param = op_.params()[i];
    const bool is_tensor = param.kind == TENON_ARG_TENSOR || param.kind == TENON_ARG_TENSORS;
    given.push_back(
        absl::StrCat(param.name, ": ",
                     is_tensor ? dtype_name(tensors_[i].dtype) + list_text(shape_of(tensors_[i]))
                               : param.example));
  }
  return absl::StrCat(op_.schema().name, "(", absl::StrJoin(given, ", "), ")");
}

}  // namespace tenon::tools
