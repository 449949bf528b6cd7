#include <tenon/ops.h>

#include <exception>
#include <tenon/cpp/check.hpp>
#include <tenon/helpers/guard.hpp>

#include "ops/codegen/register.hpp"
#include "ops/families/catalog.hpp"
#include "ops/families/check.hpp"
#include "ops/families/decomposition_kernel.hpp"
#include "ops/families/rows/row_copies.hpp"

namespace tenon::ops {
namespace {

tenon_status apply_rule(void* self, const tenon_call* call, tenon_inference* inference) {
  const auto& schema = *static_cast<const catalog::Schema*>(self);
  return guard(tenon_fail,
               [&] { schema.rule(schemas::Check(schema.params.data(), *call, *inference)); });
}

void register_schema(const catalog::Schema& schema) {
  const tenon_schema registered = {TENON_SIZED(tenon_schema),
                                   .name = schema.name,
                                   .version = TENON_OPERATORS_VERSION,
                                   .autocast = schema.autocast,
                                   .params = schema.params.data(),
                                   .param_count = static_cast<uint32_t>(schema.params.size()),
                                   .fault = schema.fault,
                                   .self = const_cast<catalog::Schema*>(&schema),
                                   .check = apply_rule,
                                   .defaults = schema.defaults};
  check(tenon_schema_register(&registered, nullptr));
}

// Nothing is ever unregistered, so a second try could only trip over the first. Its cause is kept.
std::exception_ptr register_all() {
  try {
    for (const catalog::Schema& schema : catalog::kSchemas) register_schema(schema);
    for (const auto& [op, plan] : catalog::kPortable) register_portable_kernel(op, plan);
    register_row_copies();
    for (const auto& [op, decompose] : catalog::kDecomposition)
      register_decomposition(op, decompose);
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace
}  // namespace tenon::ops

tenon_status tenon_ops_register(void) {
  return tenon::guard(tenon_fail, [] {
    static const auto& failure = *new std::exception_ptr(tenon::ops::register_all());
    if (failure) std::rethrow_exception(failure);
  });
}
