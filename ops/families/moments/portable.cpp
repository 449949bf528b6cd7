// moments and normalize_gradient. On a GPU, blocks do the folds, so that few records reach memory.
#include <algorithm>
#include <bit>

#include "ops/codegen/expression.hpp"
#include "ops/families/catalog.hpp"
#include "ops/families/moments/folds.hpp"
#include "ops/families/values.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kFoldKernel =
#include "fold.tn.inc"
    ;
constexpr std::string_view kRowGradientKernel =
#include "row_gradient.tn.inc"
    ;
// clang-format off
constexpr std::string_view kFoldLibrary =
#include "items.tn.inc"
#include "strips.tn.inc"
#include "spans.tn.inc"
    ;
// clang-format on

// The batches or rows that a thread adds up in a row, at most. It bounds the rounding error.
constexpr int64_t kLongestFold = 64;

// The loops over the first view, parted into those over `axes` and the others.
struct Folded {
  Folded(uint32_t axes, std::span<const View> views) {
    const uint32_t rank = views[0].tensor.rank;
    for (uint32_t axis = 0; axis < rank; ++axis) {
      Nest::Axis loop{views[0].size(axis)};
      for (size_t i = 0; i < views.size(); ++i) {
        loop.strides[i] = broadcast_stride(views[i].tensor, rank, axis);
      }
      ((axes >> axis & 1) != 0 ? reduced : kept).add(loop);
    }
    reduced.sort().merge();
    kept.sort().merge();
  }

  Nest kept, reduced;
};

Nest::Axis innermost(Nest nest) { return nest.pop(); }

// Whether each view has `vec` aligned neighbours along `line`, or stays still along it.
bool has_values(std::span<const View> views, int64_t vec, const Nest::Axis& line,
                std::initializer_list<Nest> outer) {
  for (size_t i = 0; i < views.size(); ++i) {
    if (line.strides[i] == 0) continue;
    const auto aligns = [&](const Nest& nest) { return aligns_values(views[i], vec, nest, i); };
    if (line.strides[i] != 1 || !std::ranges::all_of(outer, aligns)) return false;
  }
  return line.size % vec == 0;
}

void add_inputs(Step& step, std::span<const View> views, const Nest::Axis& line) {
  for (size_t i = 0; i < views.size(); ++i) {
    step.parameter(numbered("in#", i), views[i].binding);
    step.constant(numbered("IN#", i), views[i].dtype());
    step.constant(numbered("HOW#", i), !views[i].present()    ? kLeftOut
                                       : line.strides[i] == 0 ? kAllSame
                                                              : kAligned);
  }
}

// The launches of fold.tn for one fold.
class FoldPlanner {
 public:
  FoldPlanner(Plan& plan, const kernels::NormFold& fold, const Binding& scratch)
      : plan_(plan),
        views_(views_of(plan, fold, scratch)),
        inputs_(fold.inputs.size()),
        loops_(fold.axes, views_),
        number_(fold.number) {}

  void fold_inputs() const {
    const std::span inputs = std::span(views_).first(inputs_);
    Nest kept = loops_.kept, reduced = loops_.reduced;
    const bool across =
        kept.rank != 0 && (reduced.rank == 0 || std::abs(innermost(kept).strides[0]) <
                                                    std::abs(innermost(reduced).strides[0]));
    Nest& packed = across ? kept : reduced;
    const Nest::Axis line = packed.pop();
    // A thread has room for 16 words in shared memory.
    int64_t vec = std::min(pack_size({inputs.data()}), across ? 16 / record_words() : kPackBytes);
    while (vec > 1 && !has_values(inputs, vec, line, {kept, reduced})) vec /= 2;
    packed.add(in_steps(line, vec));
    launch(inputs, kept, reduced, {across, vec, line});
  }

  // `records` has those of every result, for one part after the other.
  void join(const View& records, int64_t parts) const {
    const int64_t results = loops_.kept.count();
    Nest kept, reduced;
    kept.add({results, {1}});
    reduced.add({parts, {results}});
    launch({&records, 1}, kept, reduced, {.across = results >= 256, .is_joining = true});
  }

 private:
  struct Walk {
    bool across;
    int64_t vec = 1;
    Nest::Axis line;  // Along which the packs lie.
    bool is_joining = false;
  };

