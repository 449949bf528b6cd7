#include "ops/codegen/expression.hpp"
#include "ops/families/grids/gathering.hpp"

namespace tenon::ops::portable {

void plan_grid_sample_gradient(Plan& plan) {
  plan.require_dtypes();
  plan_passes(plan, kernels::grids::gather_gradient(plan.call()));
}

}  // namespace tenon::ops::portable
