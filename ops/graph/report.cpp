#include "ops/graph/report.hpp"

#include <tenon/cpp/device.hpp>

#include <numeric>

#include "ops/codegen/register.hpp"
#include "ops/graph/executable.hpp"
#include "ops/graph/generated.hpp"
#include "ops/graph/product.hpp"

namespace tenon::ops::fusion {
namespace {

// By Stage::Kind.
constexpr std::array kKindNames = {"pointwise", "reduction", "matmul", "random", "operator"};

// For each stage, the one whose segment it is in. A matmul takes the stages that make only its
// operands, and a pointwise stage that alone reads its product.
std::vector<size_t> find_owners(const Schedule& schedule) {
  const std::vector<Stage>& stages = schedule.stages;
  std::vector<std::vector<size_t>> readers(schedule.buffers.size());
  for (size_t i = 0; i < stages.size(); ++i) {
    for (const StageOperand& input : std::span(stages[i].operands).subspan(stages[i].outputs())) {
      readers[input.buffer].push_back(i);
    }
  }
  std::vector<size_t> owners(stages.size());
  std::iota(owners.begin(), owners.end(), 0);
  // The one segment that reads the result of a stage, or else the stage itself.
  const auto only_reader = [&](size_t stage) {
    const int32_t buffer = stages[stage].operands[0].buffer;
    const std::vector<size_t>& all = readers[buffer];
    if (schedule.buffers[buffer].kind != Buffer::kScratch || all.empty()) return stage;
    const size_t owner = owners[all[0]];
    return std::ranges::all_of(all, [&](size_t i) { return owners[i] == owner; }) ? owner : stage;
  };
  for (size_t i = 0; i < stages.size(); ++i) {
    const size_t reader = only_reader(i);
    if (stages[i].kind == Stage::kMatmul && stages[reader].kind == Stage::kPointwise)
      owners[reader] = i;
  }
  for (size_t i = stages.size(); i-- > 0;) {
    const bool feeds = stages[i].kind == Stage::kPointwise || stages[i].kind == Stage::kRandom;
    const size_t reader = only_reader(i);
    if (feeds && owners[i] == i && stages[reader].kind == Stage::kMatmul) owners[i] = reader;
  }
  return owners;
}

// What each stage needs besides the schedule's buffers.
struct Work {
  std::vector<int64_t> bytes;
  int64_t total = 0;
};

Work work_in_tiles(const Schedule& schedule, tenon_device* host) {
  Work work;
  for (const Stage& stage : schedule.stages) {
    work.bytes.push_back(stage.is_loop() ? TiledLoop(stage, host).work_bytes() : 0);
    work.total = std::max(work.total, work.bytes.back());
  }
  return work;
}

Work work_in_kernels(const Schedule& schedule, const Memory& memory, const tenon_call& call) {
  require_kernels(schedule, memory, call);
  const portable::Target target(*call.device_info);
  Work work;
  for (const Stage& stage : schedule.stages) {
    const StageCall own(schedule, stage, memory, call);
    portable::Plan plan(own.get(), target);
    if (stage.is_loop()) plan_loop(plan, stage);
    work.total += work.bytes.emplace_back(plan.scratch_bytes());
  }
  return work;
}

std::string operators_of(const Stage& stage) {
  std::string text;
  const auto add = [&](std::string_view name) {
    text.append(text.empty() ? "" : ", ").append(name);
  };
  for (const Instruction& instruction : stage.code) {
    if (instruction.kind == Term::kApply) add(catalog::kPointwise[instruction.payload].name);
  }
  if (!stage.is_loop()) {
    add(stage.op);
    if (stage.kind == Stage::kMatmul && stage.operands.size() > 3) add("bias");
  } else if (stage.kind == Stage::kReduction) {
    add(kReducers[static_cast<size_t>(stage.reducer)]);
  } else if (text.empty()) {
    add("fill");
  }
  return text;
}

void describe_product(const Schedule& schedule, const Stage& stage, tenon_fusion_segment& segment) {
  const auto matrix = [&](const StageOperand& operand, int64_t& rows, int64_t& columns) {
    const tenon_tensor& tensor = operand.tensor;
    const int64_t row_stride = tensor.strides[tensor.rank - 2];
    const int64_t column_stride = tensor.strides[tensor.rank - 1];
    rows = tensor.shape[tensor.rank - 2];
    columns = tensor.shape[tensor.rank - 1];
    return tenon_fusion_matrix{layout_name(rows, columns, row_stride, column_stride), row_stride,
                               column_stride, tensor.dtype,
                               schedule.buffers[operand.buffer].kind == Buffer::kScratch};
  };
  segment.out = matrix(stage.operands[0], segment.m, segment.n);
  segment.a = matrix(stage.operands[1], segment.m, segment.k);
  segment.b = matrix(stage.operands[2], segment.k, segment.n);
  segment.batch = element_count(stage.operands[0].tensor) / (segment.m * segment.n);
}

std::string counted(uint64_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

std::string segment_text(const tenon_fusion_segment& segment) {
  std::string text = std::string(segment.kind) + " (" + segment.operators +
                     "): " + counted(segment.kernels, "kernel") + ", " +
                     counted(segment.scratch_bytes, "scratch byte") + "\n";
  if (segment.a.layout == nullptr) return text;
  text += "     batch " + std::to_string(segment.batch) + ", m " + std::to_string(segment.m) +
          ", n " + std::to_string(segment.n) + ", k " + std::to_string(segment.k) + "\n";
  for (const auto& [name, matrix] :
       {std::pair("a", segment.a), std::pair("b", segment.b), std::pair("out", segment.out)}) {
    text += std::string("     ") + name + ": " + dtype_name(matrix.dtype) + " " + matrix.layout +
            ", strides " + list_text(std::array{matrix.row_stride, matrix.column_stride}) +
            (matrix.staged != 0 ? ", staged\n" : "\n");
  }
  return text;
}

}  // namespace

Report::Report(const Graph& graph, const tenon_call& call)
    : tenon_fusion_plan{TENON_SIZED(tenon_fusion_plan)} {
  const Run run(call.args, call.device);
  const Schedule schedule = make_schedule(graph, run, call.flags);
  Work work;
  try {
    work = is_host(call.device) ? work_in_tiles(schedule, call.device)
                                : work_in_kernels(schedule, {run}, call);
  } catch (const Error& error) {
    if (error.status() != TENON_DECLINED) throw;
    fallback = keep(error.what());
    work = work_in_tiles(schedule, Device("host").get());
  }
  scratch_bytes = schedule.scratch_bytes + work.total;

  const std::vector<size_t> owners = find_owners(schedule);
  std::vector<std::vector<size_t>> members(owners.size());
  for (size_t i = 0; i < owners.size(); ++i) members[owners[i]].push_back(i);
  std::string lines;
  for (size_t last = 0; last < owners.size(); ++last) {
    const std::vector<size_t>& stages = members[owners[last]];
    if (stages.back() != last) continue;
    const Stage& owner = schedule.stages[owners[last]];
    tenon_fusion_segment& segment = segments_.emplace_back(tenon_fusion_segment{
        TENON_SIZED(tenon_fusion_segment), .kernels = static_cast<uint32_t>(stages.size()),
        .kind = kKindNames[owner.kind]});
    std::string operators;
    for (const size_t i : stages) {
      const Stage& stage = schedule.stages[i];
      operators += (operators.empty() ? "" : "; ") + operators_of(stage);
      segment.scratch_bytes += work.bytes[i] + schedule.buffers[stage.operands[0].buffer].size;
    }
    segment.operators = keep(operators);
    if (owner.kind == Stage::kMatmul) describe_product(schedule, owner, segment);
    pointers_.push_back(&segment);
    lines += "  " + std::to_string(pointers_.size()) + ". " + segment_text(segment);
  }
  segment_count = static_cast<uint32_t>(pointers_.size());
  segments = pointers_.data();
  const std::string place =
      fallback != nullptr ? std::string(", run by the host (") + fallback + ")" : "";
  text = keep("fusion on " + std::string(tenon_device_id(call.device)) + place + ": " +
              counted(segment_count, "segment") + ", " + counted(scratch_bytes, "scratch byte") +
              "\n" + lines);
}

}  // namespace tenon::ops::fusion
