#include "ops/graph/stage_call.hpp"

#include <tenon/cpp/op.hpp>

namespace tenon::ops::fusion {

StageCall::StageCall(const Schedule& schedule, const Stage& stage, const Memory& memory,
                     const tenon_call& call)
    : call_(call) {
  const Run& run = memory.run;
  size_t operands = 0;
  for (const StageOperand& operand : stage.operands) {
    tenon_tensor& tensor = tensors_[operands++] = operand.tensor;
    const Buffer& buffer = schedule.buffers[operand.buffer];
    if (buffer.kind == Buffer::kScratch) {
      tensor.address = offset_by(memory.scratch, buffer.offset);
      tensor.device = run.device;
      continue;
    }
    const tenon_tensor& given = buffer.kind == Buffer::kInput    ? run.inputs[buffer.index]
                                : buffer.kind == Buffer::kOutput ? run.outputs[buffer.index]
                                                                 : *run.state;
    tensor.address = given.address;
    tensor.device = given.device;
  }
  uint32_t count = 0;
  size_t next = 0;
  for (const Argument& argument : stage.arguments) {
    args_[count++] =
        argument.kind == TENON_ARG_TENSOR ? arg::tensor(tensors_[next++]) : argument.get();
  }
  while (next < operands) args_[count++] = arg::tensor(tensors_[next++]);
  call_.args = args_.data();
  call_.arg_count = count;
}

tenon_op* standard_op(std::string_view name) {
  return Op(std::string(name), TENON_OPERATORS_VERSION).get();
}

}  // namespace tenon::ops::fusion