  static std::vector<View> views_of(const Plan& plan, const kernels::NormFold& fold,
                                    const Binding& scratch) {
    std::vector<View> views;
    views.reserve(fold.inputs.size() + fold.outputs.size());
    for (const kernels::Stored& each : fold.inputs) views.push_back(view_of(plan, each, scratch));
    for (const kernels::Stored& each : fold.outputs) views.push_back(view_of(plan, each, scratch));
    return views;
  }

  bool is_moments() const { return inputs_ == 1; }
  int64_t record_words() const { return is_moments() ? 4 : 2; }

  void launch(std::span<const View> inputs, const Nest& items, const Nest& reduced,
              const Walk& walk) const {
    const Target& target = plan_.target();
    const int64_t batch = walk.vec < 8 && (is_moments() || walk.vec < 4) ? 8 : 4;
    const int64_t batches = ceil_div(reduced.count(), batch);
    const int64_t wanted = target.busy_threads() / 2;
    // A small group joins its records soonest, but its loads must fill the cache's lines.
    const int64_t spread = target.group_for(std::min(batches, wanted / items.count()));
    const int64_t width =
        std::min<int64_t>(target.group_for(items.count()), walk.is_joining ? 8 : 16);
    const int64_t group = walk.across
                              ? std::min(spread, std::max<int64_t>(target.threads / width, 1))
                              : std::max(spread, target.group_for(std::min<int64_t>(batches, 32)));
    const int64_t turns = ceil_div(batches, group);
    const int64_t most_parts =
        std::max({std::min(wanted / (items.count() * group), turns / (walk.is_joining ? 16 : 3)),
                  ceil_div(turns, kLongestFold), int64_t{1}});
    const int64_t part = ceil_div(turns, most_parts) * group * batch;
    const int64_t parts = ceil_div(reduced.count(), part);
    const int64_t tiles = ceil_div(items.count(), target.threads / group);
    const View records =
        parts > 1 ? plan_.scratch(TENON_F32, parts * loops_.kept.count() * record_words()) : View{};

    const std::string name = is_moments() ? "moments" : "normalize_sums";
    Step& step = plan_.add_step(walk.is_joining ? name + "_join" : name, true);
    add_inputs(step.compute_in(TENON_F32), inputs, walk.line);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto moves = [&](const Nest::Axis& axis) { return axis.strides[i] != 0; };
      step.constant(numbered("MOVES#", i),
                    std::ranges::any_of(std::span(reduced.axes).first(reduced.rank), moves));
    }
    add_outputs(step);
    step.parameter("parts", records.binding).size("PARTS", parts).size("PART", part);
    step.size("TILES", tiles).constant("VEC", walk.vec).constant("BATCH", batch);
    step.constant("ACROSS", walk.across).constant("JOINING", walk.is_joining);
    step.nest("ITEMS", items, inputs.size()).fixed_nest("REDUCED", reduced, inputs.size());
    step.constant("IS_FLOAT", 1).constant("LONGEST_SPAN", 0).text(kFoldLibrary);
    step.text(kernels::kMomentItems).shifts().text(kValues).group(group).text(kFoldKernel);
    step.launch(tiles * parts);
    if (parts > 1) join(records, parts);
  }

  void add_outputs(Step& step) const {
    Nest results = loops_.kept;
    for (Nest::Axis& axis : results.axes) {
      std::shift_left(axis.strides.begin(), axis.strides.end(), static_cast<ptrdiff_t>(inputs_));
    }
    const std::span outputs = std::span(views_).subspan(inputs_);
    for (size_t i = 0; i < outputs.size(); ++i) {
      step.parameter(numbered("out#", i), outputs[i].binding);
      step.word(numbered("OUT#", i), outputs[i].dtype());
    }
    step.nest("RESULTS", results, outputs.size());
    step.real("NUMBER", number_).constant("MOMENTS", is_moments());
    if (!is_moments()) return;
    step.constant("CENTRED", plan_.arg(kernels::kCentredArg).as.integer);
    const View momentum = plan_.view(kernels::kMomentumArg);
    if (momentum.binding.kind == Binding::kAddress) {
      step.parameter("momentum", momentum.binding).constant("RATE", momentum.dtype());
      step.macro("MOMENTUM", "GET_AS(load(momentum, 0, RATE, 1), 0, RATE, HOLDER)");
    } else {
      const Binding::Kind kind = momentum.present() ? Binding::kScalar : Binding::kZero;
      step.parameter("momentum", {kind, kernels::kMomentumArg, 0, TENON_F32});
      step.macro("MOMENTUM", "V(value)(momentum, HOLDER)");
    }
  }

  Plan& plan_;
  std::vector<View> views_;  // The inputs, and then the outputs.
  size_t inputs_;
  Folded loops_;
  double number_;
};

