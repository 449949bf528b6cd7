#include "ops/graph/tiles.hpp"

#include <tenon/cpp/op.hpp>

#include "ops/graph/stage_call.hpp"

namespace tenon::ops::fusion {
namespace {

// What all the registers of a share may take, and the most elements of a tile.
constexpr int64_t kCacheBytes = 256 << 10;
constexpr int64_t kTileElements = 16 << 10;
// Fewer are not worth another thread.
constexpr int64_t kTilesPerShare = 3;
// A tile covers so many steps of a reduction, even if they are not its innermost axis.
constexpr int64_t kLeastReduced = 16;
constexpr int64_t kLineBytes = 64;

}  // namespace

// Room for one tile each. One that is no longer needed is used again.
class TiledLoop::Registers {
 public:
  Slot take(tenon_dtype dtype, AxisSet axes) {
    std::vector<int64_t>& spare = spare_[element_bytes(dtype)];
    if (spare.empty()) spare.push_back(std::exchange(bytes_, bytes_ + element_bytes(dtype)));
    const Slot slot{Slot::kRegister, dtype, axes, spare.back()};
    spare.pop_back();
    return slot;
  }
  void give_back(const Slot& slot) {
    if (slot.kind == Slot::kRegister) spare_[element_bytes(slot.dtype)].push_back(slot.index);
  }
  // Later registers are new ones, which no earlier operation writes.
  void forget_spares() { spare_.clear(); }
  int64_t bytes_per_element() const { return bytes_; }

 private:
  std::map<int64_t, std::vector<int64_t>> spare_;
  int64_t bytes_ = 0;
};

TiledLoop::TiledLoop(const Stage& stage, tenon_device* host) : threads_(host) {
  order_axes(stage);
  Registers registers;
  const std::vector<Slot> values = evaluate(stage, registers);
  for (size_t i = 0; i < stage.results.size(); ++i) {
    const Slot& value = values[stage.results[i]];
    if (stage.kind == Stage::kReduction) {
      reduce(stage, value, registers);
    } else if (value.kind != Slot::kGiven || std::cmp_not_equal(value.index, i)) {
      each_tile_.push_back({standard_op("copy"), {operand(i), value}});
    }
  }
  const int64_t bytes = registers.bytes_per_element();
  choose_tile(bytes == 0 ? nest_.count() : std::min(kTileElements, kCacheBytes / bytes));
  share_bytes_ = bytes * tile_elements_;
  shares_ = std::clamp<int64_t>(count_tiles(all_) / kTilesPerShare, 1, threads_.count());

  for (Operations* operations : {&each_tile_, &start_, &accumulate_, &merge_, &finish_}) {
    for (Operation& operation : *operations) {
      for (Slot& slot : operation.slots) {
        if (slot.kind != Slot::kGiven) slot.strides = dense_strides(only(tile_, slot.axes));
      }
      // A reduction counts the elements that its input only repeats.
      if (!operation.attributes.empty()) operation.slots[1].axes = all_;
    }
  }
}

// In the order of the output in memory, or for a reduction, of the input with the most elements.
void TiledLoop::order_axes(const Stage& stage) {
  size_t lead = 0;
  int64_t most = 0;
  for (size_t i = 0; i < stage.operands.size(); ++i) {
    const tenon_tensor& tensor = stage.operands[i].tensor;
    dtypes_.push_back(tensor.dtype);
    int64_t elements = 1;
    for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
      if (tensor.strides[axis] != 0) elements *= tensor.shape[axis];
    }
    if (elements > most) std::tie(lead, most) = std::pair(i, elements);
  }
  for (size_t axis = 0; axis < stage.shape.size(); ++axis) {
    portable::Nest::Axis loop{stage.shape[axis]};
    for (size_t i = 0; i < std::min(stage.operands.size(), portable::kMaxOperands - 1); ++i) {
      loop.strides[i + 1] = stage.operands[i].tensor.strides[axis];
    }
    loop.strides[0] = loop.strides[lead + 1] != 0 ? loop.strides[lead + 1] : INT64_MAX;
    nest_.add(loop);
  }
  nest_.sort();
  for (portable::Nest::Axis& axis : nest_.axes) axis.strides[0] = 0;
  // Only the output stands still along just the reduced axes, so those join no others.
  nest_.merge();
  for (uint32_t axis = 0; axis < nest_.rank; ++axis) {
    all_ |= 1U << axis;
    if (nest_.axes[axis].strides[1] != 0) continue;
    reduced_ |= 1U << axis;
    reduced_list_.push_back(axis);
  }
}

TiledLoop::Slot TiledLoop::operand(size_t index) const {
  Slot slot{Slot::kGiven, dtypes_[index], 0, static_cast<int64_t>(index)};
  // Only host scalars come later than the nest has operands.
  for (uint32_t axis = 0; axis < nest_.rank && index + 1 < portable::kMaxOperands; ++axis) {
    slot.strides[axis] = nest_.axes[axis].strides[index + 1];
    if (slot.strides[axis] != 0) slot.axes |= 1U << axis;
  }
  return slot;
}

