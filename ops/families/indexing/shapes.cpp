// gather and scatter.
#include "ops/families/axes.hpp"
#include "ops/families/catalog.hpp"

namespace tenon::ops::schemas {
namespace {

// The elements that the indices name in argument `table`.
tenon_tensor named_elements(const Check& check, uint32_t table) {
  enum { kIndices = 2, kAlong };
  tenon_tensor named = *check(table).dtype(kStandardDtypes).get();
  const uint32_t axis = one_axis(check, table, kAlong);
  const tenon_tensor& indices = *check(kIndices).dtype(match::kIndices).get();
  if (indices.rank != named.rank) {
    check.refuse(kIndices, "rank " + std::to_string(named.rank),
                 "shape " + list_text(shape_of(indices)));
  }
  named.shape[axis] = indices.shape[axis];
  check(kIndices).broadcasts_to("the elements ", shape_of(named));
  return named;
}

}  // namespace

void check_gather_along(const Check& check) {
  const tenon_tensor named = named_elements(check, 1);
  check.output(named.dtype, shape_of(named));
}

void check_scatter_along(const Check& check) {
  enum { kTable, kValues, kReduce = 4 };
  check.word(kReduce, catalog::scatter_reduce_words);
  // The table is left out when the caller only asks for shapes.
  const uint32_t table = check.given(kTable) ? kTable : kValues;
  const tenon_tensor named = named_elements(check, table);
  check(kValues).dtype({named.dtype});
  check.same_shape(kValues, "shape", shape_of(named));
  if (element_count(named) == 0) return check.no_work();
  // No kernel runs for a table with no elements, so none could report these indices.
  if (element_count(check.tensor(table)) == 0) {
    check.refuse(kTable, "an element or more, as there are values to store",
                 "shape " + list_text(shape_of(check.tensor(table))));
  }
}

}  // namespace tenon::ops::schemas
