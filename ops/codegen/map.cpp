// The kernel that stores an expression at every element.
#include <algorithm>
#include <optional>

#include "ops/codegen/expression.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kMap =
#include "map.tn.inc"
    ;

// Fewer elements are not worth a second launch for those after the last whole pack, nor a program
// for shorter packs.
constexpr int64_t kWorthATail = 1 << 18;
// With more, the parameters of a batch may not fit.
constexpr uint32_t kMaxBatchedAxes = 5;
constexpr size_t kMaxBatchedOperands = 6;

// The packs of each thread, as map.tn describes them.
struct Walk {
  Nest items;
  int64_t vec;
  int64_t batch = 1;
  Nest::Axis gap;  // From one pack to the next. Its size is the limit of the count.
  bool turns = false;
};

Nest without(const Nest& nest, uint32_t left_out) {
  Nest rest;
  for (uint32_t axis = 0; axis < nest.rank; ++axis) {
    if (axis != left_out) rest.add(nest.axes[axis]);
  }
  return rest;
}

Nest::Axis first_steps(Nest::Axis axis, int64_t steps) {
  axis.size = steps;
  return axis;
}

struct Map {
  const Expression& expression;
  std::span<const Result> results;
  const Target& target;
  bool specialized;

  // The outputs after the first follow the expression's operands.
  size_t operand_of(size_t result) const {
    return result == 0 ? 0 : expression.operands() + result - 1;
  }
  size_t counter() const { return operand_of(results.size()); }

  int64_t widest_pack(const Nest::Axis& inner) const {
    int64_t vec = expression.pack_size(inner);
    for (const Result& result : results) vec = std::min(vec, pack_size({&result.out}));
    return vec;
  }

  bool packs(int64_t vec, const Nest::Axis& inner, const Nest& outer) const {
    for (size_t i = 0; i < results.size(); ++i) {
      const size_t operand = operand_of(i);
      if (inner.strides[operand] != 1 || !results[i].out.aligns(vec, outer, operand)) return false;
    }
    return expression.packs(vec, inner, outer);
  }

  bool is_worth_batches(const Nest& nest) const {
    return specialized && target.is_plenty(nest.count()) && !expression.is_long() &&
           nest.rank <= kMaxBatchedAxes && counter() <= kMaxBatchedOperands;
  }

  // In packs of `vec` along `inner`. A thread's packs lie along the longest axis, and as near each
  // other as lets neighbouring threads take neighbouring ones.
  Walk in_rows(Nest nest, const Nest::Axis& inner, int64_t vec) const {
    nest.add(in_steps(inner, vec));
    if (!is_worth_batches(nest)) return {nest, vec};
    // Memory is kept busy by some 32 bytes in flight for each thread, or 16 if there is little to
    // compute for each byte.
    const int64_t whole = widest_pack(inner);
    if (vec == whole && results[0].out.bytes() >= 4) return {nest, vec};
    Walk walk{{}, vec, std::min<int64_t>(2 * whole / vec, 8)};
    const auto loops = std::span(nest.axes).first(nest.rank);
    const auto longest = std::ranges::max_element(loops, {}, &Nest::Axis::size);
    int64_t lanes = target.threads;
    for (const Nest::Axis& loop : std::span(longest + 1, loops.end())) lanes /= loop.size;
    lanes = std::max<int64_t>(lanes, 1);
    const int64_t turns = ceil_div(longest->size, walk.batch);
    if (turns < 8 * lanes) lanes = ceil_div(turns, ceil_div(turns, lanes));
    longest->strides[counter()] = 1;
    walk.gap = first_steps(in_steps(*longest, lanes), longest->size);
    for (const Nest::Axis& loop : loops) {
      if (&loop == &*longest) walk.items.add(in_steps(loop, lanes * walk.batch));
      walk.items.add(&loop == &*longest ? first_steps(loop, lanes) : loop);
    }
    return walk;
  }

