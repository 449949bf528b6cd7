// Pooling, resampling and padding, on lists of taps. What these decline, such as sums in f64 and
// very long axes, runs as it is described.
#include <memory>

#include "kernels.hpp"
#include "maxima_gradient.hpp"
#include "ops/families/padding/amounts.hpp"
#include "ops/families/resampling/axes.hpp"
#include "tapped_folds.hpp"
#include "tapped_moves.hpp"

namespace tenon::host {
namespace {

using ops::pooling::Attributes;
using ops::pooling::of_average;
using ops::pooling::of_maximum;
using Tapped = std::unique_ptr<TappedPlan>;

// A thread keeps thousands of plans, so long lists are made again for each call.
class ImagePlan {
 public:
  using Make = Tapped (*)(const tenon_call& call);

  ImagePlan(const tenon_call& call, Make make) : make_(make), kept_(make(call)) {
    constexpr int64_t kMostKept = 512, kElementsForATap = 8;
    if (kept_->tap_count() <= kMostKept) return;
    if (element_count(tensor(call, 0)) + element_count(tensor(call, 1)) <
        kElementsForATap * kept_->tap_count()) {
      throw Error(TENON_DECLINED, "it has too few rows to repay its lists");
    }
    kept_.reset();
  }

  void run(const tenon_call& call) const { kept_ ? kept_->run(call) : make_(call)->run(call); }

 private:
  Make make_;
  Tapped kept_;
};

Tapped gradient_by(const tenon_call& call, std::vector<Taps> lists) {
  for (Taps& list : lists) list = list.transposed();
  return std::make_unique<TappedFold>(call, TappedFold::kSum, std::move(lists));
}

template <TappedFold::Kind kKind, Attributes kAt>
Tapped pool(const tenon_call& call) {
  const tenon_tensor& in = tensor(call, kKind == TappedFold::kPlacedMaximum ? 2 : 1);
  return std::make_unique<TappedFold>(
      call, kKind, pooling_taps(call, kAt, in, tensor(call, 0), kKind == TappedFold::kMean));
}

template <Attributes kAt>
Tapped means_gradient(const tenon_call& call) {
  return gradient_by(call, pooling_taps(call, kAt, tensor(call, 0), tensor(call, 1), true));
}

template <Attributes kAt>
Tapped maxima_gradient(const tenon_call& call) {
  return plan_maxima_gradient(call,
                              pooling_taps(call, kAt, tensor(call, 0), tensor(call, 1), false));
}

Tapped resample(const tenon_call& call) {
  std::vector<Taps> lists = resampling_taps(call, tensor(call, 1), tensor(call, 0));
  if (ops::resampling::is_nearest(call))
    return std::make_unique<TappedMove>(call, std::move(lists), 0);
  return std::make_unique<TappedFold>(call, TappedFold::kSum, std::move(lists));
}

Tapped resample_gradient(const tenon_call& call) {
  return gradient_by(call, resampling_taps(call, tensor(call, 0), tensor(call, 1)));
}

Tapped pad(const tenon_call& call) {
  return std::make_unique<TappedMove>(call, padding_taps(call, tensor(call, 1), tensor(call, 0)),
                                      call.args[ops::padding::kValue].as.real);
}

Tapped pad_gradient(const tenon_call& call) {
  return gradient_by(call, padding_taps(call, tensor(call, 0), tensor(call, 1)));
}

}  // namespace

void add_images(KernelList& list) {
  constexpr Attributes kAdaptive;
  list.add<ImagePlan, pool<TappedFold::kMaximum, of_maximum(2)>>("max_pool");
  list.add<ImagePlan, pool<TappedFold::kPlacedMaximum, of_maximum(3)>>("max_pool_indices");
  list.add<ImagePlan, pool<TappedFold::kPlacedMaximum, kAdaptive>>("adaptive_max_pool");
  list.add<ImagePlan, maxima_gradient<of_maximum(4)>>("max_pool_gradient");
  list.add<ImagePlan, maxima_gradient<kAdaptive>>("adaptive_max_pool_gradient");
  list.add<ImagePlan, pool<TappedFold::kMean, of_average(2)>>("average_pool");
  list.add<ImagePlan, pool<TappedFold::kMean, kAdaptive>>("adaptive_average_pool");
  list.add<ImagePlan, means_gradient<of_average(3)>>("average_pool_gradient");
  list.add<ImagePlan, means_gradient<kAdaptive>>("adaptive_average_pool_gradient");
  list.add<ImagePlan, resample>("resample");
  list.add<ImagePlan, resample_gradient>("resample_gradient");
  list.add<ImagePlan, pad>("pad");
  list.add<ImagePlan, pad_gradient>("pad_gradient");
}

}  // namespace tenon::host
