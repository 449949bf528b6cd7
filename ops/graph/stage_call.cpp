#include "ops/graph/stage_call.hpp"

#include <tenon/cpp/op.hpp>

namespace tenon::ops::fusion {

StageCall::StageCall(const Schedule& schedule, const Stage& stage, const Memory& memory,
                     const tenon_call& call)
    : call_(call) {
  const Run& run = memory.run;
  uint32_t count = 0;
  for (const StageOperand& operand : stage.operands) {
    tenon_tensor& tensor = tensors_[count] = operand.tensor;
    args_[count++] = arg::tensor(tensor);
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
  for (const tenon_arg& attribute : stage.attributes) args_[count++] = attribute;
  call_.args = args_.data();
  call_.arg_count = count;
}

tenon_op* standard_op(std::string_view name) {
  return Op(std::string(name), TENON_OPERATORS_VERSION).get();
}

}  // namespace tenon::ops::fusion
