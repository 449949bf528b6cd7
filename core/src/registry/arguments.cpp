#include "core/src/registry/arguments.hpp"

#include <algorithm>
#include <cstring>
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

namespace tenon::core {
namespace {

std::string layout_text(const tenon_tensor& tensor) {
  return absl::StrCat("shape ", list_text(shape_of(tensor)), " with strides ",
                      list_text({tensor.strides, tensor.rank}));
}

// Returns false for a host scalar, or a tensor with no elements.
bool check_tensor(const Op& op, const Device& device, const tenon_tensor& tensor, Purpose purpose,
                  Operand& operand) {
  const auto refuse_it = [&](const std::string& expected, const std::string& given) {
    refuse_argument(op, operand.arg, operand.item, expected, given);
  };
  if (tensor.rank > TENON_MAX_RANK) {
    refuse_it(absl::StrCat("a rank of at most ", TENON_MAX_RANK), absl::StrCat(tensor.rank));
  }
  if (TENON_DTYPE_BITS(tensor.dtype) == 0) refuse_it("a dtype", dtype_name(tensor.dtype));
  if (std::ranges::any_of(shape_of(tensor), [](int64_t size) { return size < 0; })) {
    refuse_it("sizes of 0 or more", "shape " + list_text(shape_of(tensor)));
  }
  const bool scalar = tensor.device != device.handle();
  if (scalar) {
    const Device* other = find_object(tensor.device);
    const bool on_host = tensor.device == nullptr || (other != nullptr && other->is_host());
    const bool allowed = (operand.flags & TENON_PARAM_HOST_SCALAR) != 0;
    if (!on_host || !allowed || tensor.rank != 0) {
      refuse_it(absl::StrCat("a tensor on ", device.id(), allowed ? " or a host scalar" : ""),
                absl::StrCat("one of rank ", tensor.rank,
                             tensor.device == nullptr ? " in " : " on ", device_id(tensor.device)));
    }
  }
  const std::optional<Extent> extent = extent_of(tensor);
  if (!extent) {
    refuse_it("a size that does not overflow",
              layout_text(tensor) + " of " + dtype_name(tensor.dtype));
  }
  if (element_count(tensor) == 0) return false;
  if (element_bytes(tensor.dtype) == 0 && !is_dense(tensor)) {
    refuse_it("a dense tensor, as its elements are packed", layout_text(tensor));
  }
  if (purpose == Purpose::kCall && tensor.address == nullptr) refuse_it("an address", "null");
  if (operand.writes() && may_overlap_itself(tensor)) {
    refuse_it("an output whose elements do not overlap", layout_text(tensor));
  }
  operand.extent = extent.value_or(Extent{});
  operand.misaligned = number_of(tensor.address) % natural_alignment(tensor.dtype) != 0;
  return !scalar;
}

}  // namespace

std::string argument_name(const Op& op, uint32_t arg, uint32_t item) {
  const tenon_param& param = op.schema().params[arg];
  const bool in_list = param.kind == TENON_ARG_TENSORS && item != UINT32_MAX;
  return absl::StrCat("`", param.name, in_list ? absl::StrCat("[", item, "]") : "", "`");
}

void refuse_argument(const Op& op, uint32_t arg, uint32_t item, const std::string& expected,
                     const std::string& given) {
  fail(TENON_INVALID_ARGUMENT, op.name(), ": ", argument_name(op, arg, item), ": expected ",
       expected, ", given ", given);
}

void PaddedArgs::pad(const Op& op) {
  const uint32_t params = op.schema().param_count;
  if (args_.size() > params) {
    fail(TENON_INVALID_ARGUMENT, op.name(), ": `count`: expected at most ", params,
         " arguments, given ", args_.size());
  }
  if (!args_.empty()) non_null(args_.data(), "args");
  std::fill(std::ranges::copy(args_, padded_.begin()).out, padded_.begin() + params, tenon_arg{});
  args_ = {padded_.data(), params};
}

DefaultedArgs::DefaultedArgs(const Op& op, Args padded) : count_(padded.size()) {
  std::ranges::copy(padded, args_.begin());
  op.defaults().supply({args_.data(), count_});
}

std::vector<Operand> check_arguments(const Op& op, const Device& device, Args args,
                                     Purpose purpose) {
  std::vector<Operand> operands;
  for (uint32_t index = 0; index < args.size(); ++index) {
    const tenon_arg& arg = args[index];
    const tenon_param& param = op.schema().params[index];
    const bool optional = (param.flags & TENON_PARAM_OPTIONAL) != 0 ||
                          (purpose == Purpose::kInfer && (param.flags & TENON_PARAM_OUT) != 0);
    if (arg.kind != param.kind && !(arg.kind == TENON_ARG_NONE && optional)) {
      refuse_argument(op, index, UINT32_MAX, kind_name(param.kind), kind_name(arg.kind));
    }
    if (!is_readable(arg)) {
      const auto [expected, given] = why_unreadable(arg);
      refuse_argument(op, index, UINT32_MAX, expected, given);
    }
    uint32_t item = 0;
    for (const tenon_tensor& tensor : tensors_of(arg)) {
      Operand operand{{index, item++}, param.flags};
      if (check_tensor(op, device, tensor, purpose, operand)) operands.push_back(operand);
    }
  }
  return operands;
}

OwnedArgs::OwnedArgs(Args args) : args_(args.begin(), args.end()) {
  size_t total = 0;
  for (const tenon_arg& arg : args) total += tensors_of(arg).size();
  tensors_.reserve(total);
  for (tenon_arg& arg : args_) {
    if (arg.kind == TENON_ARG_INTS) {
      arg.as.integers = storage_.emplace_back(arg.as.integers, arg.as.integers + arg.count).data();
    } else if (arg.kind == TENON_ARG_TEXT) {
      auto* text = reinterpret_cast<char*>(storage_.emplace_back(arg.count / 8 + 1).data());
      std::copy_n(arg.as.text, arg.count, text);
      arg.as.text = text;
    } else if (const auto given = tensors_of(arg); !given.empty()) {
      arg.as.tensor = &*tensors_.insert(tensors_.end(), given.begin(), given.end());
    }
  }
}

void OwnedArgs::freeze_host_scalars(const Device& device) {
  for (tenon_tensor& tensor : tensors_) {
    if (tensor.device == device.handle()) continue;
    const size_t bytes = (TENON_DTYPE_BITS(tensor.dtype) + 7) / 8;
    tensor.address =
        std::memcpy(storage_.emplace_back(bytes / 8 + 1).data(), tensor.address, bytes);
  }
}

void OwnedArgs::move_to(const Device& from, const Device& to) {
  for (tenon_tensor& tensor : tensors_) {
    tensor.device = tensor.device == from.handle() ? to.handle() : nullptr;
  }
}

}  // namespace tenon::core
