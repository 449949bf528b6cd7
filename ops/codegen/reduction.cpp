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
constexpr std::string_view kReduceAcross =
#include "reduce_across.tn.inc"
    ;
constexpr std::string_view kParts =
#include "parts.tn.inc"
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

// How the elements of each output are shared among threads.
struct Division {
  Nest::Axis along;  // The axis of packs.
  int64_t vec = 1;
  Nest reduced;  // In packs, if they lie along it.
  int64_t group = 1;
  int64_t splits = 1;
  bool is_across = false;  // For reduce_across.tn.
  bool is_shifted = false;
};

// The longest packs along the innermost axis of `nest` that are aligned at each step of both nests.
int64_t pack_along(const Expression& in, Nest nest, const Nest& other) {
  const Nest::Axis inner = nest.pop();
  int64_t vec = inner.strides[in.largest_operand()] == 1 ? in.pack_size(inner) : 1;
  while (vec > 1 &&
         (inner.size % vec != 0 || !in.packs(vec, inner, nest) || !in.packs(vec, inner, other))) {
    vec /= 2;
  }
  return vec;
}

Division divide_rows(const Target& target, const Reduction& work, bool across) {
  const Expression& in = work.in;
  const int64_t outputs = work.kept.count();
  const int64_t elements = outputs * work.reduced.count();
  const bool is_plenty = target.is_plenty(elements);
  Division division{.reduced = work.reduced};
  Nest::Axis row = division.along = division.reduced.pop();
  const int64_t whole = in.pack_size(row);
  if (in.is_large(target, elements)) division.vec = pack_along(in, work.reduced, work.kept);
  if (division.vec < whole && !is_plenty) division.vec = 1;
  division.is_shifted = is_plenty && 2 * division.vec < whole && in.has_one_input() &&
                        !work.in_index.present() && division.reduced.rank == 0 &&
                        row.strides[1] == 1 && row.size >= 32 * whole;
  if (division.is_shifted) {
    division.vec = whole;
    row.size = (row.size / whole - 2) * whole;
  }
  division.reduced.add(in_steps(row, division.vec));

  // A thread takes one batch, or up to four while that leaves the device enough threads.
  const int64_t packs = division.reduced.count();
  const int64_t most = ceil_div(packs, kReductionBatch);
  const int64_t enough = std::max<int64_t>(target.busy_threads() / 4 / outputs, 2);
  const int64_t fewest = is_plenty ? std::min(std::max(ceil_div(most, 4), enough), most) : most;
  division.group = across ? 1 : target.group_for(fewest);
  if (packs > division.group * kReductionBatch * 4) {
    division.splits = std::min(ceil_div(target.busy_threads(), outputs * division.group),
                               ceil_div(packs, division.group * kReductionBatch));
  }
  return division;
}

// Each thread takes several rows, so that it gains more than its parts cost.
Division divide_columns(const Target& target, const Reduction& work) {
  constexpr int64_t kLeastRows = 8;
  constexpr int64_t kMostSharers = 16;
  const int64_t holder_bytes = element_bytes(holder_of(work.value.dtype));
  // A Part has up to four such values.
  const int64_t room = std::min<int64_t>(target.shared_bytes / target.threads, 128);
  const int64_t vec = std::min(pack_along(work.in, work.kept, work.reduced),
                               (room == 128 ? 32 : 16) / holder_bytes);
  const int64_t threads = target.busy_threads() / 4 * std::max<int64_t>(vec, 4);
  const int64_t ways = std::max<int64_t>(
      std::min(threads / work.kept.count(), work.reduced.count() / kLeastRows), 1);
  const int64_t group = target.group_for(std::min(ways, kMostSharers));
  const int64_t splits = ways < 3 * group ? 1 : ways / group;
  return {work.kept.axes[work.kept.rank - 1], vec, work.reduced, group, splits, true};
}

