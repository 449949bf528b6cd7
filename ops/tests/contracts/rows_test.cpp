// What an embedding and a key/value cache need of gather_rows and scatter_rows, beyond right
// values.
#include "ops/tests/contracts/devices.hpp"

namespace tenon::testing {
namespace {

TENON_SUITE_ON(EmptyBatch, every_device());
TENON_SUITE_ON(KeyValueCache, compiling_devices());
TENON_SUITE_ON(LargeTable, every_device());

TEST_P(LargeTable, StaysOnTheDeviceWhileAFewRowsMove) {
  using ::testing::ElementsAre;
  const Tensor table = counting({100000, 3});
  const Tensor second = counting({100000, 1});
  const Tensor out = counting({3, 3}, 50);
  const Tensor good = values({3}, {7, 99999, 7}, TENON_I32);
  const Tensor bad = values({3}, {-1, 2, 100000}, TENON_I64);
  const auto expect_fault = [&] { refusal([&] { s_.synchronize(); }, TENON_KERNEL_FAULT); };
  const uint64_t fallbacks = device_.fallback_count();

  const Graph gather = Graph::capture(s_, [&] { ops::gather_rows_out(s_, out, table, good); });
  gather.launch(s_);
  EXPECT_THAT(read(out), ElementsAre(21, 22, 23, 299997, 299998, 299999, 21, 22, 23));
  ops::gather_rows_out(s_, out, table, bad);
  expect_fault();
  EXPECT_THAT(read(out), ElementsAre(0, 0, 0, 6, 7, 8, 0, 0, 0));
  const std::array<int64_t, 2> range = {5, 10};
  ops::gather_rows_out(s_, out, table, good, range);
  EXPECT_THAT(read(out), ElementsAre(6, 7, 8, 0, 0, 0, 6, 7, 8));

  ops::scatter_rows(s_, table, counting({3, 3}, -9), good, second, counting({3, 1}, -3));
  ops::scatter_rows(s_, table, counting({3, 3}, -20), bad);
  expect_fault();
  EXPECT_THAT(read(table.slice(0, 1, 3)), ElementsAre(3, 4, 5, -17, -16, -15));
  EXPECT_THAT(read(table.slice(0, 7, 9)), ElementsAre(-3, -2, -1, 24, 25, 26));
  EXPECT_THAT(read(second.slice(0, 6, 9)), ElementsAre(6, -1, 8));
  EXPECT_EQ(device_.fallback_count(), fallbacks);
}

TEST_P(KeyValueCache, IsStoredInOneLaunchWhateverTheTwoLayouts) {
  struct Layout {
    tenon_dtype dtype;
    int64_t width;
    int64_t pitch;
  };
  const Tensor slots = values({2}, {3, 0}, TENON_I32);
  for (const Layout v : {Layout{TENON_F16, 8, 8},
                         {TENON_F16, 8, 24},
                         {TENON_F16, 16, 16},
                         {TENON_F16, 5, 7},
                         {TENON_F32, 3, 3},
                         {TENON_F16, 0, 4}}) {
    const Tensor keys = counting({4, 8}, 0, TENON_F16);
    const Tensor padded = counting({4, v.pitch}, 0, v.dtype);
    const Tensor new_keys = counting({2, 8}, 500, TENON_F16);
    const Tensor new_values = counting({2, v.width}, 700, v.dtype);
    std::vector<double> expected_keys = read(keys);
    std::vector<double> expected_values = read(padded);
    for (const auto& [row, slot] : {std::pair(0, 3), {1, 0}}) {
      std::copy_n(read(new_keys).begin() + row * 8L, 8, expected_keys.begin() + slot * 8L);
      std::copy_n(read(new_values).begin() + row * v.width, v.width,
                  expected_values.begin() + slot * v.pitch);
    }
    const driver_counts counts = counts_in([&] {
      ops::scatter_rows(s_, keys, new_keys, slots, padded.slice(1, 0, v.width), new_values);
    });
    EXPECT_EQ(counts.launches, 1U) << type_of(new_values) << " at a pitch of " << v.pitch;
    EXPECT_EQ(read(keys), expected_keys);
    EXPECT_EQ(read(padded), expected_values);
  }
}

TEST_P(EmptyBatch, ReachesNoDriverEagerlyOrInAGraph) {
  const Tensor keys = counting({2, 2});
  const Tensor vals = counting({2, 1});
  const Tensor rows = counting({0, 2});
  const auto queue = [&] {
    for (const tenon_dtype dtype : {TENON_I32, TENON_I64}) {
      const Tensor none = counting({0}, 0, dtype);
      EXPECT_EQ(type_of(ops::gather_rows(s_, keys, none)), "f32[0, 2]");
      ops::gather_rows_out(s_, rows, keys, none, {5, 2});
      ops::scatter_rows(s_, keys, rows, none, vals, counting({0, 1}));
    }
  };
  const uint64_t fallbacks = device_.fallback_count();
  const driver_counts counts = counts_in([&] {
    queue();
    Graph::capture(s_, queue).launch(s_);
  });
  EXPECT_EQ(counts.launches + counts.copies, 0U);
  EXPECT_EQ(device_.fallback_count(), fallbacks);
  EXPECT_THAT(read(keys), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(read(vals), ElementsAre(0, 1));
}

TEST_P(EmptyBatch, IsStillCheckedEagerlyAndInAGraph) {
  const Tensor table = counting({5, 3});
  const Tensor table2 = counting({5, 3});
  const Tensor rows = counting({0, 3});
  const Tensor none = counting({0}, 0, TENON_I64);
  const Tensor floats = counting({0});
  const Tensor one_row = counting({1, 3});
  const Tensor one_index = counting({1}, 0, TENON_I64);
  const auto moved = [](const Tensor& tensor, Device to) {
    tenon_tensor view = tensor.get();
    view.device = to.get();
    return Tensor::borrow(view);
  };
  const Device stranger(GetParam() == "minimal:0" ? "sim:0" : "minimal:0");
  const auto try_each = [&] {
    EXPECT_REFUSED(ops::gather_rows(s_, table, floats), "`indices`: expected dtype i32 or i64");
    EXPECT_REFUSED(ops::scatter_rows(s_, table, rows, floats), "`indices`: expected dtype i32");
    EXPECT_REFUSED(ops::gather_rows_out(s_, one_row, table, none), "`out`: expected shape [0, 3]");
    EXPECT_REFUSED(ops::gather_rows_out(s_, rows, table, one_index),
                   "`out`: expected shape [1, 3]");
    EXPECT_REFUSED(ops::scatter_rows(s_, table, one_row, none), "`indices`: expected size 1");
    EXPECT_REFUSED(ops::scatter_rows(s_, table, rows, one_index), "`indices`: expected size 0");
    EXPECT_REFUSED(ops::scatter_rows(s_, table, rows, none, table2, one_row),
                   "`rows2`: expected size 0");
    for (const Device elsewhere : {Device(), stranger}) {
      const std::array all = {table, rows, none, table2, rows};
      for (size_t i = 0; i < all.size(); ++i) {
        std::array t = all;
        t[i] = moved(t[i], elsewhere);
        const std::string wanted = "expected a tensor on " + device_.id();
        EXPECT_REFUSED(ops::scatter_rows(s_, t[0], t[1], t[2], t[3], t[4]), wanted);
        if (i >= 3) continue;
        EXPECT_REFUSED(ops::gather_rows_out(s_, t[1], t[0], t[2]), wanted);
      }
    }
  };
  try_each();
  Graph::capture(s_, try_each);
}

}  // namespace
}  // namespace tenon::testing
