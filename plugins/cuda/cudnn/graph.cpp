#include "plugins/cuda/cudnn/graph.hpp"

#include <array>

namespace tenon::cuda::dnn {
namespace {

constexpr int64_t kKnownAlignment = 16;  // All that a signature tells.
constexpr uint64_t kWorkspaceAlignment = 256;

}  // namespace

Layout Layout::dense(const Sizes& sizes) {
  Sizes strides(sizes.size(), 1);
  for (size_t axis = sizes.size() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * sizes[axis];
  }
  return {sizes, strides};
}

Layout Layout::of(const tenon_tensor& tensor) {
  return {{tensor.shape, tensor.shape + tensor.rank},
          {tensor.strides, tensor.strides + tensor.rank}};
}

Layout Layout::transposed() const {
  Layout other = *this;
  for (Sizes* each : {&other.sizes, &other.strides}) std::swap(each->back(), each->end()[-2]);
  return other;
}

cudnnDataType_t data_type(tenon_dtype dtype) {
  switch (dtype) {
    case TENON_F16: return CUDNN_DATA_HALF;
    case TENON_BF16: return CUDNN_DATA_BFLOAT16;
    case TENON_F32: return CUDNN_DATA_FLOAT;
    default: throw Error(TENON_DECLINED, "cuDNN is used only for halves and f32");
  }
}

Descriptor Graph::describe(const Layout& layout, cudnnDataType_t type, int64_t alignment) {
  return make(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, ++last_id_)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, layout.sizes)
      .set(CUDNN_ATTR_TENSOR_STRIDES, layout.strides)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, alignment);
}

Value Graph::argument(uint32_t arg, const Layout& layout) {
  const tenon_tensor& tensor = *call_.args[arg].as.tensor;
  const uintptr_t bits = reinterpret_cast<uintptr_t>(tensor.address) | kKnownAlignment;
  Descriptor described =
      describe(layout, data_type(tensor.dtype), static_cast<int64_t>(bits & (~bits + 1)));
  sources_.push_back({last_id_, Source::kArgument, arg});
  return {described.finalize(), layout};
}

Value Graph::number(float value) {
  const Layout layout = Layout::dense({1, 1, 1, 1});
  Descriptor described = describe(layout, CUDNN_DATA_FLOAT, kKnownAlignment);
  sources_.push_back({.id = last_id_, .kind = Source::kNumber, .number = value});
  return {described.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true).finalize(),
          layout};
}

Value Graph::workspace(const Sizes& sizes) {
  const Layout layout = Layout::dense(sizes);
  Descriptor described = describe(layout, CUDNN_DATA_FLOAT, kKnownAlignment);
  sources_.push_back({last_id_, Source::kWorkspace, workspace_bytes_});
  const uint64_t bytes = sizes[0] * layout.strides[0] * sizeof(float);
  workspace_bytes_ += (bytes + kWorkspaceAlignment - 1) / kWorkspaceAlignment * kWorkspaceAlignment;
  return {described.finalize(), layout};
}

Value Graph::inner(const Layout& layout, cudnnDataType_t type) {
  return {describe(layout, type, kKnownAlignment)
              .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, true)
              .finalize(),
          layout};
}

Value Graph::add_pointwise(Descriptor& function, const std::vector<Value>& inputs,
                           const Value& out) {
  constexpr std::array kInputs = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                                  CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                  CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  Descriptor operation = make(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize());
  for (size_t i = 0; i < inputs.size(); ++i) operation.set(kInputs.at(i), inputs[i].tensor);
  add(operation.set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, out.tensor));
  return out;
}

Value Graph::map(cudnnPointwiseMode_t mode, const std::vector<Value>& inputs,
                 const std::optional<Value>& out) {
  const cudnnDataType_t type =
      mode == CUDNN_POINTWISE_CMP_GE ? CUDNN_DATA_BOOLEAN : CUDNN_DATA_FLOAT;
  return add_pointwise(make(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
                           .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
                           .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, type),
                       inputs, out ? *out : inner(inputs[0].layout, type));
}

Value Graph::index_along(int64_t axis, const Value& in) {
  return add_pointwise(
      make(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
          .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, CUDNN_POINTWISE_GEN_INDEX)
          .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .set(CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, axis),
      {in}, inner(in.layout, CUDNN_DATA_INT32));
}

Value Graph::reduce(cudnnReduceTensorOp_t mode, const Value& in, const Value& out) {
  add(make(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC,
               make(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                   .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, mode)
                   .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                   .finalize())
          .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, in.tensor)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, out.tensor));
  return out;
}

Value Graph::multiply(const Value& a, const Value& b, const Value& out) {
  add(make(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_MATMUL_DESC,
               make(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                   .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                   .finalize())
          .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.tensor)
          .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.tensor)
          .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, out.tensor));
  return out;
}

Value Graph::transpose(const Value& in, cudnnDataType_t type) {
  Value out = inner(in.layout.transposed(), type);
  add(make(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, in.tensor)
          .set(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, out.tensor));
  return out;
}

}  // namespace tenon::cuda::dnn
