// The stages that carry out every run of one signature, and the memory between them. It is the same
// for every device.
#pragma once

#include "ops/graph/terms.hpp"

namespace tenon::ops::fusion {

// Of each scratch buffer. It is what vendors' products ask for.
inline constexpr int64_t kScratchAlignment = 256;

constexpr int64_t aligned_bytes(int64_t bytes) {
  return portable::ceil_div(bytes, kScratchAlignment) * kScratchAlignment;
}

struct Buffer {
  enum Kind : uint8_t { kInput, kOutput, kState, kScratch };

  Kind kind;
  size_t index = 0;  // Among the run's inputs or outputs.
  // For scratch memory, in bytes.
  int64_t size = 0;
  int64_t offset = 0;
};

struct StageOperand {
  int32_t buffer;
  tenon_tensor tensor;  // Without its address and device.
};

// A Term, as one step of a loop.
struct Instruction {
  Term::Kind kind;                  // Never kSpread.
  tenon_dtype dtype;                // What it is held in.
  std::array<int32_t, 3> operands;  // Earlier instructions, and then -1.
  uint64_t payload;                 // For a load or a scalar, the stage's operand.
};

// Either a call of a standard operator, or a loop that the device's own generator makes a kernel
// of.
struct Stage {
  enum Kind : uint8_t { kPointwise, kReduction, kMatmul, kRandom, kOperator };

  bool is_loop() const { return op.empty(); }
  // How many of the operands, which come first, it writes.
  size_t outputs() const { return is_loop() ? results.size() : 1; }

  Kind kind;
  std::vector<StageOperand> operands;

  // Among the arguments of a call, kOperand stands for the next operand. Those that are left over
  // come last.
  std::string_view op;
  std::vector<Argument> arguments;

  // The inputs of a loop have its shape, but for host scalars, which come last. A reduction is over
  // the last `reduced` axes, which its output lacks. No axis has fewer than two elements.
  std::vector<int64_t> shape;
  std::vector<Instruction> code;
  std::vector<int32_t> results;  // The instruction that each output gets.
  Reducer reducer = Reducer::kSum;
  uint32_t reduced = 0;
};

struct Schedule {
  // Gives each scratch buffer an offset, apart from those that are in use at the same time.
  void place_scratch();

  // Whether an input would be overwritten before its last use, if an output were the same view.
  bool clobbers(size_t output, size_t input) const;

  std::vector<Buffer> buffers;
  std::vector<Stage> stages;
  // The inputs that are host scalars and become an integer dtype, which each run's value must fit.
  std::vector<std::pair<size_t, tenon_dtype>> narrowed;
  int64_t scratch_bytes = 0;
};

// Plans a run that has its outputs. `call_flags` are TENON_CALL_*.
Schedule make_schedule(const Graph& graph, const Run& run, uint32_t call_flags);

}  // namespace tenon::ops::fusion
