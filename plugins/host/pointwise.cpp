// The pointwise operators: read a tile of each input as the compute type, run one loop, write.
#include <tenon/helpers/pointwise.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "convert.hpp"
#include "element_loops.hpp"
#include "kernels.hpp"
#include "walk.hpp"

namespace tenon::host {
namespace {

constexpr uint32_t kMaxInputs = 3;

// The arguments after `out` that the call has.
struct Inputs {
  explicit Inputs(const tenon_call& call) {
    for (uint32_t arg = 1; arg < call.arg_count; ++arg) {
      if (optional_tensor(call, arg) != nullptr) args[count++] = arg;
    }
  }

  std::array<uint32_t, kMaxInputs> args{};
  uint32_t count = 0;
};

Loops<kMaxInputs + 1> loops_of(const tenon_call& call, const Inputs& inputs) {
  std::array<const tenon_tensor*, kMaxInputs + 1> tensors{&tensor(call, 0)};
  for (uint32_t i = 0; i < inputs.count; ++i) tensors[i + 1] = &tensor(call, inputs.args[i]);
  return Loops<kMaxInputs + 1>::over(tensors);
}

// Relative to `add`. It only decides when threads are worth it.
int64_t cost_of(Op op, PointwiseRule rule) {
  const bool slow = op == Op::floor_divide || op == Op::remainder || op == Op::pow;
  return slow || (rule == PointwiseRule::FLOAT && op != Op::div) ? 8 : 1;
}

template <class T>
bool has_zero(const void* values, int64_t count) {
  const auto* first = static_cast<const T*>(values);
  return std::find(first, first + count, 0) != first + count;
}

class Pointwise {
 public:
  Pointwise(const tenon_call& call, Op op, PointwiseRule rule)
      : inputs_(call), walk_(loops_of(call, inputs_)), cost_(cost_of(op, rule)) {
    const PointwiseDtypes dtypes = pointwise_dtypes(rule, call, op == Op::where ? 2 : 1);
    const tenon_dtype compute = compute_dtype(dtypes.computed);
    tenon_dtype produced = rule == PointwiseRule::PREDICATE ? tenon_dtype{TENON_BOOL} : compute;
    if (op == Op::bitwise_not && dtypes.promoted == TENON_BOOL) {
      op = Op::logical_not;
      produced = TENON_BOOL;
    } else if (op == Op::clamp && inputs_.count == 2) {
      op = inputs_.args[1] == 2 ? Op::maximum : Op::minimum;
    }
    loop_ = element_loop(op, compute);
    if ((op == Op::floor_divide || op == Op::remainder) && !is_float(compute)) {
      has_zero_divisor_ = compute == TENON_I32 ? has_zero<int32_t> : has_zero<int64_t>;
    }
    writer_ = Writer(dtypes.result, produced);

    const int64_t length = walk_.line_length();
    const auto is_ready = [&](uint32_t index, const tenon_tensor& operand, tenon_dtype wanted) {
      return operand.dtype == wanted && (length == 1 || walk_.strides()[index] == 1) &&
             reinterpret_cast<uintptr_t>(operand.address) % element_bytes(wanted) == 0;
    };
    bool direct = length < 2 * kGrain / cost_ && is_ready(0, tensor(call, 0), produced);
    for (uint32_t i = 0; i < inputs_.count; ++i) {
      const tenon_tensor& input = tensor(call, inputs_.args[i]);
      const tenon_dtype through = op == Op::where && i == 0 ? input.dtype : dtypes.computed;
      readers_[i] = Reader(input.dtype, through, compute);
      direct = direct && through == compute && is_ready(i + 1, input, compute);
    }
    direct_count_ = direct ? length : 0;
  }

  void run(const tenon_call& call) const {
    Addresses inputs;
    for (uint32_t i = 0; i < inputs_.count; ++i) inputs[i] = tensor(call, inputs_.args[i]).address;
    std::atomic<bool> fault = false;
    if (direct_count_ != 0) {
      compute(tensor(call, 0).address, inputs, direct_count_, fault);
    } else {
      run_tiles(tensor(call, 0).address, inputs, fault);
    }
    if (fault.load(std::memory_order_relaxed)) report_fault(call);
  }

 private:
  using Addresses = std::array<const void*, kMaxInputs>;

  // The divisors are looked at first, as `out` may be where they are.
  void compute(void* out, const Addresses& inputs, int64_t count, std::atomic<bool>& fault) const {
    if (has_zero_divisor_ != nullptr && has_zero_divisor_(inputs[1], count)) {
      fault.store(true, std::memory_order_relaxed);
    }
    loop_(out, inputs.data(), count);
  }

  [[gnu::noinline]] void run_tiles(void* out, const Addresses& inputs,
                                   std::atomic<bool>& fault) const {
    const auto& strides = walk_.strides();
    walk_.run(cost_, [&](const auto& offsets, int64_t count) {
      std::array<Tile, kMaxInputs + 1> tiles;
      Addresses ready;
      for (uint32_t i = 0; i < inputs_.count; ++i) {
        ready[i] = readers_[i].read(inputs[i], offsets[i + 1], strides[i + 1], count, tiles[i + 1]);
      }
      writer_.produce(out, offsets[0], strides[0], count, tiles[0],
                      [&](void* to) { compute(to, ready, count, fault); });
    });
  }

  Inputs inputs_;
  ElementLoop loop_;
  bool (*has_zero_divisor_)(const void* divisors, int64_t count) = nullptr;  // For integers.
  int64_t direct_count_;  // If not 0, the loop can run on the tensors themselves, on one thread.
  Walk<kMaxInputs + 1> walk_;
  int64_t cost_;
  std::array<Reader, kMaxInputs> readers_;
  Writer writer_;
};

}  // namespace

void add_pointwise(KernelList& list) {
#define TENON_HOST_ADD(name, rule) list.add<Pointwise, Op::name, PointwiseRule::rule>(#name);
  TENON_UNARY_OPERATORS(TENON_HOST_ADD)
  TENON_BINARY_OPERATORS(TENON_HOST_ADD)
  TENON_HOST_ADD(where, ANY)
  TENON_HOST_ADD(clamp, NUMBER)
#undef TENON_HOST_ADD
}

}  // namespace tenon::host
