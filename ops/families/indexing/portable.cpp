// scatter. It sorts the indices, and so needs no atomics and gives the same bits each time.
#include "ops/codegen/expression.hpp"
#include "ops/families/indexing/reduction.hpp"
#include "ops/families/sorting/merges.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kScatterAlong =
#include "scatter.tn.inc"
    ;

class ScatterPasses {
  using Integer = kernels::Integer;
  using Pass = kernels::Pass;
  using Reduction = indexing::Reduction;
  using Stored = kernels::Stored;

 public:
  explicit ScatterPasses(const tenon_call& call)
      : table_(Stored::of(call, 0)),
        values_(Stored::of(call, 1)),
        keys_(Stored::of(call, 2)),
        axis_(front_axis(call.args[3].as.integer, table_.rank())),
        count_(values_.size(axis_)),
        reduction_(indexing::reduction_of(call)) {
    const bool folds = reduction_ != Reduction::kLast;
    if (folds || values_.stride(axis_) != 0) sort_keys();
    const Stored levels = folds ? fold_spans() : Stored{};
    Pass& pass = folds ? passes_.add(kScatterAlong, "fold_run", table_.dtype(), values_.shape())
                       : passes_.add(kScatterAlong, "store_last", TENON_I64, values_.shape());
    pass.tensor(values_).integer(values_.stride(axis_));
    pass.line(table_, axis_).integer(table_.size(axis_));
    if (folds) pass.line(levels, axis_);
    add_runs(pass).fault();
  }

  const kernels::Passes& passes() const { return passes_; }

 private:
  static constexpr int64_t kFan = 32;

  void sort_keys() {
    Stored indices = keys_;
    // Lines that repeat each other are sorted once.
    for (uint32_t axis = 0; axis < indices.rank(); ++axis) {
      if (axis != axis_ && indices.stride(axis) == 0) indices.layout.shape[axis] = 1;
    }
    keys_ = passes_.scratch(indices.dtype(), indices.shape());
    places_ = passes_.scratch(kernels::place_dtype(count_), indices.shape());
    add_sort(passes_, keys_, places_, indices, axis_, false);
  }

  Stored fold_spans() {
    const tenon_dtype holder = kernels::holder_of(table_.dtype());
    // The sizes of the levels add up to no more than this.
    const Stored levels =
        passes_.scratch(holder, values_.shape_with(axis_, count_ / (kFan - 1) + 1));
    Stored below = values_, level = levels;
    for (int64_t span = kFan; span <= count_; span *= kFan) {
      Pass& pass =
          passes_.add(kScatterAlong, "fold_span", holder, values_.shape_with(axis_, count_ / span));
      add_runs(pass.tensor(level).line(below, axis_)).integer(span);
      below = level;
      level.offset += count_ / span * levels.stride(axis_) * element_bytes(holder);
    }
    return levels;
  }

  Pass& add_runs(Pass& pass) const {
    pass.line(keys_, axis_).line(places_, axis_);
    return pass.record("Runs", {Integer::place(axis_), count_, Integer::fixed(kFan),
                                Integer::fixed(static_cast<int64_t>(reduction_))});
  }

  kernels::Passes passes_;
  Stored table_, values_, keys_, places_;
  uint32_t axis_;
  int64_t count_;
  Reduction reduction_;
};

}  // namespace

void plan_scatter_along(Plan& plan) {
  plan.require_dtypes();
  plan_passes(plan, ScatterPasses(plan.call()).passes());
}

}  // namespace tenon::ops::portable
