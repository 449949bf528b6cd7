// A loop on the host. It is cut into tiles that stay in the cache, and each tile goes through the
// host's own operators, one for each instruction. So it gets their vector code. The host's threads
// take whole tiles, each with a share of the work memory.
#pragma once

#include "ops/graph/host_threads.hpp"
#include "ops/graph/schedule.hpp"

namespace tenon::ops::fusion {

class TiledLoop {
 public:
  TiledLoop(const Stage& stage, tenon_device* host);
  TiledLoop(const TiledLoop&) = delete;

  // Of the memory that `run` needs. It does not grow with the loop's size.
  int64_t work_bytes() const { return shares_ * share_bytes_; }

  // `call` is the stage's StageCall. It allocates nothing, and any number of threads may call.
  void run(const tenon_call& call, void* work) const;

 private:
  // A tile of a tensor. It has the loop's rank, with size 1 on all but `axes`.
  struct Slot {
    enum Kind : uint8_t {
      kGiven,         // The stage's operand `index`.
      kRegister,      // `index` is its offset in a share, in bytes for each element of a tile.
      kNextRegister,  // Likewise, in the next share.
      kConstant,      // `index` is the element.
      kOrigin,        // The tile's first position along axis `index`, as an i64.
      kWeight,        // The part of each output's elements that the tile has, as an f64.
    };
    Kind kind;
    tenon_dtype dtype;
    AxisSet axes = 0;
    int64_t index = 0;
    Strides strides{};
  };

  // One call of an operator, whose first slot is its output.
  struct Operation {
    tenon_op* op;
    std::vector<Slot> slots;
    std::vector<tenon_arg> attributes;  // Only a reduction has any. They point into the loop.
  };
  using Operations = std::vector<Operation>;

  // The tile that is being worked on.
  struct Tile {
    Shape origin{};
    Shape sizes{};
    double weight = 1;
    void* share;
  };

  class Registers;
  void order_axes(const Stage& stage);
  Slot operand(size_t index) const;
  std::vector<Slot> evaluate(const Stage& stage, Registers& registers);
  void reduce(const Stage& stage, Slot value, Registers& registers);
  void choose_tile(int64_t elements);

  // In tile_walk.cpp.
  int64_t count_tiles(AxisSet axes) const;
  void move_to(Tile& tile, AxisSet axes, int64_t index) const;
  // Takes the tiles from `first` up to `end` along the reduced axes.
  void sweep(const tenon_call& call, Tile& tile, int64_t first, int64_t end) const;
  void perform(const Operations& operations, const tenon_call& call, const Tile& tile) const;

  // Here the axes are the first `nest_.rank`, outermost first. Operand i of the stage is i + 1.
  portable::Nest nest_;
  std::vector<tenon_dtype> dtypes_;  // Of the stage's operands.
  AxisSet all_ = 0;
  AxisSet reduced_ = 0;
  std::vector<int64_t> reduced_list_;
  Shape tile_{};
  double per_output_ = 1;  // The elements of a mean.
  int64_t tile_elements_ = 1;
  int64_t shares_ = 1;
  int64_t share_bytes_ = 0;
  HostThreads threads_;

  Operations each_tile_;
  // For a reduction: after the first tile of some outputs, after each later one, and after the
  // last.
  Operations start_, accumulate_, finish_;
  Operations merge_;  // Takes in the totals of the next share, which are of later tiles.
};

}  // namespace tenon::ops::fusion
