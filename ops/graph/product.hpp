// Matrix products, however they are written.
//
// The one rule: in a sum over the product of two factors, each axis has a role that follows from
// which factors have it, and from whether it is summed.
//
//                both    only a   only b
//      kept      batch   M        N
//      summed    K       -        -
//
// It is a matmul if each axis has a role, there is a K, and there is an M or an N.
#pragma once

#include <optional>

#include "ops/graph/scheduler.hpp"

namespace tenon::ops::fusion {

struct Product {
  enum Role : uint8_t { kBatch, kM, kN, kK, kRoles };
  enum Matrix : uint8_t { kA, kB, kOut };

  struct Axis {
    int64_t size;           // Never 1.
    std::array<int, 3> at;  // By Matrix: which of its axes this is, or kDropped.
  };

  using Axes = std::vector<Axis>;

  int64_t size(Role role) const;

  std::array<TermId, 2> factors;
  std::array<Axes, kRoles> axes;
  tenon_dtype dtype;  // Of the operands as `matmul` gets them.
};

// The product that a sum of `id` is, if any. `map` takes the axes that are kept to the result's.
std::optional<Product> find_product(Terms& terms, TermId id, const Shape& shape,
                                    const AxisMap& map);

// The product of a node that says so.
Product stated_product(Terms& terms, TermId a, const Shape& a_shape, TermId b,
                       const Shape& b_shape);

// Whether it is a matrix times a vector, whose matrix would first have to be stored whole. That
// matrix is as large as the product, so a reduction does better.
bool is_better_reduced(const Terms& terms, const Product& product);

struct ProductResult {
  tenon_dtype dtype;
  Shape shape;
  std::optional<Access> home;  // Where it is wanted in the end.
  TermId bias = kNoTerm;       // Of the product's dtype, which is then the result's too.
};

// Adds the call of `matmul`, after stages for the operands that it cannot read where they are.
// Returns what loads the result.
TermId multiply(Scheduler& scheduler, const Product& product, const ProductResult& result);

// How a matrix with these sizes and strides lies in memory.
const char* layout_name(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride);

}  // namespace tenon::ops::fusion
