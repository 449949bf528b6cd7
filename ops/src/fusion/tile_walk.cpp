// Runs a TiledLoop.
#include <tenon/cpp/op.hpp>

#include "ops/src/fusion/stage_call.hpp"
#include "ops/src/fusion/tiles.hpp"

namespace tenon::ops::fusion {

// Moves to the next tile along `axes`. After the last it is back at the first, and returns false.
bool TiledLoop::advance(Tile& tile, AxisSet axes) const {
  for (auto axis = static_cast<int>(nest_.rank); axis-- > 0;) {
    if (!has(axes, axis)) continue;
    const int64_t size = nest_.axes[axis].size;
    int64_t& origin = tile.origin[axis];
    origin = origin + tile_[axis] < size ? origin + tile_[axis] : 0;
    tile.sizes[axis] = std::min(tile_[axis], size - origin);
    if (origin != 0) return true;
  }
  return false;
}

void TiledLoop::run(const tenon_call& call, void* work) const {
  Tile tile{.sizes = tile_};
  do {
    const Operations* after = &start_;
    do {
      perform(each_tile_, call, work, tile);
      perform(*std::exchange(after, &accumulate_), call, work, tile);
    } while (advance(tile, reduced_));
    perform(finish_, call, work, tile);
  } while (advance(tile, all_ & ~reduced_));
}

void TiledLoop::perform(const Operations& operations, const tenon_call& call, void* work,
                        const Tile& tile) const {
  const auto address_of = [&](const Slot& slot) -> void* {
    switch (slot.kind) {
      case Slot::kRegister: return offset_by(work, slot.index * tile_elements_);
      case Slot::kConstant: return const_cast<int64_t*>(&slot.index);
      case Slot::kOrigin: return const_cast<int64_t*>(&tile.origin[slot.index]);
      case Slot::kOperand: break;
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
