// uniform and normal: each element follows from its row-major index.
#include <tenon/helpers/philox.h>
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include <algorithm>
#include <cstdint>

#include "convert.hpp"
#include "kernels.hpp"
#include "thread_pool.hpp"
#include "totals.hpp"
#include "vector_loops.hpp"

namespace tenon::host {
namespace {

// Writes an output in row-major order, whatever its strides.
class RowMajorOutput {
 public:
  explicit RowMajorOutput(const tenon_tensor& out)
      : count_(element_count(out)), lines_(Loops<1>::over({&out})), line_(lines_.merge().pop()) {
    visit_tile_type(out.dtype, [&]<class T>(T) { writer_ = Writer(out.dtype, kDtypeOf<T>); });
  }

  // `make(tile, first, count)` gives the elements from `first` on, which is a multiple of kTile.
  template <class T, class Make>
  void generate(void* out, int64_t cost, const Make& make) const {
    parallel_for(divide_up(count_, kTile), kTile * cost, [&](int64_t begin, int64_t end) {
      T tile[kTile];
      for (int64_t first = begin * kTile; first < end * kTile; first += kTile) {
        const int64_t count = std::min(kTile, count_ - first);
        make(tile, first, count);
        for (int64_t done = 0, step = 0; done < count; done += step) {
          const int64_t column = (first + done) % line_.size;
          const int64_t start = lines_.offsets((first + done) / line_.size)[0];
          step = std::min(count - done, line_.size - column);
          writer_.write(out, start + column * line_.strides[0], line_.strides[0], step,
                        tile + done);
        }
      }
    });
  }

 private:
  int64_t count_;
  Loops<1> lines_;
  Loops<1>::Axis line_;
  Writer writer_;
};

class Random {
 public:
  Random(const tenon_call& call, bool normal) : output_(tensor(call, 0)) {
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
    auto* state = static_cast<uint64_t*>(tensor(call, 1).address);
    const uint64_t seed = *state;
    uint64_t& counter = state[tensor(call, 1).strides[0]];
    const auto draw = [&]<class T>(RandomLoop<T> loop) {
      output_.generate<T>(out.address, 16, [&](T* tile, int64_t first, int64_t count) {
        loop(tile, distribution_, seed, counter + tenon_philox_blocks(out.dtype, first),
             static_cast<int64_t>(tenon_philox_blocks(out.dtype, count)));
      });
    };
    if (out.dtype == TENON_F64) {
      draw(vector_loops().f64_random);
    } else {
      draw(vector_loops().f32_random);
    }
    counter += tenon_philox_blocks(out.dtype, element_count(out));
  }

 private:
  RowMajorOutput output_;
  Distribution distribution_{};
};

}  // namespace

void add_generators(KernelList& list) {
  list.add<Random, false>("uniform");
  list.add<Random, true>("normal");
}

}  // namespace tenon::host