bool folds_in_blocks(const Plan& plan, const View& in) {
  return !plan.target().is_cpu && holder_of(in.dtype()) == TENON_F32 &&
         element_count(in.tensor) != 0;
}

// Does it all with row_gradient.tn, if the moments are of rows along which alone the weight lies.
// `folds` has the weight's sums if they are wanted, and then the moments'.
bool plan_row_gradient(Plan& plan, std::span<const kernels::NormFold> folds) {
  enum { kIn, kGradient, kMean, kScale, kWeight, kOut };
  constexpr int64_t kMostValues = 16;  // Of a row, in a thread.
  const Target& target = plan.target();
  const std::array views = {plan.view(4), plan.view(3), plan.view(5),
                            plan.view(6), plan.view(7), plan.view(0)};
  const bool sums = plan.view(1).present() || plan.view(2).present();
  if (folds.size() != (sums ? 2U : 1U)) return false;
  const Folded loops(folds.back().axes, views);
  const Nest::Axis line = innermost(loops.reduced);
  const int64_t vec = pack_size({&views[kIn]});
  const bool is_weight_along =
      element_count(views[kWeight].tensor) == line.size && line.strides[kWeight] == 1;
  if (loops.reduced.rank != 1 || line.strides[kIn] != 1 || line.strides[kGradient] != 1 ||
      line.strides[kOut] != 1 || (views[kWeight].present() ? !is_weight_along : sums) ||
      line.size > kMostValues * target.most_threads ||
      !has_values(views, vec, line, {loops.kept})) {
    return false;
  }

  const int64_t rows = loops.kept.count(), packs = line.size / vec;
  const auto group =
      static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(ceil_div(line.size, kMostValues))));
  const int64_t threads = std::max(group, target.threads);
  // Sums are kept by no more groups than the device runs at once.
  const int64_t resident = std::max<int64_t>(target.busy_threads() / 4 / group, 1);
  const int64_t turns = sums ? std::min(ceil_div(rows, resident), 4 * kLongestFold) : 1;
  const int64_t blocks = ceil_div(ceil_div(rows, turns) * group, threads);
  const int64_t groups = blocks * threads / group;
  const View records = sums ? plan.scratch(TENON_F32, groups * line.size * 2) : View{};

  Step& step = plan.add_step("row_gradient", true).compute_in(TENON_F32);
  add_inputs(step, views, line);
  step.parameter("parts", records.binding).constant("SUMS", sums).real("SHARE", folds[0].number);
  step.constant("VEC", vec).constant("HELD", ceil_div(packs, group)).size("PACKS", packs);
  step.size("GROUPS", groups).size("TURNS", turns).fixed_nest("ROWS", loops.kept, views.size());
  step.shifts().text(kValues).group(group).text(kRowGradientKernel).launch(blocks, threads);
  if (sums) FoldPlanner(plan, folds[0], {}).join(records, groups);
  return true;
}

}  // namespace

void plan_moments(Plan& plan) {
  if (!folds_in_blocks(plan, plan.view(3)))
    return plan_description(plan, kernels::describe_moments);
  plan.require_dtypes();
  FoldPlanner(plan, kernels::fold_of_moments(plan.call()), {}).fold_inputs();
}

void plan_normalize_gradient(Plan& plan) {
  if (!folds_in_blocks(plan, plan.view(4))) {
    return plan_description(plan, kernels::describe_normalize_gradient);
  }
  plan.require_dtypes();
  std::vector<kernels::NormFold> folds;
  const kernels::Passes passes = kernels::gradient_passes(
      plan.call(), [&](kernels::Spans&, const kernels::NormFold& fold) { folds.push_back(fold); });
  if (plan_row_gradient(plan, folds)) return;
  const Binding scratch = plan.scratch(TENON_U8, passes.scratch_bytes()).binding;
  for (const kernels::NormFold& fold : folds) FoldPlanner(plan, fold, scratch).fold_inputs();
  plan_passes(plan, passes, scratch);
}

}  // namespace tenon::ops::portable
