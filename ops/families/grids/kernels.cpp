// Grid sampling and its gradients.
#include <array>

#include "ops/families/catalog.hpp"
#include "ops/families/grids/gathering.hpp"
#include "ops/families/sorting/merges.hpp"

namespace tenon::ops::kernels {
namespace grids {
namespace {

constexpr std::string_view kText =
#include "grid_items.tn.inc"
    ;

constexpr uint32_t kChannels = 1;

// The attributes are the last three arguments.
const tenon_arg* attributes(const tenon_call& call) { return call.args + call.arg_count - 3; }

// Along one axis.
int64_t taps_of(const tenon_call& call) {
  return int64_t{1} << Integer::choice(attributes(call)[0], catalog::grid_sample_mode_words).value;
}

// The view [n, 1, ...] of the first of each point's entries in a tensor [n, ..., k].
Stored by_points(Stored points) {
  tenon_tensor& view = points.layout;
  std::shift_right(view.shape + 1, view.shape + view.rank, 1);
  std::shift_right(view.strides + 1, view.strides + view.rank, 1);
  view.shape[kChannels] = 1;
  return points;
}

// Adds the grid and the three Axis records.
void add_points(Pass& pass, const tenon_call& call, const Stored& grid, const Stored& images) {
  const Integer zero = Integer::fixed(0);
  const Integer padding = Integer::choice(attributes(call)[1], catalog::grid_sample_padding_words);
  pass.tensor(by_points(grid));
  for (uint32_t axis = images.rank(); axis < 5; ++axis) {
    pass.record("Axis", {zero, zero, zero, Integer::fixed(1), zero, zero});
  }
  const uint32_t last = images.rank() - 1;
  for (uint32_t axis = 2; axis <= last; ++axis) {
    pass.record("Axis",
                {Integer::fixed(taps_of(call)), padding, attributes(call)[2].as.integer,
                 images.size(axis), images.stride(axis), (last - axis) * grid.stride(last)});
    pass.cost *= taps_of(call) + 1;
  }
}

// The offset of the item's element in its channel.
Integer within_channel(const Stored& images) {
  Integer offset;
  for (uint32_t axis = 0; axis < images.rank(); ++axis) {
    offset.steps.push_back(axis > kChannels ? images.stride(axis) : 0);
  }
  return offset;
}

// Of each image's points, in order. Each tensor is [n, count].
struct Taps {
  Stored cells, weights, offsets;
  int64_t count;
};

// `dense` is like the images, and `places` holds any place in a channel of it.
Taps list_taps(Passes& passes, const tenon_call& call, const Stored& dense, tenon_dtype places) {
  const Stored grid = Stored::of(call, 2);
  tenon_tensor shape = grid.layout;
  int64_t& each = shape.shape[shape.rank - 1] = 1;
  for (uint32_t axis = 2; axis < shape.rank; ++axis) each *= taps_of(call);
  const auto list = [&](tenon_dtype dtype) { return passes.scratch(dtype, shape_of(shape)); };
  Taps taps = {list(places), list(holder_of(grid.dtype())), list(TENON_I64),
               element_count(shape) / grid.size(0)};
  if (taps.count != 0) {
    const Integer offset = within_channel(Stored::of(call, 1));
    Pass& pass = passes.add(kText, "grid_taps", grid.dtype(), by_points(grid).shape());
    pass.tensor(by_points(taps.cells)).tensor(by_points(taps.weights));
    add_points(pass.tensor(by_points(taps.offsets)).integer(offset), call, grid, dense);
  }
  for (Stored* listed : {&taps.cells, &taps.weights, &taps.offsets}) {
    listed->layout.rank = 2;
    listed->layout.shape[1] = taps.count;
    set_dense_strides(listed->layout);
  }
  return taps;
}

}  // namespace

Passes gather_gradient(const tenon_call& call) {
  const Stored out = Stored::of(call, 0), gradient = Stored::of(call, 1);
  Stored dense = out;
  set_dense_strides(dense.layout);
  Passes passes;
  const Taps taps = list_taps(passes, call, dense, place_dtype(dense.layout.strides[kChannels]));
  const Stored cells = passes.scratch(taps.cells.dtype(), taps.cells.shape());
  const Stored order = passes.scratch(place_dtype(taps.count), taps.cells.shape());
  if (taps.count != 0) add_sort(passes, cells, order, taps.cells, 1, false);
  Pass& pass = passes.add(kText, "grid_gather", out.dtype(), out.shape());
  pass.tensor(out).tensor(gradient, 2).lanes(kChannels, out, gradient);
  pass.integer(within_channel(dense)).tensor(cells, 1).tensor(order, 1);
  pass.tensor(taps.weights, 1).tensor(taps.offsets, 1).integer(taps.count);
  return passes;
}

}  // namespace grids

Description describe_grid_sample(const tenon_call& call) {
  const Stored out = Stored::of(call, 0), in = Stored::of(call, 1);
  Passes passes;
  Pass& pass = passes.add(grids::kText, "grid_values", out.dtype(), out.shape());
  pass.tensor(out).tensor(in, 2).lanes(grids::kChannels, out, in);
  grids::add_points(pass, call, Stored::of(call, 2), in);
  return passes;
}

Description describe_grid_sample_grid_gradient(const tenon_call& call) {
  using namespace grids;
  const Stored out = Stored::of(call, 0), gradient = Stored::of(call, 1), in = Stored::of(call, 2);
  Passes passes;
  Pass& pass =
      passes.add(kText, "grid_slopes", out.dtype(), by_points(out).shape(), in.size(kChannels) + 1);
  pass.tensor(by_points(out)).integer(out.stride(out.rank() - 1));
  pass.tensor(gradient).integer(gradient.stride(kChannels));
  pass.tensor(in, 1).integer(in.stride(kChannels)).integer(in.size(kChannels));
  add_points(pass, call, Stored::of(call, 3), in);
  return passes;
}

// For the host, whose few threads can each have whole channels.
Description describe_grid_sample_gradient(const tenon_call& call) {
  using namespace grids;
  const Stored out = Stored::of(call, 0), gradient = Stored::of(call, 1);
  Passes passes;
  const Stored sums = passes.scratch(holder_of(out.dtype()), out.shape());
  const Taps taps = list_taps(passes, call, sums, TENON_I64);
  Stored channels = sums;
  channels.layout.rank = 2;
  Pass& pass = passes.add(kText, "grid_scatter", out.dtype(), channels.shape());
  pass.tensor(channels).tensor(gradient, 2).lanes(kChannels, channels, gradient);
  pass.integer(sums.layout.strides[kChannels]).cost *= taps.count + 1;
  pass.tensor(taps.cells, 1).tensor(taps.weights, 1).tensor(taps.offsets, 1).integer(taps.count);
  passes.add(kText, "grid_round", out.dtype(), out.shape()).tensor(out).tensor(sums);
  return passes;
}

}  // namespace tenon::ops::kernels
