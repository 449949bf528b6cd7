// sum, mean, max, min, argmax and cumsum. Long rows are split among blocks by a rule that depends
// only on the signature, and no atomics are used, so a call always gives the same bits.
#include <algorithm>
#include <bit>

#include "ops/codegen/expression.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kReduce =
#include "reduce.tn.inc"
    ;
constexpr std::string_view kScan =
#include "scan.tn.inc"
    ;

constexpr int64_t kReductionBatch = 4;
// What one thread adds up in a row, at most. It bounds the rounding error.
constexpr int64_t kLongestChain = 1024;

// By Reducer. A mean shares the programs of a sum.
struct Combination {
  const char* name;
  const char* combine;
  const char* identity;
};
constexpr Combination kCombinations[] = {{"sum", "V(add)", "0"},
                                         {"sum", "V(add)", "0"},
                                         {"max", "V(maximum)", "V(least)()"},
                                         {"min", "V(minimum)", "V(greatest)()"},
                                         {"argmax", "V(maximum)", "V(least)()"}};

struct Reduction {
  Reducer reducer;
  View out;  // For argmax, the positions.
  Expression in;
  Expression::Value value;
  View in_index;   // The positions that go with `in`, in a later round of argmax.
  Nest kept;       // Over out and the operands of `in`.
  Nest reduced;    // Over the same. `out` is not used.
  double divisor;  // Of a sum of floats.
};

// Gives operand `operand` of `nest` dense strides, `unit` for its innermost axis.
void make_dense(Nest& nest, size_t operand, int64_t unit) {
  for (uint32_t axis = nest.rank; axis-- > 0;) {
    nest.axes[axis].strides[operand] = unit;
    unit *= nest.axes[axis].size;
  }
}