  // In squares, if the inputs that are not contiguous along `inner` are so along axis `down`.
  std::optional<Walk> in_squares(const Nest& outer, const Nest::Axis& inner, uint32_t down) const {
    Nest::Axis rows = outer.axes[down];
    Nest::Axis along = inner;
    Nest::Axis gap = rows;
    for (size_t i = 1; i < expression.operands(); ++i) {
      if (std::abs(inner.strides[i]) > 1) std::swap(along.strides[i], gap.strides[i]);
      if (along.strides[i] == 0 && inner.strides[i] != 0) return {};
    }
    if (along.strides == inner.strides) return {};
    Nest items = without(outer, down);
    Nest steps = items;
    steps.add(gap);
    int64_t vec =
        std::min<int64_t>(widest_pack(along), counter() > 3 || target.has_few_registers ? 4 : 8);
    while (vec > 1 &&
           (rows.size % vec != 0 || inner.size % vec != 0 || !packs(vec, along, steps))) {
      vec /= 2;
    }
    if (vec == 1) return {};
    // So many neighbouring threads take squares below each other.
    rows = in_steps(rows, vec);
    rows.strides[counter()] = 1;
    const int64_t column = ceil_div(rows.size, ceil_div(rows.size, 8));
    items.add(in_steps(rows, column));
    items.add(in_steps(inner, vec));
    items.add(first_steps(rows, column));
    return Walk{items, vec, vec, first_steps(gap, rows.size), true};
  }

  // One launch, from `skipped` elements along `inner`.
  void add_pass(Plan& plan, const Walk& walk, const Nest::Axis& inner, int64_t skipped = 0) const {
    Step& step = plan.add_step(expression.name(""), specialized);
    std::string sets;
    std::string stores;
    for (size_t i = 0; i < results.size(); ++i) {
      const auto& [out, value] = results[i];
      step.parameter(numbered("out#", i), out.advanced(skipped * inner.strides[operand_of(i)]));
      step.setting(numbered("OUT#", i), out.dtype());
      const std::string bits = "bits_" + dtype_name(holder_of(value.dtype)) + "(" + value.name;
      sets += numbered("set_element(&results[#], j, OUT#, " + bits + ", OUT#)); ", i);
      const std::string place = numbered("at[#]", operand_of(i));
      stores += numbered("store(out#, " + place + ", OUT#, VEC, results[#]); ", i);
    }
    step.constant("RESULTS", std::ssize(results)).macro("SET_RESULTS(results, j)", sets);
    step.macro("STORE_RESULTS(results, at)", stores);
    expression.define(step, inner, walk.vec, skipped);

    const size_t operands = counter() + (walk.batch > 1 ? 1 : 0);
    std::string moves;
    for (size_t i = 0; walk.batch > 1 && i < operands; ++i) {
      step.size(numbered("GAP#", i), walk.gap.strides[i]);
      moves += numbered("at[#] += GAP#; ", i);
    }
    step.macro("MOVE_ON(at)", moves).size("LIMIT", walk.gap.size).constant("TURNS", walk.turns);
    step.constant("VEC", walk.vec).constant("BATCH", walk.batch);
    const int64_t blocks = ceil_div(walk.items.count(), target.threads);
    const bool alternates = target.is_plenty(walk.items.count() * walk.batch);
    step.parameter("backward", {alternates ? Binding::kDirection : Binding::kZero});
    step.size("LAST_BLOCK", blocks - 1).nest("ITEMS", walk.items, operands, walk.batch > 1);
    step.text(kMap).launch(blocks);
  }
};

}  // namespace

void plan_map(Plan& plan, const Expression& expression, std::span<const Result> results) {
  const Target& target = plan.target();
  const tenon_tensor& domain = results[0].out.tensor;
  const int64_t count = element_count(domain);
  const Map map{expression, results, target, expression.specializes(target, count)};
  Nest outer;
  for (uint32_t axis = 0; axis < domain.rank; ++axis) {
    Nest::Axis loop = expression.along(domain, axis);
    for (size_t i = 1; i < results.size(); ++i) {
      loop.strides[map.operand_of(i)] = results[i].out.stride(axis);
    }
    outer.add(loop);
  }
  const bool is_worth_squares = map.is_worth_batches(outer.sort().merge());
  Nest::Axis inner = outer.pop();
  for (uint32_t down = 0; is_worth_squares && down < outer.rank; ++down) {
    if (const auto walk = map.in_squares(outer, inner, down))
      return map.add_pass(plan, *walk, inner);
  }

  const bool is_many = count >= kWorthATail;
  int64_t vec = expression.is_large(target, count) ? map.widest_pack(inner) : 1;
  const auto suits = [&] {
    return map.packs(vec, inner, outer) && (inner.size % vec == 0 || (is_many && inner.size > vec));
  };
  while (vec > 1 && !suits()) vec = is_many ? vec / 2 : 1;
  const int64_t tail = inner.size % vec;
  const int64_t packed = inner.size - tail;
  map.add_pass(plan, map.in_rows(outer, first_steps(inner, packed), vec), inner);
  if (tail != 0) map.add_pass(plan, map.in_rows(outer, first_steps(inner, tail), 1), inner, packed);
}

}  // namespace tenon::ops::portable
