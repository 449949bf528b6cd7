// A matmul is recognized however it is spelled, and a near miss is not.
#include "twin.hpp"

namespace tenon::fusion {
namespace {

enum class Miss : uint8_t {
  kNone,
  kSumOverAnAxisOfOneFactor,
  kRoundedBeforeTheSum,
  kNonlinearityBetween,
  kMaxForSum,
  kAddForMul,
  kCount
};

// A product with any number of axes in each role, in any order, reached by any views and casts.
class Spelling : public TwinGraph {
 public:
  Spelling(Dice& dice, Miss miss) : dice_(dice) {
    std::string roles = std::string(dice.between(0, 2), 'b') +
                        std::string(dice.between(1, 2), 'm') +
                        std::string(dice.between(0, 2), 'n') + std::string(dice.between(1, 2), 'k');
    if (miss == Miss::kSumOverAnAxisOfOneFactor) roles += 'x';
    for (const int64_t place : dice.order(roles.size())) {
      roles_ += roles[place];
      sizes_.push_back(dice.between(2, 3));
    }
    narrow_ = dice.pick<tenon_dtype>({TENON_F16, TENON_F16, TENON_BF16, TENON_F32, TENON_I32});
    dtype_ = is_half(narrow_) && !dice.one_in(4) ? tenon_dtype{TENON_F32} : narrow_;

    // A matrix that multiplies a vector is as large as the product, so it is left where it is.
    const bool vector = size('n') == 1;
    Twin a = factor("bmkx", !vector);
    Twin b = factor("bnk", true);
    if (dice.one_in(2)) std::swap(a, b);
    Twin product = apply(miss == Miss::kAddForMul ? "add" : "mul", {a, b});
    is_scaled_ = !vector && dice.one_in(5);
    if (is_scaled_) product = apply("mul", {product, constant(-1)});
    if (miss == Miss::kNonlinearityBetween) product = apply("relu", {product});
    if (miss == Miss::kRoundedBeforeTheSum) {
      product = product.cast(dtype_ == TENON_F16 ? TENON_BF16 : TENON_F16).cast(dtype_);
    }

    const Sizes order = dice.order(roles_.size());
    Sizes summed;
    for (int64_t axis = 0; axis < std::ssize(order); ++axis) {
      if (std::string_view("kx").find(roles_[order[axis]]) == std::string_view::npos) continue;
      summed.push_back(dice.one_in(2) ? axis : axis - std::ssize(order));
    }
    Twin result = product.permute(order);
    if (miss == Miss::kMaxForSum) {
      result = result.reduce("max", summed, dice.one_in(2));
    } else if (miss == Miss::kNone && summed.size() == 2 && dice.one_in(2)) {
      result = result.reduce("sum", {summed[0]}, true, dtype_);
      result = result.reduce("sum", {summed[1]}, dice.one_in(2), dtype_);
    } else {
      result = result.reduce("sum", summed, dice.one_in(2), dtype_);
    }
    if (dice.one_in(2)) result = result.permute(dice.order(result.eager.rank()));
    if (dice.one_in(3))
      result = apply("add", {result, input(dice.tensor({result.eager.size(-1)}, dtype_))});
    if (dice.one_in(3)) result = apply("relu", {result});
    output(result);
  }

  int64_t size(char role) const {
    int64_t product = 1;
    for (size_t axis = 0; axis < roles_.size(); ++axis)
      product *= roles_[axis] == role ? sizes_[axis] : 1;
    return product;
  }
  // What the matmul should be fed.
  tenon_dtype operand_dtype() const {
    return is_scaled_ && is_half(narrow_) ? tenon_dtype{TENON_F32} : narrow_;
  }

 private:
  // With the axes that have these roles, and broadcast along the others.
  Twin factor(std::string_view roles, bool may_be_staged) {
    Sizes own;
    Sizes padded;
    for (size_t axis = 0; axis < roles_.size(); ++axis) {
      const bool has = roles.find(roles_[axis]) != std::string_view::npos;
      if (has) own.push_back(sizes_[axis]);
      padded.push_back(has ? sizes_[axis] : 1);
    }
    const bool casts_first = dice_.one_in(2);
    Twin twin = may_be_staged ? source(own) : input(by_roles(roles));
    if (may_be_staged && dice_.one_in(4)) twin = apply("abs", {twin});
    if (casts_first) twin = twin.cast(dtype_);
    for (int64_t axis = 0; axis < std::ssize(padded); ++axis) {
      if (padded[axis] == 1) twin = twin.unsqueeze(axis);
    }
    if (dice_.one_in(3)) twin = twin.broadcast(sizes_);
    return casts_first ? twin : twin.cast(dtype_);
  }

