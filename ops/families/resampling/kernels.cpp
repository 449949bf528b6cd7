// Resampling and its gradient.
#include <array>
#include <utility>

#include "ops/families/catalog.hpp"
#include "ops/families/resampling/axes.hpp"

namespace tenon::ops::kernels {
namespace resampling {
namespace {

constexpr std::string_view kText =
#include "resampling_items.tn.inc"
    ;

using namespace ops::resampling;

constexpr uint32_t kChannels = 1;
constexpr int64_t kRangeColumns = 4;

// As in resampling_items.tn. These defaults are those of a trivial one.
struct Axis {
  Integer place = Integer::fixed(0);
  int64_t size = 1, count = 1, pitch = 0, reach = 0, width = 0, rows = 0, weights = 0;
  double step = 1;

  void add_to(Pass& pass, const Integer& at) const {
    pass.record("Axis", {at, size, count, pitch, Integer::fixed(reach), Integer::fixed(width), rows,
                         weights});
  }
};

class Resampling {
 public:
  Resampling(const tenon_call& call, bool is_gradient)
      : call_(call),
        out_(Stored::of(call, kOut)),
        read_(Stored::of(call, kRead)),
        is_gradient_(is_gradient) {
    for (uint32_t from_end = 0; from_end < axes_.size(); ++from_end) {
      Axis& axis = axes_[axes_.size() - 1 - from_end];
      if (from_end + kFirstAxis < out_.rank()) axis = axis_at(out_.rank() - 1 - from_end);
      axis.rows = std::exchange(rows_, rows_ + std::max(axis.size, axis.count));
      axis.weights = std::exchange(weights_, weights_ + axis.count * axis.width);
    }
  }

  Passes describe() const {
    Passes passes;
    if (is_nearest(call_) && !is_gradient_) {
      Pass& pass = passes.add(kText, "resample_nearest", TENON_F32, out_.shape());
      pass.tensor(out_).tensor(read_, 2).lanes(kChannels, out_, read_);
      add_geometry(pass, false);
      return passes;
    }
    const Stored ranges = passes.scratch(TENON_I64, std::array{rows_ * kRangeColumns});
    const Stored weights = passes.scratch(holder_of(out_.dtype()), std::array{weights_});
    int64_t longest = 1, terms = 1;
    for (const Axis& axis : axes_) {
      longest = std::max({longest, axis.count, is_gradient_ ? axis.size : 0});
      terms *= (axis.width + 1) * (is_gradient_ ? axis.count / axis.size + 1 : 1);
    }
    Pass& tables = passes.add(kText, "resample_tables", out_.dtype(), std::array{longest}, 32);
    add_geometry(tables.tensor(ranges, 0).tensor(weights, 0), true);
    tables.integer(is_gradient_ ? 1 : 0);

    Pass& sums = passes.add(kText, is_gradient_ ? "resample_gradient_sums" : "resample_sums",
                            out_.dtype(), out_.shape());
    sums.tensor(out_).tensor(read_, 2).lanes(kChannels, out_, read_);
    sums.tensor(ranges, 0).tensor(weights, 0).cost *= terms;
    for (const Axis& axis : axes_) axis.add_to(sums, axis.place);
    return passes;
  }

 private:
  int64_t flag(uint32_t arg) const { return call_.args[arg].as.integer; }

  Axis axis_at(uint32_t index) const {
    const auto [size, count, reach, step] = Stretch(call_, (is_gradient_ ? out_ : read_).layout,
                                                    (is_gradient_ ? read_ : out_).layout, index);
    return {Integer::place(index),
            size,
            count,
            read_.stride(index),
            reach,
            std::min(2 * reach, size),
            0,
            0,
            step};
  }

  void add_geometry(Pass& pass, bool by_rows) const {
    for (const Axis& axis : axes_) {
      axis.add_to(pass, by_rows ? Integer::place(0) : axis.place);
      pass.real(axis.step);
    }
    pass.record("Method", {Integer::choice(call_.args[kMode], catalog::resample_mode_words),
                           flag(kAlignCorners), flag(kAntialias)});
  }

  const tenon_call& call_;
  Stored out_, read_;
  bool is_gradient_;
  std::array<Axis, 3> axes_;
  int64_t rows_ = 0, weights_ = 0;  // In the two tables.
};

}  // namespace
}  // namespace resampling

Description describe_resample(const tenon_call& call) {
  return resampling::Resampling(call, false).describe();
}

Description describe_resample_gradient(const tenon_call& call) {
  return resampling::Resampling(call, true).describe();
}

}  // namespace tenon::ops::kernels
