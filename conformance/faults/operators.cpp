// Faults of the vendor's own kernels.
#include <cmath>
#include <numbers>

#include "conformance/faults/fault.hpp"

namespace tenon::reference {
namespace {

// Gives an operator's kernel a job that has been tampered with.
void before(Plugin& p, const char* op, void (*tamper)(Job&)) {
  p.operators.at(op).compute = [tamper, compute = p.operators.at(op).compute](Job& job) {
    tamper(job);
    compute(job);
  };
}

}  // namespace

// ---- Values ----

TENON_FAULT(bf16_is_truncated, "KER-2") {
  before(p, "copy", [](Job& job) {
    if (job.views[0].dtype != TENON_BF16) return;
    job.views[0].narrow = [](double value) {
      return static_cast<uint16_t>(std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16);
    };
  });
}

TENON_FAULT(f16_saturates, "KER-2") {
  before(p, "add", [](Job& job) {
    if (job.views[0].dtype != TENON_F16) return;
    job.views[0].narrow = [](double value) {
      return F16::from(std::isinf(value) ? value : std::clamp(value, -65504.0, 65504.0)).bits;
    };
  });
}

TENON_FAULT(maximum_drops_nan, "KER-2") {
  p.operators.at("maximum").compute = [](Job& job) { combine(job, fmaxf); };
}

TENON_FAULT(gelu_is_approximated, "KER-2") {
  p.operators.at("gelu").compute = [](Job& job) {
    Values values = job.views[1].read();
    for (double& x : values) {
      x *= (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
    }
    job.views[0].write(values);
  };
}

TENON_FAULT(floor_divide_rounds_to_zero, "KER-2") {
  p.operators.at("floor_divide").compute = [](Job& job) {
    Values a = job.views[1].like(job.views[0]).read();
    const Values b = job.views[2].like(job.views[0]).read();
    for (size_t i = 0; i < a.size(); ++i) a[i] = b[i] == 0 ? 0 : std::trunc(a[i] / b[i]);
    job.views[0].write(a);
  };
}

TENON_FAULT(sum_accumulates_in_half, "KER-2") {
  p.operators.at("sum").compute = [](Job& job) {
    static thread_local tenon_dtype dtype = TENON_NO_DTYPE;
    dtype = job.views[0].dtype;
    reduce(job, [](Row row) {
      double sum = 0;
      for (const double x : row) {
        sum = dtype == TENON_F16 ? cast<double>(F16::from(sum + x)) : sum + x;
      }
      return sum;
    });
  };
}

TENON_FAULT(argmax_takes_the_last, "KER-2") {
  p.operators.at("argmax").compute = [](Job& job) {
    reduce(job, [](Row row) {
      size_t best = 0;
      for (size_t i = 1; i < row.size() && !std::isnan(row[best]); ++i) {
        if (row[i] >= row[best] || std::isnan(row[i])) best = i;
      }
      return static_cast<double>(best);
    });
  };
}

// It does not subtract the greatest value first.
TENON_FAULT(softmax_overflows, "KER-2") {
  p.operators.at("softmax").compute = [](Job& job) {
    transform_rows(job, [](Row row) {
      float sum = 0;
      for (const double x : row) sum += std::exp(static_cast<float>(x));
      for (double& x : row) x = std::exp(static_cast<float>(x)) / sum;
    });
  };
}

TENON_FAULT(layer_norm_has_a_fixed_epsilon, "KER-2") {
  before(p, "layer_norm", [](Job& job) { job.reals[4] = 1e-5; });
}

TENON_FAULT(matmul_forgets_the_bias, "KER-2") {
  before(p, "matmul", [](Job& job) { job.views[3] = {}; });
}

// As tensor cores do by default: f32 operands keep 10 bits.
TENON_FAULT(matmul_uses_tf32, "KER-2") {
  p.operators.at("matmul").compute = [](Job& job) {
    std::array<std::vector<float>, 3> rounded;
    for (const int i : {1, 2}) {
      View& operand = job.views[i];
      for (const double x : operand.read()) {
        const auto bits = std::bit_cast<uint32_t>(static_cast<float>(x));
        rounded[i].push_back(std::bit_cast<float>((bits + 0x1000) & ~0x1fffU));
      }
      operand.address = rounded[i].data();
      operand.dtype = TENON_F32;
      set_dense_strides(operand);
    }
    correct().operators.at("matmul").compute(job);
  };
}

// ---- Layouts and shapes ----

// It checks only that the input has no gaps, and not their order.
TENON_FAULT(strides_are_ignored, "KER-3") {
  before(p, "gelu", [](Job& job) {
    View& in = job.views[1];
    int64_t last = 0;
    for (uint32_t axis = 0; axis < in.rank; ++axis) last += (in.shape[axis] - 1) * in.strides[axis];
    if (last >= in.count() - 1) set_dense_strides(in);
  });
}

TENON_FAULT(negative_strides_lose_their_sign, "KER-3") {
  before(p, "softmax", [](Job& job) {
    View& in = job.views[1];
    for (uint32_t axis = 0; axis < in.rank; ++axis) {
      if (in.strides[axis] >= 0) continue;
      const int64_t lowest = (in.shape[axis] - 1) * in.strides[axis] * element_bytes(in.dtype);
      in.address = static_cast<std::byte*>(in.address) + lowest;
      in.strides[axis] *= -1;
    }
  });
}

TENON_FAULT(matmul_skips_an_empty_product, "KER-4") {
  p.operators.at("matmul").compute = [](Job& job) {
    if (job.views[1].size(-1) > 0) correct().operators.at("matmul").compute(job);
  };
}

// A row longer than a block of 256 loses its partial last block.
TENON_FAULT(sum_drops_the_last_block, "KER-4") {
  p.operators.at("sum").compute = [](Job& job) {
    reduce(job,
           [](Row row) { return total(row.size() > 256 ? row.first(row.size() & ~255UL) : row); });
  };
}

// It stores four elements at a time.
TENON_FAULT(kernel_writes_past_the_end, "KER-10") {
  before(p, "add", [](Job& job) {
    const View& out = job.views[0];
    if (!is_dense(out) || out.count() % 4 == 0) return;
    const int64_t bytes = element_bytes(out.dtype);
    std::memset(out.at(0) + out.count() * bytes, 0, (4 - out.count() % 4) * bytes);
  });
}

// It clears the output, and then adds each operand to it.
TENON_FAULT(kernel_breaks_in_place, "KER-13") {
  before(p, "add", [](Job& job) { job.views[0].write(Values(job.views[0].count())); });
}

// ---- The kernel's side of the contract ----

TENON_FAULT(declines_after_writing, "KER-5") {
  p.kernel.run = [](void* self, void* state, const tenon_call* call) {
    const tenon_status status = correct().kernel.run(self, state, call);
    if (status != TENON_OK || call->args[0].as.tensor->dtype != TENON_F16) return status;
    return fail(TENON_DECLINED, "the last pass has no f16");
  };
}

TENON_FAULT(prepare_keeps_an_address, "KER-6") {
  p.kernel.prepare = [](void* self, const tenon_call* call, void** state) {
    *state = call->args[0].as.tensor->address;
    return correct().kernel.prepare(self, call, nullptr);
  };
  p.kernel.run = [](void* self, void* state, const tenon_call* call) {
    std::vector<tenon_arg> args(call->args, call->args + call->arg_count);
    tenon_tensor out = *args[0].as.tensor;
    out.address = state;
    args[0].as.tensor = &out;
    tenon_call stale = *call;
    stale.args = args.data();
    return correct().kernel.run(self, nullptr, &stale);
  };
}

TENON_FAULT(kernel_ignores_its_stream, "KER-7") {
  p.kernel.run = [](void* self, void* state, const tenon_call* call) {
    tenon_call elsewhere = *call;
    elsewhere.native_stream = nullptr;
    return correct().kernel.run(self, state, &elsewhere);
  };
}

TENON_FAULT(host_scalar_is_read_late, "KER-8") {
  p.kernel.run = [](void* self, void*, const tenon_call* call) -> tenon_status {
    const auto* op = static_cast<const Operator*>(self);
    Job job = make_job(*op, *call);
    for (size_t i = 0; i < job.views.size(); ++i) {
      View& view = job.views[i];
      if (view && view.device != call->device) view.address = call->args[i].as.tensor->address;
    }
    perform(static_cast<Queue*>(call->native_stream), [op, job]() mutable { op->compute(job); });
    return TENON_OK;
  };
}

TENON_FAULT(bad_index_is_not_reported, "KER-9") {
  before(p, "gather_rows", [](Job& job) { job.fault_word = &job.fault_code; });
}

TENON_FAULT(kernel_state_leaks, "KER-12") {
  p.kernel.prepare = [](void* self, const tenon_call* call, void** state) {
    const tenon_status status = correct().kernel.prepare(self, call, state);
    if (status == TENON_OK) *state = new tenon_tensor(*call->args[0].as.tensor);
    return status;
  };
}

// Each call fills one block, and then hands it to the driver.
TENON_FAULT(kernels_share_an_argument_block, "THR-3") {
  p.kernel.run = [](void* self, void*, const tenon_call* call) -> tenon_status {
    static Job block;
    static std::mutex mutex;
    const auto* op = static_cast<const Operator*>(self);
    std::unique_lock lock(mutex);
    block = make_job(*op, *call);
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(50));  // The driver is entered.
    lock.lock();
    perform(static_cast<Queue*>(call->native_stream),
            [op, job = block]() mutable { op->compute(job); });
    return TENON_OK;
  };
}

// ---- Seen through the core ----

TENON_FAULT(strides_have_32_bits, "OP-7", "--filter OP-7") {
  for (const auto& [name, op] : correct().operators) {
    before(p, name.c_str(), [](Job& job) {
      for (View& view : job.views) {
        for (int64_t& stride : view.strides) stride = static_cast<int32_t>(stride);
      }
    });
  }
}

TENON_FAULT(gather_ignores_its_range, "OP-1", "--quick --filter Values.gather_rows") {
  before(p, "gather_rows", [](Job& job) {
    if (!job.integers[3].empty()) job.integers[3][0] = 0;
  });
}

}  // namespace tenon::reference
