// Compiles each family's NAME_items.tn, once for each value_t.
#include "items.hpp"

#include <tenon/helpers/guard.hpp>

#include <string>

#include "strips.hpp"

namespace tenon::host::dialect {
namespace {

#define FUNCTION(type, name, params) inline type name params
#include "math_functions.inc"

#define ITEM(name, params)                                                               \
  inline void name params;                                                               \
  const Listed<ItemLoop> name##_listed(#name HOLDER, ItemLoopOf<name>::loop<value_t>()); \
  inline void name params

namespace in_f32 {
HOLD_IN(float)
STRIPS_OF(float)
#define HOLDER "_f32"
#define V(name) name##_f32
#define IS_FLOAT 1
#include "all_items.inc"
}  // namespace in_f32

namespace in_f64 {
HOLD_IN(double)
STRIPS_OF(double)
#define HOLDER "_f64"
#define V(name) name##_f64
#define IS_FLOAT 1
#include "all_items.inc"
}  // namespace in_f64

namespace in_i64 {
HOLD_IN(int64_t)
STRIPS_OF(int64_t)
#define HOLDER "_i64"
#define V(name) name##_i64
#define IS_FLOAT 0
#include "all_items.inc"
}  // namespace in_i64

}  // namespace

ItemLoop item_loop(std::string_view function, tenon_dtype holder) {
  const std::string typed = std::string(function) + "_" + dtype_name(holder);
  if (const ItemLoop* found = Listed<ItemLoop>::find(typed)) return *found;
  throw Error(TENON_FAILED, "the kernels have no item " + typed);
}

}  // namespace tenon::host::dialect
