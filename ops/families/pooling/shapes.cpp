// Pooling and its gradients.
#include "ops/families/check.hpp"
#include "ops/families/pooling/windows.hpp"

namespace tenon::ops::schemas {
namespace {

using pooling::Attributes;

// Makes the sizes of `tensor` those of the result.
void pool_sizes(const Check& check, const Attributes& at, tenon_tensor& tensor) {
  const uint32_t axes = tensor.rank - pooling::kFirstAxis;
  check.list(at.window, axes, 1);
  check.list(at.window + 1, axes, 1);
  check.list(at.window + 2, axes, 0);
  if (at.dilation != 0) check.list(at.dilation, axes, 1);
  check.flag(at.ceil);
  for (uint32_t i = 0; i < axes; ++i) {
    const pooling::Window window(check.call(), at, i);
    int64_t& size = tensor.shape[pooling::kFirstAxis + i];
    if (window.padding > window.width / 2) {
      check.refuse(at.window + 2,
                   "at most half of the window " + list_text(check.integers(at.window)),
                   list_text(check.integers(at.window + 2)));
    }
    if (window.count(size) < 1 && check.knows_sizes()) {
      check.refuse(at.window,
                   "one that fits a padded size of " + std::to_string(size + 2 * window.padding),
                   list_text(check.integers(at.window)));
    }
    size = window.count(size);
  }
}

// Describes a result that is like argument `in`, or has the `size` of that argument if it is not 0.
tenon_tensor& pooled_like(const Check& check, uint32_t in, match::OneOf<tenon_dtype> dtypes,
                          uint32_t size = 0, int64_t least = 1) {
  const uint32_t axes = check.image_axes(in, dtypes);
  tenon_tensor& out = check.output(check.tensor(in).dtype, shape_of(check.tensor(in)));
  if (size != 0)
    std::ranges::copy(check.list(size, axes, least, INT64_MAX >> 2),
                      out.shape + pooling::kFirstAxis);
  return out;
}

void check_indices(const Check& check) {
  enum { kGradient = 1, kIndices };
  check(kIndices).dtype(match::kIndices);
  check.same_shape(kIndices, "the gradient's shape", shape_of(check.tensor(kGradient)));
}

// `size` comes just before the window.
void check_pool_gradient(const Check& check, const Attributes& at) {
  enum { kGradient = 1 };
  tenon_tensor pooled = pooled_like(check, kGradient, match::kFloats, at.window - 1);
  pool_sizes(check, at, pooled);
  if (check.knows_sizes()) check.same_shape(kGradient, "the result's shape", shape_of(pooled));
}

void check_divisor(const Check& check) {
  const uint32_t divisor = check.call().arg_count - 1;
  check.flag(divisor - 1);
  if (check.given(divisor) && check.value(divisor).integer == 0) {
    check.refuse(divisor, "any number but 0", "0");
  }
}

}  // namespace

void check_max_pool(const Check& check) {
  pool_sizes(check, pooling::of_maximum(2), pooled_like(check, 1, match::kNumbers));
}

void check_max_pool_indices(const Check& check) {
  tenon_tensor& out = pooled_like(check, 2, match::kNumbers);
  pool_sizes(check, pooling::of_maximum(3), out);
  check.output_at(1, TENON_I64, shape_of(out));
}

void check_max_pool_gradient(const Check& check) {
  check_pool_gradient(check, pooling::of_maximum(4));
  check_indices(check);
}

void check_average_pool(const Check& check) {
  pool_sizes(check, pooling::of_average(2), pooled_like(check, 1, match::kFloats));
  check_divisor(check);
}

void check_average_pool_gradient(const Check& check) {
  check_pool_gradient(check, pooling::of_average(3));
  check_divisor(check);
}

void check_adaptive_average_pool(const Check& check) {
  pooled_like(check, 1, match::kFloats, 2, 0);
}

void check_adaptive_average_pool_gradient(const Check& check) {
  pooled_like(check, 1, match::kFloats, 2);
}

void check_adaptive_max_pool(const Check& check) {
  check.output_at(1, TENON_I64, shape_of(pooled_like(check, 2, match::kNumbers, 3, 0)));
}

void check_adaptive_max_pool_gradient(const Check& check) {
  pooled_like(check, 1, match::kFloats, 3);
  check_indices(check);
}

}  // namespace tenon::ops::schemas
