// What the shape rules share whose parameters are `out, in, axis or axes, ..., dtype?`.
#pragma once

#include <bitset>

#include "ops/families/check.hpp"

namespace tenon::ops::schemas {

enum { kIn = 1, kAxis };

using AxisSet = std::bitset<TENON_MAX_RANK>;

// Counted from the front. Another operator says where its tensor and its axis are.
uint32_t one_axis(const Check& check, uint32_t tensor = kIn, uint32_t axis = kAxis);
AxisSet listed_axes(const Check& check, uint32_t tensor = kIn, uint32_t axes = kAxis);

// The floats that are computed in the same type as `dtype`: f64, or the others.
std::span<const tenon_dtype> floats_like(tenon_dtype dtype);

// The result's dtype, to which `in` is first cast: any number, or only a float.
tenon_dtype summed_dtype(const Check& check);
tenon_dtype float_dtype(const Check& check);

}  // namespace tenon::ops::schemas
