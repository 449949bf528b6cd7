// The kernel that reduces an expression. Long rows are split among blocks by a rule that depends
// only on the signature, and no atomics are used, so a call always gives the same bits.
#include <algorithm>
#include <bit>

#include "ops/codegen/expression.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kReduce =
#include "reduce.tn.inc"
    ;

using kernels::Reduce;

// What a profiler shows. A mean shares the programs of a sum.
std::string_view reduction_name(const Reduce& reduce) {
  if (reduce.result == Reduce::kPosition) return "argmax";
  if (reduce.fold.function == "add") return "sum";
  if (reduce.fold.function == "mul") return "prod";
  if (reduce.fold.function == "maximum") return "max";
  return reduce.fold.function == "minimum" ? "min" : reduce.fold.function;
}

struct Reduction {
  Reduce reduce;
  View out;  // For argmax, the positions.
  Expression in;
  Expression::Value value;
  View in_index;   // The positions that go with `in`, in a later round of argmax.
  Nest kept;       // Over out and the operands of `in`.
  Nest reduced;    // Over the same. `out` is not used.
  double divisor;  // Of a sum of floats.
};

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

  const bool argmax = work.reduce.result == Reduce::kPosition;
  const bool compensated = is_float(holder) && work.reduce.fold.function == "add";
  const int64_t width = compensated ? 2 : 1;  // Of a part.
  // The parts of a mean are divided by a power of two, so that they are no greater than its terms.
  double divisor = work.divisor;
  if (splits > 1) {
    divisor = work.reduce.result == Reduce::kMean
                  ? static_cast<double>(std::bit_ceil(static_cast<uint64_t>(span * vec)))
                  : 1;
  }
  View values = argmax ? View{.tensor = {.dtype = holder}} : work.out;
  View positions = work.out;
  Nest kept = work.kept;
  Reduction rest{work.reduce, {}, Expression()};
  if (splits > 1) {
    values = plan.scratch(holder, outputs * splits * width);
    positions = argmax ? plan.scratch(TENON_I64, outputs * splits) : View{};
    rest = {work.reduce, work.out,  Expression(), {},
            positions,   work.kept, {},           work.divisor / divisor};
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

  Step& step = plan.add_step(in.name(reduction_name(work.reduce)), specialized).compute_in(holder);
  step.parameter("out", values.binding).setting("OUT", values.dtype()).constant("ARGMAX", argmax);
  if (argmax) {
    step.parameter("out_index", positions.binding).parameter("in_index", work.in_index.binding);
  }
  in.define(step, inner, vec);
  step.macro("VALUE", work.value.name).fold(work.reduce.fold);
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

}  // namespace

void plan_reduction(Plan& plan, const Expression& expression, const Result& result,
                    const Reduce& reduce, std::span<const int64_t> shape) {
  tenon_tensor domain{.rank = static_cast<uint32_t>(shape.size())};
  std::ranges::copy(shape, domain.shape);
  plan.reach(static_cast<uint64_t>(element_count(domain)));

  const size_t largest = expression.largest_operand();
  const bool keeps_dims = result.out.tensor.rank == domain.rank;
  Reduction work{reduce, result.out, expression, result.value};
  for (uint32_t axis = 0, out_axis = 0; axis < domain.rank; ++axis) {
    const bool is_reduced = (reduce.axes >> axis & 1) != 0;
    Nest::Axis loop = expression.along(domain, axis);
    // A nest is sorted by its first operand.
    loop.strides[0] = is_reduced ? loop.strides[largest] : result.out.stride(out_axis);
    (is_reduced ? work.reduced : work.kept).add(loop);
    if (keeps_dims || !is_reduced) ++out_axis;
  }
  if (element_count(domain) == 0) work.reduced = {1, {{{0}}}};
  work.kept.sort().merge();
  work.reduced.sort().merge();
  work.divisor = reduce.result == Reduce::kMean ? static_cast<double>(work.reduced.count()) : 1;
  while (work.out.present()) work = plan_round(plan, work);
}

void plan_reduction(Plan& plan, const Expression& expression, const Result& result, Reducer reducer,
                    std::span<const int64_t> shape, uint32_t axes) {
  const Reduce kinds[] = {{kernels::kAdd, axes},
                          {kernels::kAdd, axes, Reduce::kMean},
                          {kernels::kMaximum, axes},
                          {kernels::kMinimum, axes},
                          {kernels::kMaximum, axes, Reduce::kPosition}};
  plan_reduction(plan, expression, result, kinds[static_cast<size_t>(reducer)], shape);
}

}  // namespace tenon::ops::portable
