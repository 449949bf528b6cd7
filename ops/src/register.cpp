#include <tenon/ops.h>

#include <exception>
#include <tenon/helpers/guard.hpp>

#include "ops/src/portable/register.hpp"
#include "ops/src/row_copies.hpp"
#include "ops/src/schemas/schema.hpp"

namespace tenon::ops {
namespace {

// Nothing is ever unregistered, so a second try could only trip over the first. Its cause is kept.
std::exception_ptr register_all() {
  try {
    schemas::register_creation();
    schemas::register_pointwise();
    schemas::register_reductions();
    schemas::register_products();
    schemas::register_rows();
    register_portable_kernels();
    register_row_copies();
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
