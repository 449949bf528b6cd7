#include "operands.hpp"

#include <bit>

namespace tenon::bridge {
namespace {

// DLPack's codes, beyond those that tenon/tensor.h names.
enum { kOpaque = 3, kComplex = 5, kE4m3fn = 10, kE4m3fnuz, kE5m2, kE5m2fnuz, kE8m0fnu };

constexpr std::pair<ScalarType, tenon_dtype> kDtypes[] = {
    {at::kFloat, TENON_F32},
    {at::kBFloat16, TENON_BF16},
    {at::kHalf, TENON_F16},
    {at::kLong, TENON_I64},
    {at::kDouble, TENON_F64},
    {at::kBool, TENON_BOOL},
    {at::kInt, TENON_I32},
    {at::kShort, TENON_I16},
    {at::kChar, TENON_I8},
    {at::kByte, TENON_U8},
    {at::kUInt16, TENON_DTYPE(TENON_CODE_UINT, 16, 1)},
    {at::kUInt32, TENON_DTYPE(TENON_CODE_UINT, 32, 1)},
    {at::kUInt64, TENON_DTYPE(TENON_CODE_UINT, 64, 1)},
    {at::kComplexHalf, TENON_DTYPE(kComplex, 32, 1)},
    {at::kComplexFloat, TENON_DTYPE(kComplex, 64, 1)},
    {at::kComplexDouble, TENON_DTYPE(kComplex, 128, 1)},
    {at::kFloat8_e4m3fn, TENON_DTYPE(kE4m3fn, 8, 1)},
    {at::kFloat8_e4m3fnuz, TENON_DTYPE(kE4m3fnuz, 8, 1)},
    {at::kFloat8_e5m2, TENON_DTYPE(kE5m2, 8, 1)},
    {at::kFloat8_e5m2fnuz, TENON_DTYPE(kE5m2fnuz, 8, 1)},
    {at::kFloat8_e8m0fnu, TENON_DTYPE(kE8m0fnu, 8, 1)},
};

void describe(const Tensor& tensor, const void* address, tenon_tensor& view) {
  const IntArrayRef sizes = tensor.sizes();
  require(sizes.size() <= TENON_MAX_RANK, "a tensor has more than 16 dimensions");
  require(tensor.is_privateuseone() || tensor.is_cpu(), "a tensor is on another type of device");
  view.address = const_cast<void*>(address);
  view.device = tensor.is_cpu() ? nullptr : device_at(tensor.device().index());
  view.dtype = dtype_of(tensor.scalar_type());
  view.rank = static_cast<uint32_t>(sizes.size());
  std::ranges::copy(sizes, view.shape);
  std::ranges::copy(tensor.strides(), view.strides);
}

}  // namespace

tenon_dtype dtype_of(ScalarType type) {
  for (const auto& [theirs, ours] : kDtypes) {
    if (theirs == type) return ours;
  }
  return TENON_DTYPE(kOpaque, static_cast<uint32_t>(c10::elementSize(type)) * 8, 1);
}

ScalarType scalar_type_of(tenon_dtype dtype) {
  for (const auto& [theirs, ours] : kDtypes) {
    if (ours == dtype) return theirs;
  }
  return ScalarType::Undefined;
}

tenon_tensor input(const Tensor& tensor) {
  tenon_tensor view;
  describe(tensor, tensor.const_data_ptr(), view);
  return view;
}

tenon_tensor output(const Tensor& tensor) {
  tenon_tensor view;
  describe(tensor, tensor.mutable_data_ptr(), view);
  return view;
}

tenon_tensor with_axis(tenon_tensor view) {
  if (view.rank == 0) {
    view.rank = 1;
    view.shape[0] = view.strides[0] = 1;
  }
  return view;
}

Arg::Arg(const Tensor& tensor) {
  if (tensor.defined()) {
    describe(tensor, tensor.const_data_ptr(), view_);
  } else {
    arg_ = {};
  }
}

Arg::Arg(const IValue& operand) {
  if (operand.isTensor() && operand.toTensor().defined()) {
    describe(operand.toTensor(), operand.toTensor().const_data_ptr(), view_);
    return;
  }
  view_.address = &number_;
  view_.device = nullptr;
  view_.rank = 0;
  if (operand.isDouble()) {
    view_.dtype = TENON_F64;
    number_ = std::bit_cast<int64_t>(operand.toDouble());
  } else if (operand.isInt()) {
    view_.dtype = TENON_I64;
    number_ = operand.toInt();
  } else if (operand.isBool()) {
    view_.dtype = TENON_BOOL;
    number_ = operand.toBool() ? -1 : 0;
  } else {
    require(operand.isNone() || operand.isTensor(), "a number is complex, or above 2^63");
    arg_ = {};
  }
}

void check_accepted(tenon_status status) {
  if (status == TENON_INVALID_ARGUMENT || status == TENON_UNSUPPORTED) [[unlikely]] {
    throw Declined{tenon_last_error()};
  }
  check(status);
}

void run(tenon_op* op, std::initializer_list<Arg> args) {
  tenon_arg plain[TENON_MAX_ARGS];
  std::ranges::transform(args, plain, &Arg::get);
  check_accepted(tenon_op_call(op, current_stream(), plain, static_cast<uint32_t>(args.size())));
}

void run_inferred(tenon_op* op, uint32_t outputs, std::initializer_list<Arg> inputs,
                  c10::function_ref<tenon_tensor(const tenon_tensor&)> place) {
  tenon_arg plain[TENON_MAX_ARGS];
  tenon_tensor described[TENON_MAX_ARGS];
  const auto count = static_cast<uint32_t>(outputs + inputs.size());
  std::ranges::transform(inputs, std::fill_n(plain, outputs, tenon_arg{}), &Arg::get);
  tenon_stream* stream = current_stream();
  check_accepted(tenon_op_infer(op, fetch<tenon_device*>(tenon_stream_device, stream), plain, count,
                                described));
  for (uint32_t i = 0; i < outputs; ++i) {
    described[i] = place(described[i]);
    plain[i] = {TENON_ARG_TENSOR, 0, {.tensor = &described[i]}};
  }
  check_accepted(tenon_op_call(op, stream, plain, count));
}

}  // namespace tenon::bridge
