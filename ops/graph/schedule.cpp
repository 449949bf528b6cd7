#include "ops/graph/schedule.hpp"

namespace tenon::ops::fusion {

void Schedule::place_scratch() {
  std::vector<const Stage*> last_use(buffers.size());
  for (const Stage& stage : stages) {
    for (const StageOperand& operand : stage.operands) last_use[operand.buffer] = &stage;
  }
  std::map<int64_t, int32_t> live;  // By offset.
  for (const Stage& stage : stages) {
    for (const StageOperand& operand : std::span(stage.operands).first(stage.outputs())) {
      Buffer& buffer = buffers[operand.buffer];
      if (buffer.kind != Buffer::kScratch) continue;
      // The first gap that is wide enough.
      for (const auto& [offset, other] : live) {
        if (buffer.offset + buffer.size <= offset) break;
        buffer.offset = offset + buffers[other].size;
      }
      live[buffer.offset] = operand.buffer;
      scratch_bytes = std::max(scratch_bytes, buffer.offset + buffer.size);
    }
    std::erase_if(live, [&](const auto& entry) { return last_use[entry.second] == &stage; });
  }
}

bool Schedule::clobbers(size_t output, size_t input) const {
  const auto is = [&](const StageOperand& operand, Buffer::Kind kind, size_t index) {
    return buffers[operand.buffer].kind == kind && buffers[operand.buffer].index == index;
  };
  const StageOperand* written = nullptr;
  for (const Stage& stage : stages) {
    // A pointwise loop reads all of an element's inputs before it writes that element.
    const bool in_step = written == nullptr && stage.kind == Stage::kPointwise && stage.is_loop();
    for (const StageOperand& operand : stage.operands) {
      if (written == nullptr && is(operand, Buffer::kOutput, output)) written = &operand;
      if (written == nullptr || !is(operand, Buffer::kInput, input)) continue;
      if (!in_step || !std::ranges::equal(operand.tensor.strides, written->tensor.strides)) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace tenon::ops::fusion
