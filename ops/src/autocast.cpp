// tenon_op_call_autocast() and tenon_op_infer_autocast(): the casts that the core's autocast policy
// asks for.
#include <tenon/ops.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <memory>
#include <memory_resource>
#include <numeric>
#include <tenon/ops/call.hpp>
#include <vector>

#include "ops/src/joint_cast.hpp"

namespace tenon::ops {
namespace {

using Targets = std::array<tenon_dtype, TENON_MAX_ARGS>;
using Outputs = std::array<tenon_tensor, TENON_MAX_ARGS>;

bool needs_cast(const tenon_tensor& tensor, tenon_dtype target) {
  return tensor.dtype != target && (is_half(tensor.dtype) || tensor.dtype == TENON_F32);
}

size_t tensor_count(const tenon_arg& arg) {
  if (arg.kind == TENON_ARG_TENSORS) return arg.count;
  return arg.kind == TENON_ARG_TENSOR ? 1 : 0;
}

uint64_t magnitude(int64_t stride) {
  return stride < 0 ? 0 - static_cast<uint64_t>(stride) : static_cast<uint64_t>(stride);
}

// The elements that a tensor really has: an axis that is broadcast counts once.
tenon_tensor distinct(tenon_tensor tensor) {
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.strides[axis] == 0 && tensor.shape[axis] > 1) tensor.shape[axis] = 1;
  }
  return tensor;
}

// Closes a tensor's gaps but keeps its axes in their order in memory, so that casting a transposed
// weight transposes nothing. Broadcast axes stay broadcast.
void compact(tenon_tensor& tensor) {
  std::array<uint32_t, TENON_MAX_RANK> storage{};
  const std::span order(storage.data(), tensor.rank);
  std::iota(order.begin(), order.end(), 0U);
  std::sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) {
    return std::pair(magnitude(tensor.strides[a]), b) < std::pair(magnitude(tensor.strides[b]), a);
  });
  uint64_t stride = 1;  // Unsigned: the core has yet to check the sizes.
  for (const uint32_t axis : order) {
    if (tensor.strides[axis] == 0) continue;
    tensor.strides[axis] = static_cast<int64_t>(stride);
    stride *= static_cast<uint64_t>(std::max<int64_t>(tensor.shape[axis], 1));
  }
}

struct FreeScratch {
  tenon_stream* stream;
  void operator()(void* address) const { tenon_scratch_free(stream, address); }
};
using Scratch = std::unique_ptr<void, FreeScratch>;

// A call as autocast would have it. Making one has no effect, and only run() reads any element.
class CastCall {
 public:
  CastCall(Op op, tenon_stream* stream, Args args, const Targets& targets)
      : op_(op), stream_(Stream::borrow(stream)), params_(op.params()), given_(args) {
    std::copy(args.begin(), args.end(), args_.begin());
    for (size_t i = 0; i < params_.size(); ++i) {
      if (targets[i] == TENON_NO_DTYPE) continue;
      target_ = targets[i];
      if (args_[i].kind == TENON_ARG_TENSOR || args_[i].kind == TENON_ARG_TENSORS) {
        plan_casts(args_[i]);
      } else if (args_[i].kind == TENON_ARG_NONE && params_[i].kind == TENON_ARG_DTYPE) {
        args_[i] = arg::dtype(target_);
      }
    }
  }

  // Checks the call, and describes its outputs.
  void infer(Outputs& outputs) const {
    const tenon_status status = try_infer(args_.data(), outputs);
    if (status != TENON_OK) refuse(status);
  }

  void run() {
    Outputs outputs;
    infer(outputs);
    // The core refuses such a call, whatever its dtypes, and names the argument.
    if (lacks_memory()) return op_.call(stream_, given_);
    JointCast joint(stream_);
    for (Cast& cast : casts_) perform(cast, joint);
    joint.finish();
    op_.call(stream_, {args_.data(), params_.size()});
  }

 private:
  struct Cast {
    const tenon_tensor* from;
    tenon_tensor* to;
    Scratch buffer;  // Freed as soon as the call is queued, which stream order allows.
    double scalar;   // In place of the buffer, for a host scalar.
  };

  // Points `arg` at descriptions of its tensors after their casts. What is malformed is left as it
  // is, for the core to refuse.
  void plan_casts(tenon_arg& arg) {
    const size_t count = tensor_count(arg);
    const tenon_tensor* from = arg.as.tensor;
    if (from == nullptr || count == 0 || count > TENON_MAX_LIST) return;
    tenon_tensor* to = std::pmr::polymorphic_allocator<tenon_tensor>(&arena_).allocate(count);
    std::uninitialized_copy_n(from, count, to);
    for (size_t i = 0; i < count; ++i) {
      if (from[i].rank > TENON_MAX_RANK || !needs_cast(from[i], target_)) continue;
      to[i].dtype = target_;
      compact(to[i]);
      casts_.push_back({&from[i], &to[i]});
    }
    arg.as.tensor = to;
  }

