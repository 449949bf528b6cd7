// Grid sampling and its gradients.
#include "ops/families/catalog.hpp"
#include "ops/families/check.hpp"

namespace tenon::ops::schemas {
namespace {

// Checks the grid and the last three arguments. Gives `images` with the sizes of the points.
tenon_tensor sampled_like(const Check& check, uint32_t images, uint32_t grid) {
  const uint32_t mode = check.call().arg_count - 3;
  check.word(mode, catalog::grid_sample_mode_words);
  check.word(mode + 1, catalog::grid_sample_padding_words);
  check.flag(mode + 2);
  tenon_tensor sampled = check.tensor(images);
  const tenon_tensor& points = *check(grid).dtype({sampled.dtype}).get();
  const int64_t axes = int64_t{sampled.rank} - 2;
  if (points.rank != sampled.rank ||
      (check.knows_sizes() &&
       (points.shape[0] != sampled.shape[0] || points.shape[points.rank - 1] != axes))) {
    check.refuse(grid,
                 "a shape [" + std::to_string(sampled.shape[0]) + ", ..., " + std::to_string(axes) +
                     "] of rank " + std::to_string(sampled.rank),
                 list_text(shape_of(points)));
  }
  std::copy_n(points.shape + 1, axes, sampled.shape + 2);
  return sampled;
}

void check_sampled_gradient(const Check& check, const tenon_tensor& sampled) {
  enum { kGradient = 1 };
  check(kGradient).dtype({sampled.dtype});
  check.same_shape(kGradient, "the result's shape", shape_of(sampled));
}

}  // namespace

void check_grid_sample(const Check& check) {
  enum { kIn = 1, kGrid };
  check.image_axes(kIn, match::kFloats);
  const tenon_tensor sampled = sampled_like(check, kIn, kGrid);
  check.output(sampled.dtype, shape_of(sampled));
}

void check_grid_sample_gradient(const Check& check) {
  enum { kGradient = 1, kGrid, kSize };
  const uint32_t axes = check.image_axes(kGradient, match::kFloats, true);
  const tenon_tensor sampled = sampled_like(check, kGradient, kGrid);
  check_sampled_gradient(check, sampled);
  std::ranges::copy(check.list(kSize, axes, 1, INT64_MAX >> 2),
                    check.output(sampled.dtype, shape_of(sampled)).shape + 2);
}

void check_grid_sample_grid_gradient(const Check& check) {
  enum { kIn = 2, kGrid };
  check.image_axes(kIn, match::kFloats);
  check_sampled_gradient(check, sampled_like(check, kIn, kGrid));
  check.output(check.tensor(kGrid).dtype, shape_of(check.tensor(kGrid)));
}

}  // namespace tenon::ops::schemas