std::vector<TiledLoop::Slot> TiledLoop::evaluate(const Stage& stage, Registers& registers) {
  const std::vector<Instruction>& code = stage.code;
  std::vector<size_t> last_use(code.size());
  for (size_t i = 0; i < code.size(); ++i) {
    for (const int32_t operand : code[i].operands) {
      if (operand >= 0) last_use[operand] = i;
    }
  }
  for (const int32_t result : stage.results) last_use[result] = code.size();

  std::vector<Slot> values;
  for (const auto& [kind, dtype, operands, payload] : code) {
    const size_t here = values.size();
    if (kind == Term::kConstant) {
      values.push_back({Slot::kConstant, dtype, 0, static_cast<int64_t>(payload)});
      continue;
    }
    if (kind == Term::kLoad || (kind == Term::kScalar && dtypes_[payload] == dtype)) {
      values.push_back(operand(payload));
      continue;
    }
    Operation operation{
        standard_op(kind == Term::kApply ? catalog::kPointwise[payload].name : "copy"), {{}}};
    if (kind == Term::kScalar) operation.slots.push_back(operand(payload));
    AxisSet axes = 0;
    for (const int32_t operand : operands) {
      if (operand >= 0) axes |= operation.slots.emplace_back(values[operand]).axes;
    }
    // Only the last instruction may write an output, which could be an input that others read.
    const size_t output = std::ranges::find(stage.results, here) - stage.results.begin();
    const bool direct = here + 1 == code.size() && stage.kind == Stage::kPointwise &&
                        axes == all_ && dtypes_[output] == dtype;
    operation.slots[0] =
        values.emplace_back(direct ? operand(output) : registers.take(dtype, axes));
    each_tile_.push_back(std::move(operation));
    for (const int32_t operand : operands) {
      if (operand < 0 || last_use[operand] != here) continue;
      registers.give_back(values[operand]);
      last_use[operand] = code.size();
    }
  }
  return values;
}

// Each tile is reduced to a part, and the parts to a total. Sums of floats are totalled in f64.
void TiledLoop::reduce(const Stage& stage, Slot value, Registers& registers) {
  registers.forget_spares();
  const auto fresh = [&](tenon_dtype dtype) { return registers.take(dtype, all_ & ~reduced_); };
  const auto add = [](Operations& operations, std::string_view op, std::vector<Slot> slots) {
    operations.push_back({standard_op(op), std::move(slots)});
  };
  const Reducer reducer = stage.reducer;
  const bool sums = reducer == Reducer::kSum || reducer == Reducer::kMean;
  const char* combine = sums ? "add" : reducer == Reducer::kMin ? "minimum" : "maximum";
  const std::string_view op =
      reducer == Reducer::kArgmax ? "max" : kReducers[static_cast<size_t>(reducer)];
  const auto next = [](Slot slot) {
    slot.kind = Slot::kNextRegister;
    return slot;
  };
  Slot part = fresh(sums ? portable::holder_of(value.dtype) : value.dtype);
  const Slot total = fresh(sums && is_float(value.dtype) ? tenon_dtype{TENON_F64} : part.dtype);
  each_tile_.push_back(
      {standard_op(op), {part, value}, {arg::integers(reduced_list_), arg::boolean(true)}});
  if (sums) each_tile_.back().attributes.push_back(arg::dtype(part.dtype));
  if (reducer == Reducer::kMean) {
    // A tile's mean fits its dtype where its sum may not, and is exact for equal values.
    const Slot weighed = fresh(TENON_F64);
    add(each_tile_, "mul", {weighed, part, {Slot::kWeight, TENON_F64}});
    const int64_t count = nest_.count() / element_count(stage.operands[0].tensor);
    per_output_ = static_cast<double>(count);
    part = weighed;
  }
  add(start_, "copy", {total, part});

  if (reducer != Reducer::kArgmax) {
    add(accumulate_, combine, {total, total, part});
    add(merge_, combine, {total, total, next(total)});
    add(finish_, "copy", {operand(0), total});
    return;
  }
  const Slot place = fresh(TENON_I64);
  const Slot best = fresh(TENON_I64);
  const Slot stays = fresh(TENON_BOOL);
  const Slot is_nan = fresh(TENON_BOOL);
  each_tile_.push_back({standard_op("argmax"),
                        {place, value},
                        {arg::integer(reduced_list_[0]), arg::boolean(true)}});
  add(each_tile_, "add", {place, place, {Slot::kOrigin, TENON_I64, 0, reduced_list_[0]}});
  add(start_, "copy", {best, place});
  // The earlier one wins a tie, and so does an earlier NaN.
  const auto challenge = [&](Operations& operations, const Slot& later, const Slot& its_place) {
    add(operations, "ge", {stays, total, later});
    add(operations, "ne", {is_nan, total, total});
    add(operations, "logical_or", {stays, stays, is_nan});
    add(operations, "where", {best, stays, best, its_place});
    add(operations, combine, {total, total, later});
  };
  challenge(accumulate_, part, place);
  challenge(merge_, next(total), next(best));
  add(finish_, "copy", {operand(0), best});
}

// Whole axes from the innermost out, and then a part of one.
void TiledLoop::choose_tile(int64_t elements) {
  tile_ = unit_shape();
  for (auto axis = static_cast<int>(nest_.rank); axis-- > 0;) {
    const int64_t covered = count_of(only(tile_, reduced_));
    const bool reduces_later = !has(reduced_, axis) && (reduced_ & ((1U << axis) - 1)) != 0;
    const int64_t spared = reduces_later ? portable::ceil_div(kLeastReduced, covered) : 1;
    tile_[axis] =
        std::clamp<int64_t>(elements / count_of(tile_) / spared, 1, nest_.axes[axis].size);
    // So that every tile starts as aligned as the first.
    if (tile_[axis] < nest_.axes[axis].size && tile_[axis] > kLineBytes) {
      tile_[axis] -= tile_[axis] % kLineBytes;
    }
  }
  tile_elements_ = portable::ceil_div(count_of(tile_), kLineBytes) * kLineBytes;
}

}  // namespace tenon::ops::fusion