  Twin source(const Sizes& shape) {
    if (dice_.one_in(6)) {
      const Twin scalar = input(Tensor::scalar(dice_.between(-2, 2)));
      return {fusion.full(shape, narrow_, scalar.value),
              ops::full(host(), shape, narrow_, scalar.eager)};
    }
    const Sizes order = dice_.order(shape.size());
    Sizes stored(shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) stored[order[axis]] = shape[axis];
    return input(dice_.tensor(stored, narrow_)).permute(order);
  }

  // Dense, with the axes of each role next to each other in memory.
  Tensor by_roles(std::string_view roles) {
    Sizes strides(roles_.size());
    int64_t extent = 1;
    for (const int64_t role : dice_.order(roles.size())) {
      for (size_t axis = 0; axis < roles_.size(); ++axis) {
        if (roles_[axis] == roles[role])
          strides[axis] = std::exchange(extent, extent * sizes_[axis]);
      }
    }
    Sizes shape;
    for (size_t axis = 0; axis < roles_.size(); ++axis) {
      if (strides[axis] != 0) shape.push_back(sizes_[axis]);
    }
    std::erase(strides, 0);
    return ops::clone(host(), dice_.tensor({extent}, narrow_)).as_strided(shape, strides);
  }

  Dice& dice_;
  std::string roles_;  // Of each axis: b, m, n, k, or x for one that is summed and only in `a`.
  Sizes sizes_;
  tenon_dtype narrow_;
  tenon_dtype dtype_;
  bool is_scaled_;
};

struct Respellings : TwinTest {
  // All are planned. Those that are also run cost a device with a compiler a kernel or two each.
  static constexpr int kPlanned = 250;
  int run_count() const {
    if (device == host().device()) return kPlanned;
    return builds_slowly()                                          ? 2
           : device.submodule("compiler") != TENON_SUBMODULE_ABSENT ? 25
                                                                    : kPlanned;
  }
};
TENON_RUN_ON(Respellings, tested_devices());

TEST_P(Respellings, EachIsOneMatmulSegment) {
  const UpcastScope upcast(device, true);
  for (int seed = 0; seed < kPlanned && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    const Spelling spelling(dice, Miss::kNone);
    const Plan plan = spelling.fusion.plan(device, inputs_of(spelling));
    ASSERT_EQ(kinds(plan), "matmul") << plan;
    EXPECT_EQ(plan[0].batch, spelling.size('b'));
    EXPECT_EQ(plan[0].k, spelling.size('k'));
    EXPECT_THAT((Sizes{plan[0].m, plan[0].n}),
                ::testing::UnorderedElementsAre(spelling.size('m'), spelling.size('n')));
    EXPECT_EQ(dtype_name(plan[0].a.dtype), dtype_name(spelling.operand_dtype())) << plan;
    if (seed < run_count()) expect_unfused_results(spelling, dice);
  }
}

TEST_P(Respellings, NoNearMissIsAMatmul) {
  for (int seed = 0; seed < kPlanned && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    const Spelling spelling(dice,
                            static_cast<Miss>(1 + seed % (static_cast<int>(Miss::kCount) - 1)));
    const Plan plan = spelling.fusion.plan(device, inputs_of(spelling));
    EXPECT_THAT(kinds(plan), ::testing::AnyOf("reduction", "reduction pointwise")) << plan;
    if (seed < run_count()) expect_unfused_results(spelling, dice);
  }
}

TEST_P(Respellings, AProductThatIsAlsoAnOutputIsWrittenAsWellAsSummed) {
  Dice dice(1);
  TwinGraph graph;
  const Twin a = graph.input(dice.tensor({5, 4, 1}, TENON_F32));
  const Twin product = apply("mul", {a, graph.input(dice.tensor({4, 3}, TENON_F32))});
  graph.output(product.reduce("sum", {1}, false));
  graph.output(product);
  EXPECT_EQ(kinds(graph.fusion.plan(device, inputs_of(graph))), "matmul pointwise");
  expect_unfused_results(graph, dice);
}

}  // namespace
}  // namespace tenon::fusion
