// The vendor's kernels: `add` and `mul` on f32, with any strides. They decline other dtypes.
#include <tenon/operators.h>

#include <cstring>
#include <span>
#include <tenon/helpers/layout.hpp>

#include "tables.hpp"

namespace tenon::sim {
namespace {

struct Operator {
  const char* name;
  float (*apply)(float, float);
};

constexpr std::array<Operator, 2> kOperators = {{
    {"add", [](float a, float b) { return a + b; }},
    {"mul", [](float a, float b) { return a * b; }},
}};

tenon_status prepare(void*, const tenon_call* op, void**) {
  return enter(op->native_device, "kernel.prepare", [&](Call&) {
    refuse_unknown_flags(op->flags, 0, "the call");
    const auto is_f32 = [](const tenon_arg& arg) {
      return arg.kind == TENON_ARG_TENSOR && arg.as.tensor->dtype == TENON_F32;
    };
    if (op->arg_count != 3 || !std::ranges::all_of(std::span(op->args, 3), is_f32)) {
      throw Error(TENON_DECLINED, "only f32 is supported");
    }
  });
}

// Where element 0 of a tensor is kept, once all its elements are known to lie in one buffer.
float* resolve_tensor(Call& call, const tenon_tensor& tensor, Work& work) {
  call.require(element_count(tensor) != 0, "the tensor is empty");
  const auto address = reinterpret_cast<uintptr_t>(tensor.address);
  call.require(address % sizeof(float) == 0, "the tensor is not aligned");
  uint64_t below = 0;
  uint64_t above = 0;
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    const int64_t reach = (tensor.shape[axis] - 1) * tensor.strides[axis];
    (reach < 0 ? below : above) += std::abs(reach);
  }
  std::byte* lowest =
      resolve(call, call.device, reinterpret_cast<void*>(address - below * sizeof(float)),
              (below + above + 1) * sizeof(float), work);
  return reinterpret_cast<float*>(lowest) + below;
}

tenon_status run(void* self, void*, const tenon_call* op) {
  return enter(op->native_device, "kernel.run", [&](Call& call) {
    Work work;
    std::array<const tenon_tensor*, 3> tensors{};
    std::array<float*, 3> data{};  // Null for a host scalar.
    std::array<float, 3> scalars{};
    for (size_t i = 0; i < tensors.size(); ++i) {
      tensors[i] = op->args[i].as.tensor;
      if (i == 0 || tensors[i]->device == op->device) {
        data[i] = resolve_tensor(call, *tensors[i], work);
      } else {
        std::memcpy(&scalars[i], tensors[i]->address, sizeof(float));
      }
    }
    work.run = [=, apply = static_cast<Operator*>(self)->apply, loops = Loops<3>::over(tensors)] {
      for (int64_t step = 0, steps = loops.count(); step < steps; ++step) {
        const auto at = loops.offsets(step);
        const auto operand = [&](size_t i) { return data[i] ? data[i][at[i]] : scalars[i]; };
        data[0][at[0]] = apply(operand(1), operand(2));
      }
    };
    call.submit_or_run(op->native_stream, std::move(work));
  });
}

tenon_status list(void* device, tenon_registrar* registrar) {
  tenon_status status = enter(device, "kernels.list", [](Call& call) {
    call.require(call.device.calls["kernels.list"] == 1, "called twice");
  });
  for (const Operator& op : kOperators) {
    const tenon_kernel kernel = {TENON_SIZED(tenon_kernel),
                                 .op = op.name,
                                 .op_version = TENON_OPERATORS_VERSION,
                                 .priority = TENON_PRIORITY_VENDOR,
                                 .name = "sim_f32",
                                 .self = const_cast<Operator*>(&op),
                                 .prepare = prepare,
                                 .run = run};
    if (status == TENON_OK) status = registrar->add_kernel(registrar, &kernel);
  }
  return status;
}

}  // namespace

const tenon_kernels_table kKernelsTable = {TENON_SIZED(tenon_kernels_table), .list = list};

}  // namespace tenon::sim