Division division_of(const Target& target, const Reduction& work) {
  const size_t largest = work.in.largest_operand();
  const bool across = goes_across(work.kept, Nest(work.reduced).pop().strides[largest], largest);
  const bool has_own_kernel = across && !target.is_cpu && !work.in.is_long() &&
                              work.kept.count() * work.reduced.count() >= target.busy_threads();
  return has_own_kernel ? divide_columns(target, work) : divide_rows(target, work, across);
}

// Adds one round, and returns what is left to reduce, which has no `out` after the last.
Reduction plan_round(Plan& plan, const Reduction& work) {
  const Target& target = plan.target();
  const Expression& in = work.in;
  const tenon_dtype holder = holder_of(work.value.dtype);
  const int64_t outputs = work.kept.count();
  auto [along, vec, reduced, group, splits, is_across, is_shifted] = division_of(target, work);
  const bool specialized = is_across || in.specializes(target, outputs * work.reduced.count());
  const int64_t packs = reduced.count();
  splits = std::max(splits, ceil_div(packs, group * kLongestChain));
  const int64_t span = splits > 1 ? ceil_div(ceil_div(packs, splits), group) * group : packs;
  splits = splits > 1 ? ceil_div(packs, span) : 1;

  const bool argmax = work.reduce.result == Reduce::kPosition;
  const bool compensated = is_float(holder) && work.reduce.fold.function == "add";
  const int64_t width = compensated ? 2 : 1;  // Of a part.
  // The parts of a mean are divided by a power of two, so that they are no greater than its terms.
  double divisor = work.divisor;
  if (splits > 1) {
    const auto terms = static_cast<uint64_t>(is_across ? span : span * vec);
    divisor = work.reduce.result == Reduce::kMean ? static_cast<double>(std::bit_ceil(terms)) : 1;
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
  const int64_t out_pitch = Nest(kept).pop().strides[0];
  bool is_alone = false;
  if (is_across) {
    const Nest::Axis columns = items.pop();
    is_alone = group == 1 && splits == 1 && !argmax && out_pitch == 1 &&
               vec <= pack_size({&values}) && values.aligns(vec, items);
    items.add(in_steps(columns, vec));
  }

  Step& step = plan.add_step(in.name(reduction_name(work.reduce)), specialized).compute_in(holder);
  step.parameter("out", values.binding).setting("OUT", values.dtype()).constant("ARGMAX", argmax);
  if (argmax) {
    step.parameter("out_index", positions.binding).parameter("in_index", work.in_index.binding);
  }
  in.define(step, along, vec);
  step.macro("VALUE", work.value.name).fold(work.reduce.fold);
  step.size("SPAN", span).constant("VEC", vec).constant("COMPENSATED", compensated);
  if (compensated) {
    const double held = holder == TENON_F32 ? static_cast<float>(divisor) : divisor;
    step.real("DIVISOR", held).real("EXCESS", divisor - held).size("IS_PART", splits > 1).totals();
  }
  const bool is_plenty = is_across || target.is_plenty(outputs * packs * vec);
  const bool is_narrow = is_plenty && !argmax && vec * 2 < in.pack_size(along);
  const int64_t batch = kReductionBatch * (is_narrow ? 2 : 1) / (is_shifted && argmax ? 2 : 1);
  step.constant("BATCH", specialized && !target.is_cpu && !in.is_long() ? batch : 1);
  step.macro("PAIRED", is_across ? "BATCH" : "VEC");
  step.nest("ITEMS", items, in.operands() + 1);
  step.nest("REDUCED", reduced, in.operands(), is_plenty);
  if (is_across) {
    step.size("SHARER_BITS", std::countr_zero(static_cast<uint64_t>(group)));
    step.size("OUT_PITCH", out_pitch).constant("ALONE", is_alone).text(kParts).text(kReduceAcross);
  } else {
    if (is_shifted) step.size("LENGTH", along.size).shifts();
    step.constant("SHIFTED", is_shifted).group(group).text(kParts).text(kReduce);
  }
  step.launch_threads(items.count() * group);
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
