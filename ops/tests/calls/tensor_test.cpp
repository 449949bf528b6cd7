// tenon::Tensor: ownership, views, and transfers.
#include <numeric>
#include <random>

#include "ops/tests/calls/fixture.hpp"

namespace tenon::testing {
namespace {

class Tensors : public OnMinimal {
 protected:
  const Tensor x_ = values({2, 3}, {0, 1, 2, 3, 4, 5});
};

TEST_F(Tensors, MemoryLivesUntilItsLastViewGoes) {
  Tensor row = values({2, 2}, {1, 2, 3, 4}).select(0, 1);
  const void* address = row.address();
  EXPECT_EQ(query_pointer(address).bytes, 16U);
  EXPECT_THAT(read(row), ElementsAre(3, 4));
  row = {};
  EXPECT_FALSE(row);
  EXPECT_EQ(query_pointer(address).kind, tenon_memory_kind{TENON_MEMORY_UNKNOWN});
}

TEST_F(Tensors, ABorrowedViewKeepsItsOwnerAndFreesNothing) {
  auto owner = std::make_shared<int>();
  {
    const Tensor view = Tensor::borrow(x_.get(), owner).transpose();
    EXPECT_EQ(owner.use_count(), 2);
    EXPECT_THAT(read(view), ElementsAre(0, 3, 1, 4, 2, 5));
  }
  EXPECT_EQ(owner.use_count(), 1);
  EXPECT_EQ(query_pointer(x_.address()).bytes, 24U);
  EXPECT_REFUSED(Tensor::borrow({.rank = 17}), "`view`: expected at most 16 axes, given 17");
}

TEST_F(Tensors, ASizeThatOverflowsIsAnErrorAndNotASmallBuffer) {
  EXPECT_REFUSED(Tensor::empty(s_, {int64_t{1} << 61}, TENON_F64),
                 "`shape`: expected less than 2^60 bytes, given [2305843009213693952] of f64");
  EXPECT_REFUSED(Tensor::empty(s_, {1 << 30, 1 << 30, 16}, TENON_U8), "less than 2^60 bytes");
  EXPECT_REFUSED(Tensor::empty(s_, {-2, -2}, TENON_U8),
                 "expected no negative size, given [-2, -2]");
  EXPECT_REFUSED(Tensor::empty(s_, std::vector<int64_t>(17, 1), TENON_U8), "at most 16 axes");
  EXPECT_REFUSED(Tensor::empty(s_, {1}, TENON_NO_DTYPE), "`dtype`: expected");
}

TEST_F(Tensors, ZeroIsARealSizeAndSmallElementsArePacked) {
  const Tensor nothing = make({3, 0, 2});
  EXPECT_EQ(nothing.address(), nullptr);
  EXPECT_EQ(type_of(nothing.select(0, 2).flip(1).reshape({0, 7}).slice(1, 5)), "f32[0, 2]");
  EXPECT_THAT(read(nothing), ElementsAre());
  const Tensor packed = make({5}, kFp4);
  EXPECT_EQ(query_pointer(packed.address()).bytes, 3U);
  EXPECT_EQ(packed.slice(0, 2).address(), static_cast<char*>(packed.address()) + 1);
  EXPECT_REFUSED(packed.slice(0, 1), "expected a whole number of bytes");
}

TEST_F(Tensors, SlicesFollowPython) {
  EXPECT_THAT(read(x_.slice(1, 1)), ElementsAre(1, 2, 4, 5));
  EXPECT_THAT(read(x_.slice(-1, -99, 99, 2)), ElementsAre(0, 2, 3, 5));
  EXPECT_THAT(read(x_.slice(0, -1, 2, INT64_MAX)), ElementsAre(3, 4, 5));
  EXPECT_EQ(type_of(x_.slice(1, 2, 1)), "f32[2, 0]");
  EXPECT_REFUSED(x_.slice(2, 0), "slice: `axis`: expected a value in [-2, 2), given 2");
  EXPECT_REFUSED(x_.slice(0, 0, 1, 0), "slice: `step`: expected 1 or more, given 0");
}

TEST_F(Tensors, AxesCanBeDroppedAddedFlippedAndReordered) {
  EXPECT_THAT(read(x_.select(1, -1)), ElementsAre(2, 5));
  EXPECT_THAT(read(x_.flip(1)), ElementsAre(2, 1, 0, 5, 4, 3));
  EXPECT_EQ(type_of(x_.unsqueeze(-1).unsqueeze(0)), "f32[1, 2, 3, 1]");
  EXPECT_EQ(type_of(x_.unsqueeze(0).permute({2, 0, 1})), "f32[3, 1, 2]");
  EXPECT_THAT(read(x_.unsqueeze(1).permute({-1, 0, 1})), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_REFUSED(x_.select(0, 2), "select: `index`: expected a value in [-2, 2), given 2");
  EXPECT_REFUSED(x_.permute({1, -1}), "expected each of 2 axes once, given [1, -1]");
  EXPECT_REFUSED(x_.permute({0}), "expected each of 2 axes once, given [0]");
}

TEST_F(Tensors, ExpandingRepeatsOnlySizesOfOne) {
  EXPECT_THAT(read(x_.slice(1, 2).expand({1, 2, 2})), ElementsAre(2, 2, 5, 5));
  EXPECT_REFUSED(x_.expand({4, 3}), "expected one that [2, 3] broadcasts to, given [4, 3]");
  EXPECT_REFUSED(x_.expand({3}), "expected one that [2, 3] broadcasts to, given [3]");
}

TEST_F(Tensors, AReshapeKeepsTheCountAndMayLeaveOneSizeOpen) {
  EXPECT_EQ(type_of(x_.reshape({3, -1, 1})), "f32[3, 2, 1]");
  EXPECT_REFUSED(x_.reshape({4, -1}), "reshape: `shape`: expected 6 elements, given [4, -1]");
  EXPECT_REFUSED(x_.reshape({-1, -1}), "expected no negative size");
  EXPECT_REFUSED(make({0}).reshape({0, -1}), "expected no 0 beside -1");
}

// Whether strides exist that give `offsets`, in row-major order, the shape.
bool can_be_strided(const std::vector<double>& offsets, const std::vector<int64_t>& shape) {
  for (size_t index = 0; index < offsets.size(); ++index) {
    double offset = offsets[0];
    size_t unit = 1;
    for (size_t axis = shape.size(); axis-- > 0; unit *= shape[axis]) {
      const size_t position = index / unit % shape[axis];
      if (position > 0) offset += static_cast<double>(position) * (offsets[unit] - offsets[0]);
    }
    if (offset != offsets[index]) return false;
  }
  return true;
}

TEST_F(Tensors, AReshapeSucceedsExactlyWhenSomeStridesGiveTheSameOrder) {
  std::vector<double> counting(96);
  std::iota(counting.begin(), counting.end(), 0);
  const Tensor whole = values({4, 6, 4}, counting);
  std::mt19937 random(1);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  int strided_views = 0;
  for (int trial = 0; trial < 500; ++trial) {
    Tensor view = whole.slice(below(3), below(2) * 2, 6, 1 + below(2));
    if (below(2) == 0) view = view.transpose(below(3), below(3));
    if (below(3) == 0) view = view.flip(below(3));
    std::vector<int64_t> shape;
    for (int64_t left = view.element_count(); left > 1;) {
      const int64_t size = shape.size() < 8 ? 1 + below(left) : left;
      if (left % size == 0) left /= shape.emplace_back(size);
    }
    const std::vector<double> expected = read(view);
    if (can_be_strided(expected, shape)) {
      ASSERT_EQ(read(view.reshape(shape)), expected) << trial;
      strided_views += view.is_dense() ? 0 : 1;
    } else {
      EXPECT_REFUSED(view.reshape(shape), "one that needs no copy");
    }
  }
  EXPECT_GT(strided_views, 50);
}

TEST_F(Tensors, AnyStridesAreAllowedThatStayInsideTheMemory) {
  EXPECT_THAT(read(x_.as_strided({2, 2}, {-3, 1}, 4)), ElementsAre(4, 5, 1, 2));
  EXPECT_THAT(read(x_.select(0, 1).as_strided({2}, {5}, -3)), ElementsAre(0, 5));
  EXPECT_REFUSED(x_.as_strided({2}, {6}), "expected a view within 24 bytes, given bytes 0 to 28");
  EXPECT_REFUSED(x_.as_strided({2}, {-1}), "expected a view within 24 bytes, given bytes -4 to 4");
  EXPECT_REFUSED(x_.as_strided({3}, {INT64_MIN}), "`strides`: expected a reach of less than");
  EXPECT_REFUSED(x_.as_strided({1}, {1}, int64_t{1} << 62), "`offset`");
  EXPECT_REFUSED(x_.as_strided({2, 2}, {1}), "expected one for each axis of [2, 2], given [1]");
}

TEST_F(Tensors, HostValuesAreCastOnTheWayInAndOut) {
  const Tensor halves = Tensor::from_host(s_, {3}, {257, 0, -3}, TENON_BF16);
  EXPECT_THAT(halves.to_host<int64_t>(s_), ElementsAre(256, 0, -3));
  EXPECT_THAT(halves.to_host<bool>(s_), ElementsAre(true, false, true));
  EXPECT_EQ(halves.select(0, 0).item<BF16>(s_).bits, 0x4380);
  EXPECT_EQ(type_of(Tensor::from_host(s_, {2}, {true, false})), "bool[2]");
  EXPECT_REFUSED(x_.upload(s_, std::array{1.0F}), "`values`: expected 6 for [2, 3], given 1");
  EXPECT_REFUSED(x_.select(1, 0).upload(s_, std::array{1, 2}), "expected a dense tensor");
  EXPECT_REFUSED(x_.item<float>(s_), "expected one element, given [2, 3]");
  EXPECT_REFUSED(read(make({2}, kFp8)), "expected a standard dtype");
  EXPECT_REFUSED(x_.data<double>(), "expected f32, given f64");
}

TEST_F(Tensors, ReadingDuringACaptureIsRefusedAndNotRecorded) {
  const Graph graph = Graph::capture(s_, [&] {
    EXPECT_THAT(refusal([&] { read(x_); }, TENON_INVALID_STATE), HasSubstr("capturing"));
  });
  graph.launch(s_);
  EXPECT_THAT(read(x_), ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST_F(Tensors, AHostScalarIsAnOperandOnAnyDevice) {
  const Tensor two = Tensor::scalar(2.0);
  EXPECT_FALSE(two.device());
  EXPECT_THAT(read(ops::sub(s_, two, x_)), ElementsAre(2, 1, 0, -1, -2, -3));
  EXPECT_EQ(two.item<int>(s_), 2);
}

TEST_F(Tensors, ContiguousAndCastCopyOnlyWhenTheyMust) {
  EXPECT_EQ(ops::contiguous(s_, x_).address(), x_.address());
  EXPECT_EQ(ops::cast(s_, x_, TENON_F32).address(), x_.address());
  EXPECT_NE(ops::clone(s_, x_).address(), x_.address());
  const Tensor dense = ops::contiguous(s_, x_.transpose());
  EXPECT_TRUE(dense.is_dense());
  EXPECT_THAT(read(dense), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_EQ(type_of(ops::cast(s_, x_, TENON_I8)), "i8[2, 3]");
}

}  // namespace
}  // namespace tenon::testing
