// Runs a kernels::Map: reads a tile of each input, runs one loop for each function, and writes.
#include <tenon/helpers/dtype.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <vector>

#include "convert.hpp"
#include "described.hpp"
#include "element_loops.hpp"
#include "ops/families/catalog.hpp"
#include "vector_loops.hpp"
#include "walk.hpp"
#include "workspace.hpp"

namespace tenon::host {
namespace {

using ops::kernels::Map;

// The output, and each input or position.
constexpr size_t kMapOperands = 4;
constexpr size_t kMaxMapSteps = 64;

// Relative to `add`. It only decides when threads are worth it.
int64_t cost_of(std::string_view function) {
  const ops::catalog::Pointwise* listed = ops::catalog::pointwise(function);
  const bool transcendental =
      listed != nullptr && listed->rule == PointwiseRule::FLOAT && function != "div";
  return transcendental || ops::kernels::divides(function) || function == "pow" ? 8 : 1;
}

template <class T>
bool has_zero(const void* values, int64_t count) {
  const auto* first = static_cast<const T*>(values);
  return std::find(first, first + count, 0) != first + count;
}

Loops<kMapOperands> loops_of(const tenon_call& call, const Map& map) {
  tenon_tensor positions = tensor(call, 0);
  set_dense_strides(positions);
  std::array<const tenon_tensor*, kMapOperands> tensors{&tensor(call, 0)};
  size_t count = 1;
  for (const Map::Node& node : map.nodes()) {
    if (node.kind == Map::Node::kApply) continue;
    if (count == kMapOperands) throw Error(TENON_FAILED, "a map has too many inputs for the host");
    tensors[count++] = node.kind == Map::Node::kInput ? &tensor(call, node.arg) : &positions;
  }
  return Loops<kMapOperands>::over(tensors);
}

class MapPlan final : public Described {
 public:
  MapPlan(const tenon_call& call, const Map& map) : walk_(loops_of(call, map)) {
    Made made;
    for (size_t node = 0; node < map.nodes().size(); ++node) {
      if (map.nodes()[node].kind == Map::Node::kApply) add_function(call, map, node, made);
    }
    stay_in_bf16(call, map);
    const tenon_dtype result = steps_.back().function.result;
    writer_ = Writer(tensor(call, 0).dtype, result);

    const int64_t length = walk_.line_length();
    const auto is_ready = [&](uint32_t arg, size_t operand, tenon_dtype wanted) {
      const tenon_tensor& given = tensor(call, arg);
      return given.dtype == wanted && (length == 1 || walk_.strides()[operand] == 1) &&
             reinterpret_cast<uintptr_t>(given.address) % element_bytes(wanted) == 0;
    };
    const auto needs_no_tile = [&](const Step& step) {
      return step.kind == Step::kRead && step.reader.unchanged() &&
             is_ready(step.arg, step.operand, tensor(call, step.arg).dtype);
    };
    last_ = steps_.back();
    steps_.pop_back();
    if (length < 2 * kGrain / cost_ && is_ready(0, 0, result) &&
        std::ranges::all_of(steps_, needs_no_tile)) {
      direct_count_ = length;
      for (size_t i = 0; i < kMaxArity; ++i) direct_args_[i] = steps_[last_.from[i]].arg;
    }
  }

  void run(const tenon_call& call) const override {
    std::atomic<bool> fault = false;
    if (direct_count_ != 0) {
      Operands operands;
      for (size_t i = 0; i < kMaxArity; ++i) operands[i] = tensor(call, direct_args_[i]).address;
      last_.apply(tensor(call, 0).address, operands, direct_count_, fault);
    } else {
      run_tiles(call, fault);
    }
    if (fault.load(std::memory_order_relaxed)) report_fault(call);
  }

 private:
  using Operands = std::array<const void*, kMaxArity>;
  using Values = std::array<const void*, kMaxMapSteps>;  // Where each step left its elements.
  // The step that gives a node's value, by the node and the dtype that is wanted. A function's own
  // result has none.
  using Made = std::map<std::pair<Map::Value, tenon_dtype>, uint8_t>;

  struct Step {
    enum Kind : uint8_t { kRead, kCount, kConvert, kApply } kind;
    std::array<uint8_t, kMaxArity> from{};  // Earlier steps.
    ElementFunction function{};
    bool (*has_zero_divisor)(const void* divisors, int64_t count) = nullptr;
    uint32_t arg = 0;
    size_t operand = 0;  // Of the walk.
    Reader reader;
    bool is_constant = false;

    // The divisors are looked at first, as `out` may be where they are.
    void apply(void* out, const Operands& operands, int64_t count, std::atomic<bool>& fault) const {
      if (has_zero_divisor != nullptr && has_zero_divisor(operands[1], count)) {
        fault.store(true, std::memory_order_relaxed);
      }
      function.loop(out, operands.data(), count);
    }

    // Returns where its `count` elements are.
    const void* run(const tenon_call& call, const Values& values, int64_t offset, int64_t stride,
                    int64_t count, Tile& tile, std::atomic<bool>& fault) const {
      if (kind == kRead) return reader.read(tensor(call, arg).address, offset, stride, count, tile);
      if (kind == kConvert) return reader.read(values[from[0]], 0, 1, count, tile);
      if (kind == kApply) {
        apply(tile.bytes, among(values), count, fault);
      } else {
        auto* positions = reinterpret_cast<int64_t*>(tile.bytes);
        for (int64_t i = 0; i < count; ++i) positions[i] = offset + i * stride;
      }
      return tile.bytes;
    }

