// A stable sort as passes, for any operator that needs one.
#pragma once

#include "ops/families/passes.hpp"

namespace tenon::ops::kernels {

// The narrowest dtype for a place in a line of `size`.
constexpr tenon_dtype place_dtype(int64_t size) {
  return size <= INT32_MAX ? TENON_I32 : TENON_I64;
}

// Fills `out` with as many of the first elements along `axis` as it has room for, and `out_places`
// with where they were. Neither is empty.
void add_sort(Passes& passes, const Stored& out, const Stored& out_places, const Stored& in,
              uint32_t axis, bool descending);

}  // namespace tenon::ops::kernels
