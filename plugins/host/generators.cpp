// uniform, normal, random_integers and dropout: each element follows from its row-major index.
#include <tenon/helpers/philox.h>
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include <algorithm>
#include <cstdint>

#include "convert.hpp"
#include "kernels.hpp"
#include "ops/families/random/draws.hpp"
#include "thread_pool.hpp"
#include "totals.hpp"
#include "vector_loops.hpp"

namespace tenon::host {
namespace {

template <class T>
int64_t blocks_of(int64_t count) {
  return std::is_integral_v<T> ? count
                               : static_cast<int64_t>(tenon_philox_blocks(kDtypeOf<T>, count));
}

// Draws for the elements of tensors of one shape in row-major order, whatever their strides.
template <size_t kTensors>
class RowMajorDraws {
 public:
  explicit RowMajorDraws(const std::array<const tenon_tensor*, kTensors>& tensors)
      : count_(element_count(*tensors[0])),
        lines_(Loops<kTensors>::over(tensors)),
        line_(lines_.merge().pop()) {}

  int64_t stride(size_t operand) const { return line_.strides[operand]; }

  // Calls `use(offsets, count, draws)` for runs of at most kTile elements, and advances the state.
  template <class T, class Use>
  void run(RandomLoop<T> loop, const Distribution& distribution, const tenon_tensor& state,
           const Use& use) const {
    auto* words = static_cast<uint64_t*>(state.address);
    uint64_t& counter = words[state.strides[0]];
    parallel_for(divide_up(count_, kTile), kTile * 16, [&](int64_t begin, int64_t end) {
      T tile[kTile];
      for (int64_t first = begin * kTile; first < end * kTile; first += kTile) {
        const int64_t count = std::min(kTile, count_ - first);
        loop(tile, distribution, *words, counter + blocks_of<T>(first), blocks_of<T>(count));
        for (int64_t done = 0, step = 0; done < count; done += step) {
          const int64_t column = (first + done) % line_.size;
          auto offsets = lines_.offsets((first + done) / line_.size);
          for (size_t i = 0; i < kTensors; ++i) offsets[i] += column * stride(i);
          step = std::min(count - done, line_.size - column);
          use(offsets, step, tile + done);
        }
      }
    });
    counter += blocks_of<T>(count_);
  }

 private:
  int64_t count_;
  Loops<kTensors> lines_;
  Loops<kTensors>::Axis line_;
};

class Random {
 public:
  Random(const tenon_call& call, bool normal) : draws_({&tensor(call, 0)}) {
    const double first = call.args[2].as.real;
    const double second = call.args[3].as.real;
    distribution_.normal = normal;
    if (normal) {
      distribution_.mean = first;
      distribution_.stddev = second;
    } else {
      distribution_.f32 = tenon_uniform_range_f32(tensor(call, 0).dtype, first, second);
      distribution_.f64 = tenon_uniform_range(TENON_F64, first, second);
    }
  }

  void run(const tenon_call& call) const {
    const tenon_tensor& out = tensor(call, 0);
    const auto draw = [&]<class T>(RandomLoop<T> loop) {
      const Writer writer(out.dtype, kDtypeOf<T>);
      draws_.run(loop, distribution_, tensor(call, 1),
                 [&](const auto& at, int64_t count, const T* values) {
                   writer.write(out.address, at[0], draws_.stride(0), count, values);
                 });
    };
    if (out.dtype == TENON_F64) {
      draw(vector_loops().f64_random);
    } else {
      draw(vector_loops().f32_random);
    }
  }

 private:
  RowMajorDraws<1> draws_;
  Distribution distribution_{};
};

class RandomIntegers {
 public:
  explicit RandomIntegers(const tenon_call& call) : draws_({&tensor(call, 0)}) {}

  void run(const tenon_call& call) const {
    const tenon_tensor& out = tensor(call, 0);
    const auto bound = [&](uint32_t arg) {
      return load_as<int64_t>(tensor(call, arg).address, tensor(call, arg).dtype);
    };
    const int64_t low = bound(2), high = bound(3);
    const bool is_good =
        low <= high && visit_dtype(out.dtype, [&]<class T>(T) {
          return cast<int64_t>(cast<T>(low)) == low && cast<int64_t>(cast<T>(high)) == high;
        });
    const auto first = static_cast<uint64_t>(low);
    const Writer writer(out.dtype, TENON_I64);
    draws_.run(vector_loops().i64_random,
               is_good ? Distribution{.low = first, .choices = high - first + 1}
                       : Distribution{.choices = 1},
               tensor(call, 1), [&](const auto& at, int64_t count, const int64_t* values) {
                 writer.write(out.address, at[0], draws_.stride(0), count, values);
               });
    if (!is_good) report_fault(call);
  }

 private:
  RowMajorDraws<1> draws_;
};

class Dropout {
 public:
  explicit Dropout(const tenon_call& call)
      : draws_({&tensor(call, 0), optional_tensor(call, 1), &tensor(call, 2)}),
        rule_(call.args[4].as.real) {}

  void run(const tenon_call& call) const {
    tensor(call, 0).dtype == TENON_F64 ? run_in<double>(call) : run_in<float>(call);
  }

 private:
  template <class T>
  void run_in(const tenon_call& call) const {
    const tenon_tensor& out = tensor(call, 0);
    const tenon_tensor* mask = optional_tensor(call, 1);
    const Reader reader(out.dtype, kDtypeOf<T>);
    const Writer writer(out.dtype, kDtypeOf<T>);
    const Writer flag_writer(TENON_BOOL, TENON_BOOL);
    const auto drop = [&](const auto& at, int64_t count, const float* units) {
      Tile given, result;
      uint8_t flags[kTile];
      const auto* in = static_cast<const T*>(
          reader.read(tensor(call, 2).address, at[2], draws_.stride(2), count, given));
      writer.produce(out.address, at[0], draws_.stride(0), count, result, [&](void* to) {
        const float kept = rule_.kept;
        const auto scale = static_cast<T>(rule_.scale);
        for (int64_t i = 0; i < count; ++i) {
          flags[i] = units[i] < kept;
          static_cast<T*>(to)[i] = in[i] * (units[i] < kept ? scale : 0);
        }
      });
      if (mask != nullptr) flag_writer.write(mask->address, at[1], draws_.stride(1), count, flags);
    };
    draws_.run(vector_loops().f32_random, units_, tensor(call, 3), drop);
  }

  RowMajorDraws<3> draws_;
  ops::kernels::DropoutRule rule_;
  Distribution units_{.f32 = tenon_uniform_range_f32(TENON_F32, 0, 1)};
};

}  // namespace

void add_generators(KernelList& list) {
  list.add<Random, false>("uniform");
  list.add<Random, true>("normal");
  list.add<RandomIntegers>("random_integers");
  list.add<Dropout>("dropout");
}

}  // namespace tenon::host
