// Faults in what the vendor's kernels compute.
#include <cmath>
#include <numbers>

#include "conformance/faults/fault.hpp"

namespace tenon::reference {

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

TENON_FAULT(gather_ignores_its_range, "OP-1", "--quick --filter Values.gather_rows") {
  before(p, "gather_rows", [](Job& job) {
    if (!job.integers[3].empty()) job.integers[3][0] = 0;
  });
}

TENON_FAULT(division_by_zero_is_not_reported, "KER-9") {
  before(p, "floor_divide", [](Job& job) { job.fault_word = &job.fault_code; });
}

TENON_FAULT(bf16_rounds_ties_up, "KER-2") {
  before(p, "copy", [](Job& job) {
    if (job.views[0].dtype != TENON_BF16) return;
    job.views[0].narrow = [](double value) { return BF16::from(value * (1 + 0x1p-50)).bits; };
  });
}

TENON_FAULT(f16_subnormals_become_zero, "KER-2") {
  before(p, "copy", [](Job& job) {
    if (job.views[0].dtype != TENON_F16) return;
    job.views[0].narrow = [](double value) {
      return F16::from(std::abs(value) < 0x1p-14 ? std::copysign(0.0, value) : value).bits;
    };
  });
}

// The variance is the mean of squares less the square of the mean, in f32.
TENON_FAULT(layer_norm_cancels, "KER-2") {
  p.operators.at("layer_norm").compute = [](Job& job) {
    normalize_layers(job, [](Row row, double mean) -> double {
      float squares = 0;
      for (const double x : row) squares += static_cast<float>(x * x);
      return squares / static_cast<float>(row.size()) - static_cast<float>(mean * mean);
    });
  };
}

}  // namespace tenon::reference
