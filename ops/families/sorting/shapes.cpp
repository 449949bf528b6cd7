// sort, top_k and search_sorted.
#include "ops/families/axes.hpp"

namespace tenon::ops::schemas {
namespace {

enum { kUnsorted = 2 };

// `descending` follows the axis.
uint32_t sorted_axis(const Check& check, uint32_t axis) {
  check(kUnsorted).dtype(kStandardDtypes);
  check.flag(axis + 1);
  return one_axis(check, kUnsorted, axis);
}

}  // namespace

void check_sort(const Check& check) {
  sorted_axis(check, 3);
  const tenon_tensor& in = check.tensor(kUnsorted);
  check.output_at(1, TENON_I64, shape_of(check.output(in.dtype, shape_of(in))));
}

void check_top_k(const Check& check) {
  enum { kCount = 3 };
  const uint32_t axis = sorted_axis(check, kCount + 1);
  tenon_tensor kept = check.tensor(kUnsorted);
  const int64_t k = check.value(kCount).integer;
  if (k < 0 || (k > kept.shape[axis] && check.knows_sizes())) {
    check.refuse(kCount, "from 0 to the axis's size of " + std::to_string(kept.shape[axis]),
                 std::to_string(k));
  }
  kept.shape[axis] = k;
  check.output_at(1, TENON_I64, shape_of(check.output(kept.dtype, shape_of(kept))));
}

void check_search_sorted(const Check& check) {
  enum { kSorted = 1, kValues, kRight };
  match::Axes batch("batch");
  match::Size n("n"), m("m");
  match::Dtype type;
  check(kSorted).shape({batch, n}).dtype(type, kStandardDtypes);
  check(kValues).dtype(type);
  if (check.tensor(kSorted).rank > 1) check(kValues).shape({batch, m});
  check.flag(kRight);
  check.output(TENON_I64, shape_of(check.tensor(kValues)));
}

}  // namespace tenon::ops::schemas
