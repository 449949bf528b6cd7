#include "tile_units.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tile_loop.hpp"

#define WITH_AVX512 [[gnu::target("avx512f,avx512bw")]]

namespace tenon::host {
namespace {

using tiles::kRows;
using tiles::Pairs;

struct Narrowing {
  WITH_AVX512 static void narrow(uint16_t* to, const float* from) {
    Pairs low, high, both;
    std::memcpy(&low, from, sizeof(low));
    std::memcpy(&high, from + kRows, sizeof(high));
    asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both) : "v"(low), "v"(high));
    std::memcpy(to, &both, sizeof(both));
  }
};

// GCC's intrinsics do not tell the compiler that they read memory.
class Amx : public Narrowing {
 public:
  Amx() {
    struct alignas(64) Shapes {
      uint8_t palette = 1, reserved[15] = {};
      uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Shapes kShapes;
    asm volatile("ldtilecfg %0" : : "m"(kShapes));
  }
  // Else each switch of threads would save 8 KiB of them, and the core could not sleep deeply.
  ~Amx() { asm volatile("tilerelease"); }
  Amx(const Amx&) = delete;
  Amx& operator=(const Amx&) = delete;

  template <int kTile>
  void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
  }
  template <int kTile>
  void load(const void* from, int64_t pitch) {
    asm volatile("tileloadd (%1,%2,1), %%tmm%c0" : : "i"(kTile), "r"(from), "r"(pitch) : "memory");
  }
  template <int kTile>
  void store(void* to, int64_t pitch) {
    asm volatile("tilestored %%tmm%c0, (%1,%2,1)" : : "i"(kTile), "r"(to), "r"(pitch) : "memory");
  }
  template <int kSums, int kLeft, int kRight>
  void add() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kLeft), "i"(kRight));
  }
};

// Some rows of the sums at a time, with two vectors for each.
struct PairVectors : Narrowing {
  static constexpr int64_t kRowsHeld = 8;

  WITH_AVX512 [[gnu::noinline]] static void multiply(const tiles::Square& square) {
    for (int64_t top = 0; top < square.rows; top += kRowsHeld) {
      const auto at = [top](const Matrix& matrix, int64_t i) {
        return static_cast<float*>(matrix.start) + (top + i / 2) * matrix.row_stride +
               i % 2 * kRows;
      };
      Pairs sums[2 * kRowsHeld];
#pragma GCC unroll 16
      for (int64_t i = 0; i < 2 * kRowsHeld; ++i) {
        Pairs first = {};
        if (square.from.start != nullptr) std::memcpy(&first, at(square.from, i), sizeof(first));
        sums[i] = first;
      }
      for (int64_t step = 0; step < square.steps; ++step) {
        const tiles::Packed &a = square.a[step], &b = square.b[step];
#pragma GCC unroll 2
        for (int64_t p = 0; p < kRows; ++p) {
#pragma GCC unroll 16
          for (int64_t i = 0; i < 2 * kRowsHeld; ++i) {
            uint32_t pair = 0;
            Pairs line, sum = sums[i];
            std::memcpy(&pair, &a.rows[top + i / 2][2 * p], sizeof(pair));
            std::memcpy(&line, b.rows[i % 2 * kRows + p], sizeof(line));
            asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(Pairs{} + pair), "v"(line));
            sums[i] = sum;
          }
        }
        if (top == 0) square.next.fetch(step * kTileSquare);
      }
#pragma GCC unroll 16
      for (int64_t i = 0; i < 2 * kRowsHeld; ++i) {
        const Pairs last = sums[i];
        std::memcpy(at(square.to, i), &last, sizeof(last));
      }
    }
  }
};

// All that it calls is inlined, and so compiled for these vectors.
template <class Unit>
WITH_AVX512 [[gnu::flatten]] void multiply_on(const TileProduct& product) {
  tiles::multiply<Unit>(product);
}

bool has_pair_vectors() {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512bf16");
}

}  // namespace

// Linux refuses if it is older than 5.16, or if a thread has a stack for signals that could not
// hold the registers. Once it agrees, it refuses such stacks instead.
TileLoop amx_loop() {
  constexpr uint32_t kTilesOfBf16 = 1U << 24 | 1U << 22;
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  uint32_t a = 0, b = 0, c = 0, d = 0;
  const bool granted = has_pair_vectors() && __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 &&
                       (d & kTilesOfBf16) == kTilesOfBf16 &&
                       syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return granted ? multiply_on<tiles::OnTiles<Amx>> : nullptr;
}

TileLoop pair_vector_loop() { return has_pair_vectors() ? multiply_on<PairVectors> : nullptr; }

}  // namespace tenon::host
#else
namespace tenon::host {

TileLoop amx_loop() { return nullptr; }
TileLoop pair_vector_loop() { return nullptr; }

}  // namespace tenon::host
#endif
