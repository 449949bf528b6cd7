// The rows of the tables in catalog.hpp.
#pragma once

#include <tenon/kernel.h>
#include <tenon/operators.h>
#include <tenon/helpers/pointwise.hpp>

#include <algorithm>
#include <span>
#include <string_view>

#include "ops/families/description.hpp"

namespace tenon::ops {

namespace schemas {
class Check;
// Refuses a wrong call, and describes its output.
using Rule = void(const Check&);
}  // namespace schemas

namespace portable {
class Plan;
// Plans a call that the schema has accepted. It declines by throwing an Error.
using PlanFunction = void(Plan&);

void plan_description(Plan& plan, kernels::Describe* describe);

template <kernels::Describe* kDescribe>
void plan_described(Plan& plan) {
  plan_description(plan, kDescribe);
}
}  // namespace portable

namespace decompositions {
class Composer;
// Computes the outputs of a call with other operators. It declines by throwing an Error.
using Decompose = void(Composer&);
}  // namespace decompositions

namespace catalog {

struct Schema {
  const char* name;
  schemas::Rule* rule;
  std::span<const tenon_param> params;
  const tenon_arg* defaults;
  tenon_autocast_policy autocast;
  const char* fault;
};

struct Pointwise {
  std::string_view name;
  PointwiseRule rule;
  uint32_t arity;
};

template <class Function>
struct Entry {
  const char* op;
  Function* function;
};

}  // namespace catalog
}  // namespace tenon::ops
