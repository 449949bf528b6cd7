// Padding, resampling and grid sampling. Each result is listed as a sum of weighted elements, from
// which a gradient is scattered.
#include <cmath>

#include "families.hpp"

namespace tenon::optest {
namespace {

// `doubt` is how far the rounding of a position may move the weight.
struct Share {
  int64_t place;
  Number weight = 1, doubt = 0;
};
using Blend = std::vector<Share>;

// Row-major, where `inner` is along an axis of `size`.
Blend crossed(const Blend& outer, const Blend& inner, int64_t size) {
  Blend shares;
  for (const Share& a : outer) {
    for (const Share& b : inner) {
      shares.push_back({a.place * size + b.place, a.weight * b.weight,
                        a.doubt * std::abs(b.weight) + (std::abs(a.weight) + a.doubt) * b.doubt});
    }
  }
  return shares;
}

class BlendedSum {
 public:
  explicit BlendedSum(Dtype dtype) : sum_(dtype) {}

  void add(const Share& share, Number value) {
    sum_.add(share.weight, value);
    if (share.doubt != 0) doubt_ += share.doubt * std::abs(value);
  }
  Estimate estimate() const {
    const auto [value, error] = sum_.estimate();
    return {value, std::isfinite(value) ? error + doubt_ + kEitherZero : 0};
  }

 private:
  Sum sum_;
  Number doubt_ = 0;
};

// Each of the results, in row-major order, from the elements.
using Blends = std::vector<Blend>;

// `along` gives the blend of a result on an axis.
Blends separable(const Ints& elements, const Ints& results, const auto& along) {
  Blends all = {{{0}}};
  for (size_t axis = 0; axis < elements.size(); ++axis) {
    Blends longer;
    for (const Blend& outer : all) {
      for (int64_t i = 0; i < results[axis]; ++i) {
        longer.push_back(crossed(outer, along(axis, i), elements[axis]));
      }
    }
    all = std::move(longer);
  }
  return all;
}

Expected blended(const Blends& blends, const Tensor& read, const Ints& shape, bool is_gradient) {
  const Numbers values = read.values();
  std::vector<BlendedSum> sums(count_of(shape), BlendedSum(read.dtype));
  for (int64_t result = 0; result < std::ssize(blends); ++result) {
    for (const Share& share : blends[result]) {
      sums[is_gradient ? share.place : result].add(share,
                                                   values[is_gradient ? result : share.place]);
    }
  }
  Expected out{.dtype = read.dtype, .shape = shape};
  for (const BlendedSum& sum : sums) out.elements.push_back(sum.estimate());
  return out;
}

// For blends of one element, or of none.
Expected picked(const Blends& blends, const Tensor& in, const Ints& shape, Number otherwise = 0) {
  const int64_t width = bytes_of(in.dtype);
  Bytes filler(width);
  encode(convert(convert(otherwise, computed_in(in.dtype)), in.dtype), in.dtype, filler.data());
  const Bytes bits = in.bits();
  Expected out{.dtype = in.dtype, .shape = shape};
  for (const Blend& blend : blends) {
    const uint8_t* element = blend.empty() ? filler.data() : &bits[blend[0].place * width];
    out.bits.insert(out.bits.end(), element, element + width);
  }
  return out;
}

// Where position `at` falls in an axis that `beyond` extends.
Blend extended(std::string_view beyond, int64_t at, int64_t size) {
  if (beyond == "constant") return at >= 0 && at < size ? Blend{{at}} : Blend{};
  if (beyond == "replicate") return {{std::clamp<int64_t>(at, 0, size - 1)}};
  // `symmetric` has each edge twice.
  const int64_t period = beyond == "circular"    ? size
                         : beyond == "symmetric" ? 2 * size
                                                 : std::max<int64_t>(2 * size - 2, 1);
  at = (at % period + period) % period;
  return {{at < size ? at : period - at - (beyond == "symmetric" ? 1 : 0)}};
}

std::string_view word_or(const Arg& arg, std::string_view otherwise) {
  return arg.kind == Arg::kText ? arg.text : otherwise;
}

std::vector<Expected> expect_padding(std::string_view op, const Args& args) {
  const bool is_gradient = op == "pad_gradient";
  const Tensor& read = args[1].tensor;
  Ints before = args[2].integers, after = args[3].integers, shape = read.shape;
  before.insert(before.begin(), shape.size() - before.size(), 0);
  after.insert(after.begin(), shape.size() - after.size(), 0);
  for (size_t i = 0; i < shape.size(); ++i) {
    shape[i] += (before[i] + after[i]) * (is_gradient ? -1 : 1);
  }
  const Ints& elements = is_gradient ? shape : read.shape;
  const Blends blends =
      separable(elements, is_gradient ? read.shape : shape, [&](size_t axis, int64_t i) {
        return extended(word_or(args[4], "constant"), i - before[axis], elements[axis]);
      });
  return {is_gradient ? blended(blends, read, shape, true)
                      : picked(blends, read, shape, args[5].real)};
}

// The tent, or Keys's cubic with the parameter `a`.
struct Filter {
  bool is_cubic;
  Number a = -0.75;

