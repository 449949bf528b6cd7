// The gradients of softmax and log_softmax.
#include "ops/families/catalog.hpp"
#include "ops/families/spans.hpp"

namespace tenon::ops::kernels {
namespace {

constexpr std::string_view kSoftmaxItems =
#include "softmax_items.tn.inc"
    ;

Passes softmax_gradient(const tenon_call& call, bool logarithm) {
  const Stored out = Stored::of(call, 0);
  const Stored gradient = Stored::of(call, 1);
  const Stored result = Stored::of(call, 2);
  const uint32_t axes = 1U << front_axis(call.args[3].as.integer, out.rank());
  Spans spans(call, kSoftmaxItems, out.dtype());
  const Parts sums = spans.sum_pairs("softmax_sums", {axes, {result, gradient}});
  const Stored total = spans.scratch(sums.stored.shape(), 1);
  spans.finish("softmax_total", sums).tensor(total).integer(Integer::fixed(logarithm));
  spans.map("softmax_gradient", {axes, {out, result, gradient, total}})
      .integer(Integer::fixed(logarithm));
  return std::move(spans).passes();
}

}  // namespace

Description describe_softmax_gradient(const tenon_call& call) {
  return softmax_gradient(call, false);
}

Description describe_log_softmax_gradient(const tenon_call& call) {
  return softmax_gradient(call, true);
}

}  // namespace tenon::ops::kernels