    Operands among(const Values& values) const {
      return {values[from[0]], values[from[1]], values[from[2]]};
    }
  };

  uint8_t add(const Step& step) {
    if (steps_.size() == kMaxMapSteps) throw Error(TENON_FAILED, "a map is too long for the host");
    steps_.push_back(step);
    return static_cast<uint8_t>(steps_.size() - 1);
  }

  void add_function(const tenon_call& call, const Map& map, Map::Value value, Made& made) {
    const Map::Node& node = map.nodes()[value];
    const tenon_dtype compute = compute_dtype(map.nodes()[node.operands.back()].dtype);
    Step step{.kind = Step::kApply, .function = element_function(node.function, compute)};
    for (size_t i = 0; i < node.operands.size(); ++i) {
      step.from[i] = step_for(call, map, node.operands[i], step.function.operands[i], made);
    }
    if (ops::kernels::divides(node.function) && !is_float(compute)) {
      step.has_zero_divisor = compute == TENON_I32 ? has_zero<int32_t> : has_zero<int64_t>;
    }
    cost_ += cost_of(node.function);
    made[{value, TENON_NO_DTYPE}] = add(step);
  }

  // One function of bf16 tensors may have a loop that widens and rounds in registers.
  void stay_in_bf16(const tenon_call& call, const Map& map) {
    const auto inputs = std::span(map.nodes()).first(map.nodes().size() - 1);
    const auto is_bf16 = [&](const Map::Node& node) {
      return node.kind == Map::Node::kInput && node.dtype == TENON_BF16 &&
             tensor(call, node.arg).dtype == TENON_BF16;
    };
    if (tensor(call, 0).dtype != TENON_BF16 || !std::ranges::all_of(inputs, is_bf16)) return;
    const ElementLoop loop = vector_loops().bf16_element_loop(map.nodes().back().function);
    if (loop == nullptr) return;
    for (Step& step : steps_) step.reader = Reader(TENON_BF16, TENON_BF16);
    steps_.back().function = {.loop = loop, .result = TENON_BF16};
  }

  // Inputs are read when a function wants them, straight into the dtype that it takes.
  uint8_t step_for(const tenon_call& call, const Map& map, Map::Value value, tenon_dtype wanted,
                   Made& made) {
    if (const auto found = made.find({value, wanted}); found != made.end()) return found->second;
    const Map::Node& node = map.nodes()[value];
    Step step{.kind = Step::kConvert, .arg = node.arg, .operand = 1};
    for (size_t i = 0; i < value; ++i) step.operand += map.nodes()[i].kind != Map::Node::kApply;
    if (node.kind == Map::Node::kInput) {
      step.kind = Step::kRead;
      step.is_constant = element_count(tensor(call, node.arg)) == 1;
      step.reader = Reader(tensor(call, node.arg).dtype, node.dtype, wanted);
    } else if (node.kind == Map::Node::kPosition) {
      step.from[0] = add({.kind = Step::kCount, .operand = step.operand});
      step.reader = Reader(TENON_I64, node.dtype, wanted);
    } else {
      step.from[0] = made.at({value, TENON_NO_DTYPE});
      const tenon_dtype computed = steps_[step.from[0]].function.result;
      if (computed == wanted) return step.from[0];
      step.reader = Reader(computed, wanted);
    }
    return made[{value, wanted}] = add(step);
  }

  [[gnu::noinline]] void run_tiles(const tenon_call& call, std::atomic<bool>& fault) const {
    const auto& strides = walk_.strides();
    walk_.run_blocks(cost_, [&](const auto& start, int64_t rows, int64_t columns) {
      Workspace workspace;
      Tile* tiles = workspace.take<Tile>(std::ssize(steps_) + 1);
      Values values;
      bool is_first = true;
      walk_.each_run(start, rows, columns, [&](const auto& offsets, int64_t count) {
        for (size_t i = 0; i < steps_.size(); ++i) {
          const Step& step = steps_[i];
          // A block's first run is its longest.
          if (step.is_constant && !is_first) continue;
          values[i] = step.run(call, values, offsets[step.operand], strides[step.operand], count,
                               tiles[i], fault);
        }
        is_first = false;
        writer_.produce(tensor(call, 0).address, offsets[0], strides[0], count,
                        tiles[steps_.size()],
                        [&](void* to) { last_.apply(to, last_.among(values), count, fault); });
      });
    });
  }

  // If not 0, one function can run on the tensors themselves, on one thread.
  int64_t direct_count_ = 0;
  std::array<uint32_t, kMaxArity> direct_args_{};
  Step last_{};
  std::vector<Step> steps_;  // Those before it.
  Walk<kMapOperands> walk_;
  int64_t cost_ = 0;
  Writer writer_;
};

}  // namespace

std::unique_ptr<Described> make_plan(const tenon_call& call, const Map& map) {
  return std::make_unique<MapPlan>(call, map);
}

}  // namespace tenon::host
