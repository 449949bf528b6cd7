// nonzero and multinomial.
#include "ops/families/catalog.hpp"

namespace tenon::ops::kernels {
namespace {

constexpr std::string_view kSelection =
#include "selection_items.tn.inc"
    ;

// The levels of sums over each row of a tensor.
class SumTree {
 public:
  static constexpr int64_t kFan = 32;
  static int64_t parts_of(int64_t size) { return (size + kFan - 1) / kFan; }

  // Adds the passes that fill them.
  SumTree(Passes& passes, const Stored& rows) : rows_(rows), axis_(rows.rank() - 1) {
    const tenon_dtype holder = holder_of(rows.dtype());
    int64_t entries = 0;
    for (int64_t size = rows.size(axis_); size > kFan; size = parts_of(size)) {
      entries += parts_of(size);
    }
    sums_ = passes.scratch(holder, rows.shape_with(axis_, entries));
    Stored below = rows, level = sums_;
    for (int64_t size = rows.size(axis_); size > kFan; size = parts_of(size), ++top_) {
      Pass& pass = passes.add(kSelection, "sum_entries", holder,
                              rows.shape_with(axis_, parts_of(size)), kFan);
      pass.tensor(level).line(below, axis_).integer(size);
      pass.integer(Integer::fixed(kFan)).integer(Integer::place(axis_));
      below = level;
      level.offset += parts_of(size) * element_bytes(holder);
    }
  }

  // Adds a row, its sums and the Tree.
  Pass& add_to(Pass& pass) const {
    pass.line(rows_, axis_).tensor(top_ > 0 ? sums_ : Stored{}, axis_);
    return pass.record("Tree", {rows_.size(axis_), Integer::fixed(kFan), top_});
  }

 private:
  Stored rows_, sums_;
  uint32_t axis_;
  int64_t top_ = 0;
};

}  // namespace

Description describe_nonzero(const tenon_call& call) {
  const Stored out = Stored::of(call, 0);
  const Stored mask = Stored::of(call, 1);
  const uint32_t axis = out.rank() - 1;
  Passes passes;
  const SumTree tree(passes, mask);
  const int64_t parts = SumTree::parts_of(std::max(mask.size(axis), out.size(axis)));
  Pass& pass =
      passes.add(kSelection, "list_places", TENON_I64, out.shape_with(axis, parts), SumTree::kFan);
  tree.add_to(pass.line(out, axis).integer(out.size(axis))).integer(Integer::place(axis));
  return passes;
}

Description describe_multinomial(const tenon_call& call) {
  const Stored out = Stored::of(call, 0);
  const Stored weights = Stored::of(call, 1);
  Passes passes;
  const SumTree tree(passes, weights);
  Pass& pass = passes.add(kSelection, "draw_place", weights.dtype(), out.shape(), SumTree::kFan);
  tree.add_to(pass.tensor(out).tensor(Stored::of(call, 2))).fault();
  return passes;
}

}  // namespace tenon::ops::kernels
