// Random graphs give the same results fused and unfused.
#include <cmath>

#include "twin.hpp"

namespace tenon::fusion {
namespace {

// Every float is a whole number so small that each dtype holds it, and each sum of them is exact.
// So the results must be equal, though the order of a sum and some roundings are left open.
bool is_exact(const Twin& twin) {
  if (!is_float(twin.eager.dtype())) return true;
  return std::ranges::all_of(twin.stored().to_host<double>(host()), [](double value) {
    return std::abs(value) < 256 && value == std::floor(value);
  });
}

class RandomGraph : public TwinGraph {
 public:
  RandomGraph(Dice& dice, std::vector<tenon_dtype> dtypes, int64_t nodes)
      : dice_(dice), dtypes_(std::move(dtypes)) {
    for (int axis = 0; axis < 3; ++axis)
      sizes_.push_back(dice.pick<int64_t>({1, 2, 3, 3, 4, 4, 5, 8}));
    if (dice.one_in(25)) sizes_[0] = 0;
    values_.push_back(input(dice.tensor(sizes_, dice.pick(dtypes_))));
    while (std::ssize(values_) < nodes) {
      try {
        const Twin next = make();
        if (next.eager.element_count() <= 2000 && is_exact(next)) values_.push_back(next);
      } catch (const Error& error) {
        // The eager operator refused these operands or met a fault, so no output will need them.
        if (std::string_view(error.what()).starts_with("fusion")) throw;
      }
    }
    output(values_.back());
    while (dice.one_in(2)) output(any());
  }

 private:
  // Mostly a recent one, so that chains grow long.
  Twin any() {
    const int64_t last = std::ssize(values_) - 1;
    return values_[dice_.between(dice_.one_in(3) ? 0 : std::max<int64_t>(last - 2, 0), last)];
  }

  // An old value, or a new one that broadcasts with `other`.
  Twin partner(const Twin& other) {
    Sizes shape = other.shape();
    for (int64_t& size : shape) size = dice_.one_in(4) ? 1 : size == 1 ? dice_.pick(sizes_) : size;
    const auto number = static_cast<int32_t>(dice_.between(-3, 3));
    switch (dice_.between(0, 7)) {
      case 0: return constant(number);
      case 1: return input(Tensor::scalar(static_cast<float>(number)));
      case 2: {
        const tenon_dtype dtype = dice_.pick(dtypes_);
        const Twin scalar = input(Tensor::scalar(number));
        const Tensor eager = ops::full(host(), shape, dtype, scalar.eager);
        return {fusion.full(shape, dtype, scalar.value), eager};
      }
      case 3:
      case 4: return input(dice_.tensor(shape, dice_.pick(dtypes_)));
      default: return any();
    }
  }

  Twin make() {
    const Twin x = any();
    const int64_t rank = x.eager.rank();
    switch (dice_.between(0, 11)) {
      case 0: return x.cast(dice_.pick(dtypes_));
      case 1: return x.permute(dice_.order(rank));
      case 2: return rank < 5 ? x.unsqueeze(dice_.between(0, rank)) : x;
      case 3: return broadcast(x);
      case 4: return reduction(x);
      case 5: return product(x);
      case 6:
        return apply(dice_.pick<const char*>(
                         {"neg", "abs", "floor", "ceil", "relu", "logical_not", "bitwise_not"}),
                     {x});
      case 7:
        return dice_.one_in(2) ? apply("where", {x.cast(TENON_BOOL), partner(x), partner(x)})
                               : apply("clamp", {x, partner(x), partner(x)});
      default: break;
    }
    const char* op = dice_.pick<const char*>({"add", "add", "sub", "mul", "mul", "mul", "minimum",
                                              "maximum", "floor_divide", "remainder", "lt", "ge",
                                              "eq", "logical_xor", "bitwise_or"});
    std::vector operands = {x, partner(x)};
    if (dice_.one_in(2)) std::swap(operands[0], operands[1]);
    Twin result = tenon::fusion::apply(op, operands);
    host().synchronize();  // It throws if an integer was divided by zero.
    return result;
  }

  Twin broadcast(const Twin& x) {
    Sizes shape = x.shape();
    for (int64_t& size : shape) size = size == 1 ? dice_.pick(sizes_) : size;
    return x.broadcast(shape);
  }

