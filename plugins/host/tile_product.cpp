#include "tile_product.hpp"

#include <algorithm>

#include "plugins/common/switches.hpp"
#include "product.hpp"
#include "thread_pool.hpp"
#include "tile_units.hpp"
#include "workspace.hpp"

namespace tenon::host {
namespace {

// A piece of the left factor fits half of the second-level cache, and 32 columns of the right one
// fit the first.
constexpr int64_t kMostTileDepth = 768, kMostTileRows = 512;

// Intel's CPUs have the vectors too, but take at least as long over them as over floats.
TileLoop quickest_tile_loop() {
  if (const TileLoop amx = plugin::is_switched_on("TENON_HOST_AMX") ? amx_loop() : nullptr)
    return amx;
#ifdef __x86_64__
  if (__builtin_cpu_is("amd")) return pair_vector_loop();
#endif
  return nullptr;
}

// Of `count` elements that are `stride` apart.
std::span<const int64_t> offsets_by(Workspace& workspace, int64_t count, int64_t stride) {
  auto* offsets = workspace.take<int64_t>(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * stride;
  return {offsets, offsets + count};
}

int64_t even_tile_share(int64_t size, int64_t most) {
  return std::min(size, round_up(divide_up(size, divide_up(size, most)), kTileSquare));
}

}  // namespace

TileLoop tile_loop_for(int64_t m, int64_t n, int64_t k, tenon_dtype left, tenon_dtype right) {
  constexpr double kLeastWork = 1 << 14;
  if (left != TENON_BF16 || right != TENON_BF16 || std::min(m, n) <= kThinRows ||
      static_cast<double>(m) * static_cast<double>(n) * static_cast<double>(k) < kLeastWork) {
    return nullptr;
  }
  static const TileLoop loop = quickest_tile_loop();
  return loop;
}

void multiply_in_tiles(TileLoop loop, const Matrix& result, const Matrix& addend, int64_t m,
                       int64_t n, int64_t k, const Matrix& a, const Matrix& b) {
  const int64_t depth = even_tile_share(k, kMostTileDepth);
  const int64_t height = even_tile_share(m, kMostTileRows);
  Workspace workspace;
  const std::span rows = offsets_by(workspace, height, a.row_stride);
  const std::span columns = offsets_by(workspace, n, b.column_stride);
  const std::span a_terms = offsets_by(workspace, depth, a.column_stride);
  const std::span b_terms = offsets_by(workspace, depth, b.row_stride);
  const int64_t pitch = round_up(n, kTileSquare) + 16;  // So that rows fall in all cache sets.
  const Matrix partial = dense_matrix(workspace.take<float>(k > depth ? height * pitch : 0), pitch);
  const auto start_of = [](const Matrix& part) { return static_cast<const uint16_t*>(part.start); };
  for (int64_t top = 0; top < m; top += height) {
    Matrix so_far = addend.start != nullptr ? addend.from(top, 0) : addend;
    for (int64_t done = 0; done < k; done += depth, so_far = partial) {
      const int64_t terms = std::min(depth, k - done);
      loop({done + terms == k ? result.from(top, 0) : partial,
            so_far,
            {start_of(a.from(top, done)), rows.first(std::min(height, m - top)),
             a_terms.first(terms)},
            {start_of(b.from(done, 0)), columns, b_terms.first(terms)}});
    }
  }
}

}  // namespace tenon::host
