#include "ops/src/joint_cast.hpp"

#include <tenon/dialect.h>

#include <algorithm>
#include <tenon/ops/call.hpp>

#include "ops/codegen/plan.hpp"
#include "ops/codegen/register.hpp"
#include "ops/families/decomposition_kernel.hpp"

namespace tenon::ops {
namespace {

constexpr const char* kJointCastName = "joint_cast";

// Past this, the wide accesses of `copy` gain more than its launch costs.
constexpr int64_t kMostJointElements = 1 << 18;

constexpr uint32_t kOptionalOut = TENON_PARAM_OUT | TENON_PARAM_OPTIONAL;
constexpr uint32_t kOptionalIn = TENON_PARAM_IN | TENON_PARAM_OPTIONAL;
constexpr std::array<tenon_param, 8> kJointParams = {{
    {"out_0", TENON_ARG_TENSOR, TENON_PARAM_OUT},
    {"in_0", TENON_ARG_TENSOR, TENON_PARAM_IN},
    {"out_1", TENON_ARG_TENSOR, kOptionalOut},
    {"in_1", TENON_ARG_TENSOR, kOptionalIn},
    {"out_2", TENON_ARG_TENSOR, kOptionalOut},
    {"in_2", TENON_ARG_TENSOR, kOptionalIn},
    {"out_3", TENON_ARG_TENSOR, kOptionalOut},
    {"in_3", TENON_ARG_TENSOR, kOptionalIn},
}};

// Only JointCast calls it, but anyone could.
tenon_status check_pairs(void* /*self*/, const tenon_call* call, tenon_inference* /*inference*/) {
  const auto is_fit = [](const tenon_tensor& tensor) {
    return tensor.rank == 1 && is_dense(tensor) &&
           (is_half(tensor.dtype) || tensor.dtype == TENON_F32);
  };
  const auto is_pair = [&](const tenon_arg& out, const tenon_arg& in) {
    if (out.kind == TENON_ARG_NONE || in.kind == TENON_ARG_NONE) return out.kind == in.kind;
    return is_fit(*out.as.tensor) && is_fit(*in.as.tensor) &&
           out.as.tensor->shape[0] == in.as.tensor->shape[0] &&
           out.as.tensor->dtype == call->args[0].as.tensor->dtype;
  };
  bool fits = call->args[0].kind == TENON_ARG_TENSOR;
  for (uint32_t i = 0; fits && i < call->arg_count; i += 2) {
    fits = is_pair(call->args[i], call->args[i + 1]);
  }
  if (fits) return TENON_OK;
  return tenon_fail(TENON_INVALID_ARGUMENT,
                    "expected pairs of dense vectors of one length, in f16, bf16 or f32, whose "
                    "outputs have one dtype");
}

void copy_alone(const Stream& stream, const tenon_tensor& out, const tenon_tensor& in) {
  standard<"copy">().call(stream, {arg::tensor(out), arg::tensor(in)});
}

// For a call that the portable kernel declines, as it does if the driver will not build it.
void copy_each(decompositions::Composer& c) {
  for (size_t i = 0; i < kJointParams.size(); i += 2) {
    c.set(kJointParams[i].name, c[kJointParams[i + 1].name]);
  }
}

Op define_joint_cast() {
  const Op op =
      Op::define({TENON_SIZED(tenon_schema), .flags = TENON_SCHEMA_INTERNAL, .name = kJointCastName,
                  .version = TENON_OPERATORS_VERSION, .params = kJointParams.data(),
                  .param_count = kJointParams.size(), .check = check_pairs});
  register_portable_kernel(kJointCastName, portable::plan_casts);
  register_decomposition(kJointCastName, copy_each);
  return op;
}

}  // namespace

void JointCast::add(const tenon_tensor& out, const tenon_tensor& in) {
  const int64_t elements = element_count(in);
  bool joins = count_ < flat_.size() && elements <= kMostJointElements;
  for (uint32_t axis = 0; axis < in.rank; ++axis) {
    joins = joins && (in.shape[axis] == 1 || in.strides[axis] == out.strides[axis]);
  }
  if (!joins) return copy_alone(stream_, out, in);
  for (const tenon_tensor* tensor : {&out, &in}) {
    flat_[count_++] = {tensor->address, tensor->device, tensor->dtype, 1, {elements}, {1}};
  }
}

void JointCast::finish() const {
  if (count_ <= 2 || !device_can_join()) {
    for (size_t i = 0; i < count_; i += 2) copy_alone(stream_, flat_[i], flat_[i + 1]);
    return;
  }
  static const Op op = define_joint_cast();
  std::array<tenon_arg, kJointParams.size()> args{};
  for (size_t i = 0; i < count_; ++i) args[i] = arg::tensor(flat_[i]);
  op.call(stream_, args);
}

// Where the portable kernel is sure to decline, the copies are calls of their own. A trace then
// shows them, and a graph knows which of them need the host.
bool JointCast::device_can_join() const {
  const Device device = stream_.device();
  uint32_t dialect = 0;
  if (is_host(device.get()) || device.submodule("compiler") == TENON_SUBMODULE_ABSENT ||
      tenon_device_dialect(device.get(), &dialect) != TENON_OK || dialect < TENON_DIALECT_VERSION) {
    return false;
  }
  const auto computes = [&](tenon_dtype dtype) { return device.computes(dtype); };
  return computes(TENON_F32) &&
         std::ranges::all_of(std::span(flat_.data(), count_), computes, &tenon_tensor::dtype);
}

}  // namespace tenon::ops