  int radius() const { return is_cubic ? 2 : 1; }
  Number operator()(Number distance) const {
    const Number t = std::abs(distance);
    if (t >= radius()) return 0;
    if (!is_cubic) return 1 - t;
    return t <= 1 ? (a + 2) * t * t * t - (a + 3) * t * t + 1
                  : a * (t * t * t - 5 * t * t + 8 * t - 4);
  }
  // From the right.
  Number slope(Number distance) const {
    const Number t = std::abs(distance), sign = distance < 0 ? -1 : 1;
    if (distance < -radius() || distance >= radius()) return 0;
    if (!is_cubic) return -sign;
    return sign * (t <= 1 ? 3 * (a + 2) * t * t - 2 * (a + 3) * t : a * (3 * t * t - 10 * t + 8));
  }
};

// The elements within `radius` of a position, or of a rounding of it.
Blend around(Number position, Number radius, std::string_view beyond, int64_t size, Number doubt,
             const auto& weigh) {
  Blend blend;
  for (auto at = static_cast<int64_t>(std::ceil(position - radius - doubt));
       at <= position + radius + doubt; ++at) {
    for (const Share& share : extended(beyond, at, size)) {
      blend.push_back({share.place, weigh(position - at), doubt});
    }
  }
  return blend;
}

Number doubt_of(Number position, Dtype dtype) {
  return 4 * epsilon(computed_in(dtype)) * (std::abs(position) + 4);
}

Blend resampled(const Args& args, const Arg& scale, int64_t size, int64_t count, int64_t i) {
  const std::string_view mode = word_or(args[3], "nearest");
  const bool aligned = args[4].integer != 0, antialias = args[5].integer != 0;
  Number step = scale.kind == Arg::kFloat ? 1 / Number{scale.real} : Number(size) / count;
  if (aligned) step = count == 1 ? 0 : Number(size - 1) / (count - 1);
  if (step == 1 && size == count) return {{i}};
  if (mode.starts_with("nearest")) {
    const Number at = convert((i + (mode == "nearest" ? 0 : 0.5L)) * convert(step, kF32), kF32);
    return {{std::min(static_cast<int64_t>(at), size - 1)}};
  }
  const Number position = aligned && !antialias ? i * step : (i + 0.5L) * step - 0.5L;
  const Number doubt = doubt_of(position, args[1].tensor.dtype);
  const Filter filter = {mode == "cubic", antialias ? -0.5 : -0.75};
  if (!antialias) return around(position, filter.radius(), "replicate", size, doubt, filter);
  const Number stretch = std::max<Number>(step, 1);
  Blend blend = around(position, filter.radius() * stretch, "constant", size, doubt,
                       [&](Number distance) { return filter(distance / stretch); });
  Number total = 0;
  for (const Share& share : blend) total += share.weight;
  for (Share& share : blend) {
    if (total != 0) share = {share.place, share.weight / total, 2 * doubt / std::abs(total)};
  }
  return blend;
}

// `images` with other sizes after the channels.
Ints resized(Ints images, const Ints& sizes) {
  std::ranges::copy(sizes, images.begin() + 2);
  return images;
}

std::vector<Expected> expect_resampling(std::string_view op, const Args& args) {
  const bool is_gradient = op == "resample_gradient";
  const Tensor& read = args[1].tensor;
  const Ints shape = resized(read.shape, args[2].integers);
  const Ints& elements = is_gradient ? shape : read.shape;
  const Ints& results = is_gradient ? read.shape : shape;
  const Blends blends = separable(elements, results, [&](size_t axis, int64_t i) {
    if (axis < 2) return Blend{{i}};
    return resampled(args, args[6 + shape.size() - 1 - axis], elements[axis], results[axis], i);
  });
  const bool picks = !is_gradient && word_or(args[3], "nearest").starts_with("nearest");
  return {picks ? picked(blends, read, shape) : blended(blends, read, shape, is_gradient)};
}

class GridSampling {
 public:
  // `attributes` begin with the mode.
  GridSampling(const Tensor& grid, const Ints& images, const Arg* attributes)
      : dtype_(grid.dtype),
        coordinates_(grid.values()),
        images_(images),
        points_(grid.shape.begin() + 1, grid.shape.end() - 1),
        mode_(word_or(attributes[0], "linear")),
        padding_(word_or(attributes[1], "zeros")),
        aligned_(attributes[2].integer != 0) {}

