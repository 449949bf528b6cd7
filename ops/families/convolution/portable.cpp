// Chooses a convolution's portable kernel.
#include "ops/families/catalog.hpp"
#include "ops/families/convolution/planners.hpp"

namespace tenon::ops::portable {
namespace {

bool plan_tuned_convolution(Plan& plan, Convolving way) {
  plan.require_dtypes();
  return plan_convolution_on_units(plan, way) || plan_depthwise_strips(plan, way);
}

}  // namespace

void plan_convolution(Plan& plan) {
  if (plan_tuned_convolution(plan, Convolving::kForward)) return;
  plan_description(plan, kernels::describe_convolution);
}

void plan_transposed_convolution(Plan& plan) {
  if (plan_tuned_convolution(plan, Convolving::kTransposed)) return;
  plan_description(plan, kernels::describe_transposed_convolution);
}

void plan_convolution_weight_gradient(Plan& plan) {
  if (plan_tuned_convolution(plan, Convolving::kOfWeights)) return;
  plan_description(plan, kernels::describe_convolution_weight_gradient);
}

}  // namespace tenon::ops::portable
