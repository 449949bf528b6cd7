// The mean and the scale of one row of layer_norm or rms_norm.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "convert.hpp"
#include "vector_loops.hpp"

namespace tenon::host {

template <class T>
class Moments {
 public:
  // `row.pass(body)` calls `body(tile, first, count)` for each tile. Unless `centred`, the mean is
  // 0.
  template <class Row>
  Moments(Row& row, int64_t length, bool centred, double epsilon)
      : length_(static_cast<double>(length)), centred_(centred) {
    measure(row);
    // Beside this, squares that underflow do not count.
    constexpr double kSmall = kLeast * 0x1p60;
    if (!std::isfinite(variance_) || variance_ + epsilon < kSmall) {
      choose_unit(row, epsilon);
      measure(row);
    }
    // Epsilon must not vanish in a small unit, as it is all that a row of equal values has.
    if (epsilon > 0) epsilon = std::max(epsilon * unit_ * unit_, kLeast);
    scale_ = 1 / std::sqrt(std::max(variance_, 0.0) + epsilon);
  }

  void normalize(T* out, const T* x, int64_t count) const {
    const auto offset = static_cast<T>(rest_ == 0 ? 0 : -rest_ * scale_);
    loops_.rescale(out, in_units(out, x, count), center_, static_cast<T>(scale_), offset, count);
  }

 private:
  static constexpr double kLeast = std::numeric_limits<T>::min();

  // `x` itself, or else `room`, which then holds it in units.
  const T* in_units(T* room, const T* x, int64_t count) const {
    if (unit_ == 1) return x;
    loops_.rescale(room, x, 0, unit_, 0, count);
    return room;
  }

  // The power of two that brings the greatest magnitude near 1.
  template <class Row>
  void choose_unit(Row& row, double epsilon) {
    double greatest = std::sqrt(epsilon);
    row.pass([&](const T* x, int64_t, int64_t count) {
      greatest = std::max<double>({greatest, loops_.max(x, count), -loops_.min(x, count)});
    });
    unit_ = std::ldexp(T{1}, -std::ilogb(std::clamp(greatest, kLeast, 1 / kLeast)));
  }

  template <class Row>
  void measure(Row& row) {
    if (centred_) {
      double sum = 0;
      row.pass([&](const T* x, int64_t, int64_t count) {
        T room[kTile];
        sum += loops_.sum(in_units(room, x, count), count);
      });
      center_ = static_cast<T>(sum / length_);
    }
    measure_distances(row);
    // Far from the mean, the variance is what is left when two great numbers cancel.
    if (rest_ * rest_ > variance_ && center_ != static_cast<T>(center_ + rest_)) {
      center_ = static_cast<T>(center_ + rest_);
      measure_distances(row);
    }
  }

  template <class Row>
  void measure_distances(Row& row) {
    double sum = 0;
    double squares = 0;
    row.pass([&](const T* x, int64_t, int64_t count) {
      T room[kTile];
      x = in_units(room, x, count);
      if (centred_) {
        loops_.rescale(room, x, center_, 1, 0, count);
        x = room;
        sum += loops_.sum(x, count);
      }
      squares += loops_.sum_squares(x, count);
    });
    rest_ = sum / length_;
    variance_ = squares / length_ - rest_ * rest_;
  }

  const RowLoops<T>& loops_ = vector_loops().rows<T>();
  double length_;
  bool centred_;
  T unit_ = 1;  // What values are multiplied by first, so that their squares stay in range.
  // The mean is `center_` + `rest_`. One T could not hold it closely enough for a row whose spread
  // is small beside its mean.
  T center_ = 0;
  double rest_ = 0;
  double variance_ = 0;
  double scale_ = 1;
};

}  // namespace tenon::host