  Ints result_shape() const { return resized(images_, points_); }

  // With `by`, their derivatives by that coordinate.
  Blends blends(int64_t by = -1) const {
    const int64_t axes = std::ssize(points_), count = count_of(points_);
    Blends all;
    for (int64_t channel = 0; channel < images_[0] * images_[1]; ++channel) {
      for (int64_t point = 0; point < count; ++point) {
        const Number* own = &coordinates_[(channel / images_[1] * count + point) * axes];
        Blend& blend = all.emplace_back(Blend{{channel}});
        for (int64_t k = axes - 1; k >= 0; --k) {
          const int64_t size = images_.rbegin()[k];
          blend = crossed(blend, along(own[k], size, k == by), size);
        }
      }
    }
    return all;
  }

 private:
  Blend along(Number coordinate, int64_t size, bool derives) const {
    const bool reflects = padding_ == "reflection";
    Number slope = Number(aligned_ ? size - 1 : size) / 2;
    const Number doubt =
        doubt_of(std::isfinite(coordinate) ? (std::abs(coordinate) + 1) * slope : 0, dtype_);
    Number position = reflects ? 0 : coordinate > 0 ? size + 9 : -9;
    if (std::isfinite(coordinate)) {
      for (; reflects && std::abs(coordinate) > 1; slope = -slope) {
        coordinate = std::copysign(2, coordinate) - coordinate;
      }
      position = (coordinate + 1) * std::abs(slope) - (aligned_ ? 0 : 0.5L);
    } else {
      slope = 0;
    }
    const char* beyond = padding_ == "zeros" ? "constant" : "replicate";
    if (mode_ == "nearest") {
      return derives ? Blend{} : extended(beyond, std::llrint(position), size);
    }
    const Filter filter = {mode_ == "cubic"};
    if (reflects) beyond = aligned_ ? "reflect" : "symmetric";
    if (!derives) return around(position, filter.radius(), beyond, size, doubt, filter);
    if (!filter.is_cubic && padding_ != "zeros" && (position <= 0 || position >= size - 1))
      return {};
    Blend blend = around(position, filter.radius(), beyond, size, doubt,
                         [&](Number distance) { return slope * filter.slope(distance); });
    for (Share& share : blend) share.doubt *= 4 * std::abs(slope);
    return blend;
  }

  Dtype dtype_;
  Numbers coordinates_;
  Ints images_, points_;
  std::string_view mode_, padding_;
  bool aligned_;
};

std::vector<Expected> expect_grid_sample(std::string_view /*op*/, const Args& args) {
  const GridSampling call(args[2].tensor, args[1].tensor.shape, &args[3]);
  return {blended(call.blends(), args[1].tensor, call.result_shape(), false)};
}

std::vector<Expected> expect_images_gradient(std::string_view /*op*/, const Args& args) {
  const Ints images = resized(args[1].tensor.shape, args[3].integers);
  return {blended(GridSampling(args[2].tensor, images, &args[4]).blends(), args[1].tensor, images,
                  true)};
}

std::vector<Expected> expect_grid_gradient(std::string_view /*op*/, const Args& args) {
  const Tensor &in = args[2].tensor, &grid = args[3].tensor;
  const GridSampling call(grid, in.shape, &args[4]);
  const Numbers gradient = args[1].tensor.values(), values = in.values();
  const int64_t axes = grid.shape.back();
  const int64_t points = count_of(Ints(grid.shape.begin() + 1, grid.shape.end() - 1));
  std::vector<BlendedSum> sums(grid.size(), BlendedSum(grid.dtype));
  for (int64_t k = 0; k < axes; ++k) {
    const Blends slopes = call.blends(k);
    for (int64_t result = 0; result < std::ssize(slopes); ++result) {
      const int64_t point = result / points / in.shape[1] * points + result % points;
      for (const Share& share : slopes[result]) {
        sums[point * axes + k].add(share, gradient[result] * values[share.place]);
      }
    }
  }
  Expected out{.dtype = grid.dtype, .shape = grid.shape};
  for (const BlendedSum& sum : sums) out.elements.push_back(sum.estimate());
  return {out};
}

}  // namespace

std::vector<Reference> resampling_references() {
  return {{"pad", expect_padding},
          {"pad_gradient", expect_padding},
          {"resample", expect_resampling},
          {"resample_gradient", expect_resampling},
          {"grid_sample", expect_grid_sample},
          {"grid_sample_gradient", expect_images_gradient},
          {"grid_sample_grid_gradient", expect_grid_gradient}};
}

}  // namespace tenon::optest