  Twin reduction(const Twin& x) {
    Sizes axes = dice_.order(x.eager.rank());
    axes.resize(dice_.between(0, std::ssize(axes)));
    const char* op = dice_.pick<const char*>({"sum", "sum", "sum", "max", "min", "argmax"});
    if (op == std::string("argmax") && axes.size() != 1) op = "sum";
    const bool sums = op == std::string("sum");
    if (!sums && x.eager.element_count() == 0) return x;
    const tenon_dtype dtype =
        sums && dice_.one_in(3) ? dice_.pick(dtypes_) : tenon_dtype{TENON_NO_DTYPE};
    // What the sum casts to must be exact too.
    if (dtype == TENON_BOOL || (dtype != TENON_NO_DTYPE && !is_exact(x.cast(dtype)))) return x;
    return x.reduce(op, axes, dice_.one_in(2), dtype);
  }

  Twin product(const Twin& x) {
    const tenon_dtype dtype = x.eager.dtype();
    if (x.eager.rank() < 2 || dtype == TENON_BOOL) return x;
    const int64_t n = dice_.pick(sizes_);
    const Twin b = dice_.one_in(3) ? Twin{x.value.transpose(), x.eager.transpose()}
                                   : input(dice_.tensor({x.eager.size(-1), n}, dtype));
    const Twin bias = dice_.one_in(2) ? Twin{} : input(dice_.tensor({b.eager.size(-1)}, dtype));
    const tenon_dtype result = is_half(dtype) && dice_.one_in(2) ? tenon_dtype{TENON_F32} : dtype;
    return {matmul(x.value, b.value, bias.value, result),
            ops::matmul(host(), x.eager, b.eager, bias.eager, result)};
  }

  Dice& dice_;
  std::vector<tenon_dtype> dtypes_;
  Sizes sizes_;
  std::vector<Twin> values_;
};

struct RandomGraphs : TwinTest {};
TENON_RUN_ON(RandomGraphs, tested_devices());

TEST_P(RandomGraphs, GiveTheSameResultsFusedAndUnfused) {
  std::vector<tenon_dtype> dtypes(kStandardDtypes.begin(), kStandardDtypes.end());
  std::erase_if(dtypes, [&](tenon_dtype dtype) { return !device.computes(dtype); });
  const bool compiles = device.submodule("compiler") != TENON_SUBMODULE_ABSENT;
  const int graphs = device == host().device() ? 1000 : builds_slowly() ? 4 : compiles ? 40 : 100;
  for (int seed = 0; seed < graphs && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    const bool to_fp32 = !dice.one_in(4);
    const UpcastScope here(device, to_fp32);
    const UpcastScope unfused(host().device(), to_fp32);
    // With few dtypes, more sums of products are matmuls.
    const std::vector some =
        dice.one_in(2) ? dtypes : std::vector{dice.pick(dtypes), dice.pick(dtypes)};
    expect_unfused_results(RandomGraph(dice, some, dice.between(2, 30)), dice);
  }
}

// Some millions of elements, so that the host takes many tiles, and a device many blocks.
TEST_P(RandomGraphs, OverLargeShapesGiveTheSameResultsToo) {
  const bool compiles = device.submodule("compiler") != TENON_SUBMODULE_ABSENT;
  const int graphs = device == host().device() ? 30 : builds_slowly() || !compiles ? 1 : 15;
  for (int seed = 0; seed < graphs && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    const Sizes sizes = {dice.between(2, 5), dice.between(5, 20), dice.between(60, 130),
                         dice.between(300, 700)};
    const Sizes order = dice.order(sizes.size());
    const auto dtype = dice.pick<tenon_dtype>({TENON_I32, TENON_F32});
    TwinGraph graph;
    const auto input_without = [&](int64_t first, int64_t second) {
      Sizes shape;
      for (const int64_t axis : order)
        shape.push_back(axis == first || axis == second ? 1 : sizes[axis]);
      return graph.input(dice.tensor(shape, dtype));
    };
    const Twin product = apply("mul", {input_without(0, 3), input_without(1, 2)});
    const Twin chain = apply("sub", {apply("abs", {product}), input_without(2, 3)});
    // The longest axis is always reduced, which keeps the output small.
    const char* op = dice.pick<const char*>({"sum", "sum", "min", "argmax"});
    Sizes axes;
    for (int64_t axis = 0; axis < std::ssize(order); ++axis) {
      if (order[axis] == 3 || (op != std::string("argmax") && dice.one_in(2))) axes.push_back(axis);
    }
    graph.output(chain.reduce(op, axes, dice.one_in(2)));
    expect_unfused_results(graph, dice);
  }
}

}  // namespace
}  // namespace tenon::fusion