// Adds one round, and returns what is left to reduce, which has no `out` after the last.
Reduction plan_round(Plan& plan, const Reduction& work) {
  const Target& target = plan.target();
  const Expression& in = work.in;
  const tenon_dtype holder = holder_of(work.value.dtype);
  const int64_t outputs = work.kept.count();
  const int64_t elements = outputs * work.reduced.count();
  const bool specialized = in.specializes(target, elements);
  const size_t largest = in.largest_operand();

  Nest reduced = work.reduced;
  const Nest::Axis inner = reduced.pop();
  int64_t vec = in.pack_size(inner);
  if (!in.is_large(target, elements) || inner.strides[largest] != 1 || inner.size % vec != 0 ||
      !in.packs(vec, inner, reduced) || !in.packs(vec, inner, work.kept)) {
    vec = 1;
  }
  reduced.add(in_steps(inner, vec));
  const int64_t packs = reduced.count();

  const bool across = goes_across(work.kept, inner.strides[largest], largest);
  const int64_t group = across ? 1 : target.group_for(ceil_div(packs, kReductionBatch));
  int64_t splits = ceil_div(packs, group * kLongestChain);
  if (packs > group * kReductionBatch * 4) {
    const int64_t to_be_busy = ceil_div(target.busy_threads(), outputs * group);
    splits = std::max(splits, std::min(to_be_busy, ceil_div(packs, group * kReductionBatch)));
  }
  const int64_t span = splits > 1 ? ceil_div(ceil_div(packs, splits), group) * group : packs;
  splits = splits > 1 ? ceil_div(packs, span) : 1;

  const bool argmax = work.reducer == Reducer::kArgmax;
  const bool compensated =
      is_float(holder) && (work.reducer == Reducer::kSum || work.reducer == Reducer::kMean);
  const int64_t width = compensated ? 2 : 1;  // Of a part.
  // The parts of a mean are divided by a power of two, so that they are no greater than its terms.
  double divisor = work.divisor;
  if (splits > 1) {
    divisor = work.reducer == Reducer::kMean
                  ? static_cast<double>(std::bit_ceil(static_cast<uint64_t>(span * vec)))
                  : 1;
  }
  View values = argmax ? View{.tensor = {.dtype = holder}} : work.out;
  View positions = work.out;
  Nest kept = work.kept;
  Reduction rest{work.reducer, {}, Expression()};
  if (splits > 1) {
    values = plan.scratch(holder, outputs * splits * width);
    positions = argmax ? plan.scratch(TENON_I64, outputs * splits) : View{};
    rest = {work.reducer, work.out,  Expression(), {},
            positions,    work.kept, {},           work.divisor / divisor};
    rest.value = rest.in.input(values, holder);
    make_dense(kept, 0, splits * width);
    make_dense(rest.kept, 1, splits * width);
    rest.reduced.add({splits * width, {0, 1}});
  }
  Nest::Axis parts{splits, {width}};
  parts.strides[in.operands()] = span;
  Nest items;
  items.add(parts);
  for (uint32_t axis = 0; axis < kept.rank; ++axis) {
    kept.axes[axis].strides[in.operands()] = 0;
    items.add(kept.axes[axis]);
  }

  const Combination& combination = kCombinations[static_cast<size_t>(work.reducer)];
  Step& step = plan.add_step(in.name(combination.name), specialized).compute_in(holder);
  step.parameter("out", values.binding).setting("OUT", values.dtype()).constant("ARGMAX", argmax);
  if (argmax) {
    step.parameter("out_index", positions.binding).parameter("in_index", work.in_index.binding);
  }
  in.define(step, inner, vec);
  step.macro("VALUE", work.value.name);
  step.macro("COMBINE", combination.combine).macro("IDENTITY", combination.identity);
  step.size("SPAN", span).constant("VEC", vec).constant("COMPENSATED", compensated);
  if (compensated) {
    const double held = holder == TENON_F32 ? static_cast<float>(divisor) : divisor;
    step.real("DIVISOR", held).real("EXCESS", divisor - held).size("IS_PART", splits > 1).totals();
  }
  step.constant("BATCH", specialized && !target.is_cpu && !in.is_long() ? kReductionBatch : 1);
  step.nest("ITEMS", items, in.operands() + 1).nest("REDUCED", reduced, in.operands());
  step.group(group).text(kReduce).launch_threads(items.count() * group);
  return rest;
}

template <Reducer kReducer>
void plan_reducer(Plan& plan) {
  plan.require_dtypes();
  const View out = plan.view(0);
  const View in = plan.view(1);
  const tenon_arg& axes = plan.arg(2);
  uint32_t mask = 0;
  for (const int64_t axis : kReducer == Reducer::kArgmax
                                ? std::span(&axes.as.integer, 1)
                                : std::span(axes.as.integers, axes.count)) {
    mask |= 1U << front_axis(axis, in.tensor.rank);
  }
  const bool adds = kReducer == Reducer::kSum || kReducer == Reducer::kMean;
  Expression expression;
  const auto value = expression.input(in, adds ? out.dtype() : in.dtype());
  plan_reduction(plan, expression, {out, value}, kReducer, shape_of(in.tensor), mask);
}

