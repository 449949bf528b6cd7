// sort and top_k. The host, with few threads, does better by a kernel of its own.
#include "ops/codegen/expression.hpp"
#include "ops/families/sorting/merges.hpp"

namespace tenon::ops::portable {
namespace {

// `descending` follows the axis.
void plan_merges(Plan& plan, uint32_t axis) {
  using kernels::Stored;
  plan.require_dtypes();
  const Stored in = Stored::of(plan.call(), 2);
  kernels::Passes passes;
  add_sort(passes, Stored::of(plan.call(), 0), Stored::of(plan.call(), 1), in,
           front_axis(plan.arg(axis).as.integer, in.rank()), plan.arg(axis + 1).as.integer != 0);
  plan_passes(plan, passes);
}

}  // namespace

void plan_sort(Plan& plan) { plan_merges(plan, 3); }

void plan_top_k(Plan& plan) { plan_merges(plan, 4); }

}  // namespace tenon::ops::portable
