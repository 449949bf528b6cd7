// Resampling and its gradient.
#include "ops/families/catalog.hpp"
#include "ops/families/check.hpp"

namespace tenon::ops::schemas {
namespace {

void check_resampling(const Check& check, bool is_gradient) {
  enum { kRead = 1, kSize, kMode, kAlignCorners, kAntialias, kScaleX };
  const bool is_nearest = check.word(kMode, catalog::resample_mode_words).starts_with("nearest");
  const uint32_t axes = is_nearest && !is_gradient ? check.image_axes(kRead, kStandardDtypes)
                                                   : check.image_axes(kRead, match::kFloats);
  for (const uint32_t flag : {kAlignCorners, kAntialias}) {
    if (check.flag(flag) && is_nearest) check.refuse(flag, "0 with a nearest mode", "1");
  }
  for (uint32_t axis = 0; axis < 3; ++axis) {
    const uint32_t scale = kScaleX + axis;
    if (!check.given(scale)) continue;
    if (axis >= axes) check.refuse(scale, "none, as there is no such axis", "one");
    if (check.at_least(scale, 1.0 / kMaxExtent) > kMaxExtent) {
      check.refuse(scale, "at most " + std::to_string(kMaxExtent), "more");
    }
  }
  tenon_tensor& out = check.output(check.tensor(kRead).dtype, shape_of(check.tensor(kRead)));
  std::ranges::copy(check.list(kSize, axes, 1, int64_t{1} << 40), out.shape + out.rank - axes);
}

}  // namespace

void check_resample(const Check& check) { check_resampling(check, false); }
void check_resample_gradient(const Check& check) { check_resampling(check, true); }

}  // namespace tenon::ops::schemas
