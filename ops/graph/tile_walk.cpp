// Runs a TiledLoop.
#include <tenon/cpp/op.hpp>

#include <atomic>

#include "ops/graph/stage_call.hpp"
#include "ops/graph/tiles.hpp"

namespace tenon::ops::fusion {

int64_t TiledLoop::count_tiles(AxisSet axes) const {
  int64_t count = 1;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (has(axes, axis)) count *= portable::ceil_div(nest_.axes[axis].size, tile_[axis]);
  }
  return count;
}

// To the tile that has this number along `axes`.
void TiledLoop::move_to(Tile& tile, AxisSet axes, int64_t index) const {
  for (auto axis = static_cast<int>(nest_.rank); axis-- > 0;) {
    if (!has(axes, axis)) continue;
    const int64_t size = nest_.axes[axis].size;
    const int64_t count = portable::ceil_div(size, tile_[axis]);
    tile.origin[axis] = index % count * tile_[axis];
    tile.sizes[axis] = std::min(tile_[axis], size - tile.origin[axis]);
    index /= count;
  }
}

void TiledLoop::run(const tenon_call& call, void* work) const {
  const AxisSet kept = all_ & ~reduced_;
  const int64_t outputs = count_tiles(kept);
  const int64_t steps = count_tiles(reduced_);
  const auto tile_at = [&](int64_t output, int64_t share) {
    Tile tile{.sizes = tile_, .share = offset_by(work, share * share_bytes_)};
    move_to(tile, kept, output);
    return tile;
  };
  if (outputs >= std::min(steps, 4 * shares_)) {
    std::atomic<int64_t> next{0};
    return threads_.share_out(call.stream, shares_, [&](int64_t share) {
      for (int64_t output = next++; output < outputs; output = next++) {
        Tile tile = tile_at(output, share);
        sweep(call, tile, 0, steps);
        perform(finish_, call, tile);
      }
    });
  }
  // Few outputs. Each share takes a fixed run of steps, so that a call always gives the same bits.
  const int64_t parts = std::min(shares_, steps);
  for (int64_t output = 0; output < outputs; ++output) {
    threads_.share_out(call.stream, parts, [&](int64_t share) {
      Tile tile = tile_at(output, share);
      sweep(call, tile, steps * share / parts, steps * (share + 1) / parts);
    });
    for (int64_t share = parts - 1; share-- > 0;) perform(merge_, call, tile_at(output, share));
    perform(finish_, call, tile_at(output, 0));
  }
}

void TiledLoop::sweep(const tenon_call& call, Tile& tile, int64_t first, int64_t end) const {
  for (int64_t step = first; step < end; ++step) {
    move_to(tile, reduced_, step);
    tile.weight = static_cast<double>(count_of(only(tile.sizes, reduced_))) / per_output_;
    perform(each_tile_, call, tile);
    perform(step == first ? start_ : accumulate_, call, tile);
  }
}

void TiledLoop::perform(const Operations& operations, const tenon_call& call,
                        const Tile& tile) const {
  const auto address_of = [&](const Slot& slot) -> void* {
    switch (slot.kind) {
      case Slot::kRegister: return offset_by(tile.share, slot.index * tile_elements_);
      case Slot::kNextRegister:
        return offset_by(tile.share, share_bytes_ + slot.index * tile_elements_);
      case Slot::kConstant: return const_cast<int64_t*>(&slot.index);
      case Slot::kOrigin: return const_cast<int64_t*>(&tile.origin[slot.index]);
      case Slot::kWeight: return const_cast<double*>(&tile.weight);
      case Slot::kGiven: break;
    }
    int64_t offset = 0;
    for (uint32_t axis = 0; axis < nest_.rank; ++axis)
      offset += tile.origin[axis] * slot.strides[axis];
    return offset_by(call.args[slot.index].as.tensor->address, offset * element_bytes(slot.dtype));
  };

  std::array<tenon_tensor, 4> tensors;
  std::array<tenon_arg, 5> args;
  for (const Operation& operation : operations) {
    uint32_t count = 0;
    for (const Slot& slot : operation.slots) {
      tenon_tensor& tensor = tensors[count];
      args[count++] = arg::tensor(tensor);
      tensor.address = address_of(slot);
      tensor.device = call.device;
      tensor.dtype = slot.dtype;
      tensor.rank = nest_.rank;
      for (int axis = 0; std::cmp_less(axis, nest_.rank); ++axis) {
        tensor.shape[axis] = has(slot.axes, axis) ? tile.sizes[axis] : 1;
        tensor.strides[axis] = slot.strides[axis];
      }
    }
    for (const tenon_arg& attribute : operation.attributes) args[count++] = attribute;
    check(tenon_op_call(operation.op, call.stream, args.data(), count));
  }
}

}  // namespace tenon::ops::fusion