  // What inference allows and a call does not: an output that is left out, or a null address.
  bool lacks_memory() const {
    for (size_t i = 0; i < params_.size(); ++i) {
      const tenon_arg& arg = args_[i];
      const bool is_needed_output =
          (params_[i].flags & (TENON_PARAM_OUT | TENON_PARAM_OPTIONAL)) == TENON_PARAM_OUT;
      if (arg.kind == TENON_ARG_NONE && is_needed_output) return true;
      for (size_t item = 0; item < tensor_count(arg); ++item) {
        const tenon_tensor& tensor = arg.as.tensor[item];
        if (tensor.address == nullptr && element_count(tensor) != 0) return true;
      }
    }
    return false;
  }

  void perform(Cast& cast, JointCast& joint) const {
    tenon_tensor& to = *cast.to;
    if (to.device != stream_.device().get()) {
      visit_dtype(to.dtype, [&]<class T>(T element) {
        element = tenon::cast<T>(load_as<float>(cast.from->address, cast.from->dtype));
        std::memcpy(&cast.scalar, &element, sizeof(element));
      });
      to.address = &cast.scalar;
    } else if (element_count(to) == 0) {
      to.address = nullptr;
    } else {
      const tenon_tensor in = distinct(*cast.from);
      check(tenon_scratch_allocate(stream_.get(), element_count(in) * element_bytes(to.dtype),
                                   &to.address));
      cast.buffer = Scratch(to.address, {stream_.get()});
      joint.add(distinct(to), in);
    }
  }

  tenon_status try_infer(const tenon_arg* args, Outputs& outputs) const {
    return tenon_op_infer(op_.get(), stream_.device().get(), args,
                          static_cast<uint32_t>(params_.size()), outputs.data());
  }

  // The core has seen only dtypes that the caller never chose, so its message needs the reason.
  [[noreturn]] void refuse(tenon_status status) const {
    const std::string cause = tenon_last_error();
    std::array<tenon_arg, TENON_MAX_ARGS> inputs = args_;
    for (size_t i = 0; i < params_.size(); ++i) {
      if ((params_[i].flags & TENON_PARAM_OUT) != 0) inputs[i] = arg::none();
    }
    Outputs outputs;
    const bool inferred = try_infer(inputs.data(), outputs) == TENON_OK;
    for (size_t i = 0; inferred && i < params_.size(); ++i) {
      if (args_[i].kind != TENON_ARG_TENSOR || args_[i].as.tensor == nullptr) continue;
      const tenon_dtype given = args_[i].as.tensor->dtype;
      if (outputs[i].dtype == TENON_NO_DTYPE || outputs[i].dtype == given) continue;
      throw Error(TENON_INVALID_ARGUMENT, std::string(op_.schema().name) + ": `" + params_[i].name +
                                              "`: expected dtype " + dtype_name(outputs[i].dtype) +
                                              " because autocast is on, given " +
                                              dtype_name(given));
    }
    throw Error(status, cause + " (under autocast to " + dtype_name(target_) + ")");
  }

  Op op_;
  Stream stream_;
  std::span<const tenon_param> params_;
  Args given_;
  std::array<tenon_arg, TENON_MAX_ARGS> args_{};
  tenon_dtype target_ = TENON_NO_DTYPE;  // A policy has the same one for all that it changes.
  // Room for any standard operator. A long list of tensors spills onto the heap.
  std::array<std::byte, 4096> room_;
  std::pmr::monotonic_buffer_resource arena_{room_.data(), room_.size(),
                                             std::pmr::new_delete_resource()};
  std::pmr::vector<Cast> casts_{&arena_};
};

// Out of line, so that a call with nothing to cast does not pay for these frames.
[[gnu::noinline]] tenon_status call_cast(tenon_op* op, tenon_stream* stream, Args args,
                                         const Targets& targets) {
  return guard(tenon_fail, [&] { CastCall(Op(op), stream, args, targets).run(); });
}

[[gnu::noinline]] tenon_status infer_cast(tenon_op* op, tenon_stream* stream, Args args,
                                          const Targets& targets, tenon_tensor* outputs) {
  return guard(tenon_fail, [&] {
    Outputs all;
    CastCall(Op(op), stream, args, targets).infer(all);
    std::copy_n(all.begin(), args.size(), outputs);
  });
}

}  // namespace
}  // namespace tenon::ops

tenon_status tenon_op_call_autocast(tenon_op* op, tenon_stream* stream, const tenon_arg* args,
                                    uint32_t count) {
  tenon::ops::Targets targets;
  uint32_t changed = 0;
  const tenon_status status =
      tenon_autocast_resolve(op, stream, args, count, targets.data(), &changed);
  if (status != TENON_OK) return status;
  return changed == 0 ? tenon_op_call(op, stream, args, count)
                      : tenon::ops::call_cast(op, stream, {args, count}, targets);
}

tenon_status tenon_op_infer_autocast(tenon_op* op, tenon_stream* stream, const tenon_arg* args,
                                     uint32_t count, tenon_tensor* outputs) {
  tenon::ops::Targets targets;
  uint32_t changed = 0;
  tenon_device* device = nullptr;
  tenon_status status = tenon_autocast_resolve(op, stream, args, count, targets.data(), &changed);
  if (status == TENON_OK) status = tenon_stream_device(stream, &device);
  if (status != TENON_OK) return status;
  return changed == 0 || outputs == nullptr
             ? tenon_op_infer(op, device, args, count, outputs)
             : tenon::ops::infer_cast(op, stream, {args, count}, targets, outputs);
}