// `rows` and `along` step through out and in.
void plan_scan(Plan& plan, const View& out, const View& in, Nest rows, Nest::Axis along) {
  constexpr int64_t kShortSpan = 16;  // Packs. Neighbouring threads then share cache lines.
  const Target& target = plan.target();
  const int64_t count = rows.count();
  const bool specialized = target.specializes(count * along.size, out.dtype());
  int64_t vec = pack_size({&out, &in});
  if (!specialized || along.strides[0] != 1 || along.strides[1] != 1 || along.size % vec != 0 ||
      !out.aligns(vec, rows, 0) || !in.aligns(vec, rows, 1)) {
    vec = 1;
  }
  const bool across = goes_across(rows, along.strides[1]);
  along = in_steps(along, vec);
  const bool whole =
      along.size <= (count >= target.busy_threads() ? kLongestChain : 4 * kShortSpan);
  const int64_t span = whole ? along.size : kShortSpan;

  // The totals lie in the order of the threads.
  Nest::Axis split = in_steps(along, span);
  split.strides[2] = across ? count : 1;
  split.strides[3] = span;
  make_dense(rows, 2, across ? 1 : split.size);
  Nest chunks;
  if (across) chunks.add(split);
  for (uint32_t axis = 0; axis < rows.rank; ++axis) chunks.add(rows.axes[axis]);
  if (!across) chunks.add(split);
  const View totals = whole ? View{} : plan.scratch(holder_of(out.dtype()), chunks.count());

  const auto add_round = [&](const Binding& result) {
    Step& step = plan.add_step("cumsum", specialized).compute_in(out.dtype());
    step.parameter("out", result).setting("OUT", out.dtype()).size("OUT_STRIDE", along.strides[0]);
    step.parameter("in", in.binding).setting("IN", in.dtype()).size("IN_STRIDE", along.strides[1]);
    step.parameter("totals", totals.binding).size("TOTALS_STRIDE", split.strides[2]);
    step.size("PACKS", along.size).size("SPAN", span).nest("CHUNKS", chunks, 4);
    step.constant("VEC", vec)
        .constant("BATCH", specialized && !target.is_cpu ? kReductionBatch : 1);
    step.constant("COMPENSATED", is_float(out.dtype()));
    if (is_float(out.dtype())) step.totals();
    step.text(kScan).launch_threads(chunks.count());
  };
  if (!whole) {
    add_round({});
    const int64_t row_stride = across ? 1 : split.size;
    Nest total_rows;
    total_rows.add({count, {row_stride, row_stride}});
    plan_scan(plan, totals, totals, total_rows, {split.size, {split.strides[2], split.strides[2]}});
  }
  add_round(out.binding);
}

}  // namespace

void plan_cumsum(Plan& plan) {
  plan.require_dtypes();
  const View out = plan.view(0);
  const View in = plan.view(1);
  const auto [rows, along] = split_rows(out, in, plan.arg(2).as.integer);
  plan_scan(plan, out, in, rows, along);
}

void plan_sum(Plan& plan) { plan_reducer<Reducer::kSum>(plan); }
void plan_mean(Plan& plan) { plan_reducer<Reducer::kMean>(plan); }
void plan_max(Plan& plan) { plan_reducer<Reducer::kMax>(plan); }
void plan_min(Plan& plan) { plan_reducer<Reducer::kMin>(plan); }
void plan_argmax(Plan& plan) { plan_reducer<Reducer::kArgmax>(plan); }

void plan_reduction(Plan& plan, const Expression& expression, const Result& result, Reducer reducer,
                    std::span<const int64_t> shape, uint32_t axes) {
  tenon_tensor domain{.rank = static_cast<uint32_t>(shape.size())};
  std::ranges::copy(shape, domain.shape);
  plan.reach(static_cast<uint64_t>(element_count(domain)));

  const size_t largest = expression.largest_operand();
  const bool keeps_dims = result.out.tensor.rank == domain.rank;
  Reduction work{reducer, result.out, expression, result.value};
  for (uint32_t axis = 0, out_axis = 0; axis < domain.rank; ++axis) {
    const bool is_reduced = (axes >> axis & 1) != 0;
    Nest::Axis loop = expression.along(domain, axis);
    // A nest is sorted by its first operand.
    loop.strides[0] = is_reduced ? loop.strides[largest] : result.out.stride(out_axis);
    (is_reduced ? work.reduced : work.kept).add(loop);
    if (keeps_dims || !is_reduced) ++out_axis;
  }
  if (element_count(domain) == 0) work.reduced = {1, {{{0}}}};
  work.kept.sort().merge();
  work.reduced.sort().merge();
  work.divisor = reducer == Reducer::kMean ? static_cast<double>(work.reduced.count()) : 1;
  while (work.out.present()) work = plan_round(plan, work);
}

}  // namespace tenon::ops::portable
