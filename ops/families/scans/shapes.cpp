// Running totals.
#include "ops/families/axes.hpp"

namespace tenon::ops::schemas {

void check_scan(const Check& check) {
  one_axis(check);
  check.output(summed_dtype(check), shape_of(check.tensor(kIn)));
}

}  // namespace tenon::ops::schemas
