// gather_rows and scatter_rows.
#include <algorithm>

#include "ops/tests/fixture.hpp"

namespace tenon::optest {
namespace {

TENON_DEVICE_SUITE(Rows);

Ints rows_of(int64_t count, Ints row) {
  row.insert(row.begin(), count);
  return row;
}

TEST_P(Rows, MoveAsBitsInAnyDtypeAndWidth) {
  Dtypes all = kAllDtypes;
  all.insert(all.end(), {kF8, kComplex128});
  for (const Dtype dtype : pick(all, {kF8, kBf16})) {
    for (const Dtype index : pick<Dtype>({kI32, kI64}, {kI32})) {
      for (const Ints& row :
           pick<Ints>({{}, {1}, {3}, {33}, {128}, {4095}, {3, 8}}, {{33}, {128}})) {
        const Tensor table = noise(dtype, rows_of(11, row));
        check("gather_rows", {Tensor::blank(dtype, rows_of(13, row)), table,
                              Tensor::of(index, {13}, whole(0, 10, 13))});
        check("scatter_rows",
              {table, noise(dtype, rows_of(7, row)), Tensor::of(index, {7}, distinct(11, 7))});
      }
    }
  }
}

TEST_P(Rows, ManyShortRowsAllMove) {
  const Tensor table = noise(kF32, {70001, 3});
  const Tensor indices = Tensor::of(kI64, {66001}, distinct(70001, 66001));
  check("gather_rows", {Tensor::blank(kF32, {66001, 3}), table, indices});
  check("scatter_rows", {table, noise(kF32, {66001, 3}), indices});
}

TEST_P(Rows, EveryTensorMayHaveAnyLayout) {
  const Ints big = {11, 3, 16};
  const Ints part = {7, 3, 16};
  for (const Dtype dtype : pick<Dtype>({kU8, kF16, kF32}, {kF32})) {
    const Tensor indices = Tensor::of(kI64, {7}, distinct(11, 7));
    for (const Layout layout : kInputLayouts) {
      check("gather_rows", {Tensor::blank(dtype, part), noise(dtype, big, layout), indices});
      check("scatter_rows", {noise(dtype, big), noise(dtype, part, layout), indices});
    }
    for (const Layout layout : kOutputLayouts) {
      const Tensor spread = Tensor::of(kI64, {7}, distinct(11, 7), layout);
      check("gather_rows", {Tensor::blank(dtype, part, layout), noise(dtype, big), spread});
      check("scatter_rows", {noise(dtype, big, layout), noise(dtype, part), spread});
    }
  }
}

TEST_P(Rows, ABadIndexIsReportedOnceAndGathersZerosWhileTheOtherRowsMove) {
  for (const Dtype index : pick<Dtype>({kI32, kI64}, {kI64})) {
    const Number aliases = index == kI64 ? 0x1p32L + 1 : 1 << 30;
    // The last is good: the stream works on, with no fault left over.
    for (const Number bad : {-1.0L, 11.0L, lowest(index), highest(index), aliases, 5.0L}) {
      const Tensor indices = Tensor::of(index, {4}, {10, bad, 0, 3});
      check("gather_rows", {noise(kF32, {4, 3}), noise(kF32, {11, 3}), indices});
      check("scatter_rows", {noise(kF32, {11, 3}), noise(kF32, {4, 3}), indices});
    }
  }
}

TEST_P(Rows, AFaultStaysOnItsOwnStream) {
  const Call call(rig(), "gather_rows",
                  {noise(kF32, {1, 3}), noise(kF32, {2, 3}), Tensor::of(kI64, {1}, {2})});
  call.load();
  call.issue();
  const Rig other(rig().device());
  report(Call(other, "gather_rows",
              {noise(kF32, {1, 3}), noise(kF32, {2, 3}), Tensor::of(kI64, {1}, {1})})
             .run());
  report(call.verify());
}

TEST_P(Rows, ARangeGivesZerosOutsideItAndNoFault) {
  const Tensor indices =
      Tensor::of(kI64, {10}, {99, 100, 103, 107, 108, 110, 0, -1, lowest(kI64), highest(kI64)});
  for (const Ints& range : {Ints{100, 8}, {100, 11}, {0, 11}, {100, 0}}) {
    check("gather_rows", {noise(kF32, {10, 3}), noise(kF32, {11, 3}), indices, range});
  }
}

TEST_P(Rows, ScatterWritesASecondPair) {
  for (const Ints& row : pick<Ints>({{2, 16}, {5}}, {{2, 16}})) {
    for (const Number last : {3, 11}) {
      check("scatter_rows", {noise(kF16, {11, 2, 16}), noise(kF16, {3, 2, 16}),
                             Tensor::of(kI32, {3}, {10, 0, last}),
                             noise(kF16, rows_of(11, row), kRagged), noise(kF16, rows_of(3, row))});
    }
  }
}

TEST_P(Rows, TheSecondPairMayHaveAnotherDtypeAndAnyLayoutOrRank) {
  const Tensor indices = Tensor::of(kI64, {3}, {10, 0, 4});
  for (const Dtype dtype : pick<Dtype>({kU8, kF32, kComplex128}, {kU8})) {
    for (const Layout layout : pick(kOutputLayouts, {kGapped})) {
      for (const Ints& row : {Ints{}, {3, 400}, {2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3}}) {
        check("scatter_rows",
              {noise(kF16, rows_of(11, row)), noise(kF16, rows_of(3, row)), indices,
               noise(dtype, {11, 1, 1, 2, 700}, layout), noise(dtype, {3, 1, 1, 2, 700})});
      }
    }
  }
}

TEST_P(Rows, ARepeatedIndexStoresTheLastOfItsRows) {
  for (const int64_t count : {2, 32, 33, 20000}) {
    // In the taller table, different indices meet in the kernel's hash table.
    for (const int64_t height : {3, 70001}) {
      Numbers indices = whole(0, height - 1, count / 2);
      const Numbers again = indices;
      indices.insert(indices.end(), again.rbegin(), again.rend());
      if (count == 33) indices.push_back(-1);
      check("scatter_rows", {noise(kI32, {height, 3}), noise(kI32, {count, 3}),
                             Tensor::of(kI64, {count}, indices, kGapped), noise(kI32, {height}),
                             noise(kI32, {count})});
    }
  }
}

TEST_P(Rows, ATableMayBePermutedInPlace) {
  const Tensor table = noise(kF32, {300, 3});
  const Tensor indices = Tensor::of(kI64, {300}, distinct(300, 300));
  check("gather_rows", {table, table, indices});
  check("scatter_rows", {table, table, indices});
}

}  // namespace
}  // namespace tenon::optest
