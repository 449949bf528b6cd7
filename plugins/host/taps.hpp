// Pooling, resampling and padding treat each axis on its own: a result along it is made from a few
// of its elements. These lists of them follow from the text of the portable kernels.
#pragma once

#include <tenon/kernel.h>
#include <tenon/helpers/layout.hpp>

#include <vector>

#include "ops/families/pooling/windows.hpp"
#include "tap_loops.hpp"

namespace tenon::host {

// Of one axis. By default it has one element, which is its result.
struct Taps {
  int64_t count() const { return std::ssize(begins) - 1; }
  std::span<const Tap> of(int64_t result) const {
    return {taps.data() + begins[result], taps.data() + begins[result + 1]};
  }
  // The most that a result has.
  int64_t widest() const;
  // Those of the gradient.
  Taps transposed() const;

  uint32_t axis = 0;
  int64_t size = 1;  // Of the elements.
  std::vector<int32_t> begins = {0, 1};
  std::vector<Tap> taps = {{0, 1, 0}};  // A `line` is an element.
  std::vector<float> counts = {1};      // What a mean divides each result by.
};

// Each gives the axes that a call changes, in order. `elements` and `results` have the shapes of
// the input and the output, or for a gradient the reverse. They decline axes that are very long.
std::vector<Taps> pooling_taps(const tenon_call& call, const ops::pooling::Attributes& at,
                               const tenon_tensor& elements, const tenon_tensor& results,
                               bool is_average);
std::vector<Taps> resampling_taps(const tenon_call& call, const tenon_tensor& elements,
                                  const tenon_tensor& results);
// A result that is the constant has none.
std::vector<Taps> padding_taps(const tenon_call& call, const tenon_tensor& elements,
                               const tenon_tensor& results);

class TappedPlan {
 public:
  explicit TappedPlan(const std::vector<Taps>& lists) {
    for (const Taps& list : lists) tap_count_ += std::max(std::ssize(list.taps), list.count());
  }
  virtual ~TappedPlan() = default;

  virtual void run(const tenon_call& call) const = 0;
  int64_t tap_count() const { return tap_count_; }

 private:
  int64_t tap_count_ = 0;
};

// The axes of a call by their roles. A *row* of the output runs along the tapped axis that is
// innermost in memory, and has a *pixel* at each step. The tensors are (out, in, places).
struct TappedAxes {
  enum Operand : uint8_t { kOut, kIn, kPlaces };
  struct Axis : Taps {
    std::array<int64_t, 3> strides{};
  };

  // `places` may be null. Declines unless there are one to three lists, and elements to read.
  TappedAxes(std::vector<Taps> lists, const std::array<const tenon_tensor*, 3>& tensors);

  int64_t row_count() const { return planes.count() * z.count() * y.count(); }

  // Steps through the rows.
  class Row {
   public:
    Row(const TappedAxes& axes, int64_t index);
    void advance() {
      if (++y < axes_.y.count()) return;
      y = 0;
      if (++z < axes_.z.count()) return;
      z = 0;
      plane_ = axes_.planes.offsets(++plane_index_);
    }
    // Where it begins in `out` or `places`.
    int64_t offset(Operand operand) const {
      return plane_[operand] + z * axes_.z.strides[operand] + y * axes_.y.strides[operand];
    }
    // Where the row of `in` begins that these taps name.
    int64_t source(const Tap& of_z, const Tap& of_y) const {
      return plane_[kIn] + of_z.line * axes_.z.strides[kIn] + of_y.line * axes_.y.strides[kIn];
    }

    int64_t z, y;

   private:
    const TappedAxes& axes_;
    int64_t plane_index_;
    std::array<int64_t, 3> plane_;
  };

  Axis z, y, x;
  Loops<3>::Axis pixel;  // An axis that lies within `x`, as channels that come last do.
  Loops<3> planes;       // The others.
};

}  // namespace tenon::host
