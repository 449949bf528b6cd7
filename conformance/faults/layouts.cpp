// Faults in where the vendor's kernels read and write.
#include "conformance/faults/fault.hpp"

namespace tenon::reference {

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

// It launches at most 256 blocks of 256 threads, with no loop over the rest.
TENON_FAULT(grid_has_a_fixed_limit, "KER-4") {
  before(p, "gelu", [](Job& job) {
    if (job.views[0].count() <= int64_t{256} * 256) return;
    for (View& view : job.views) {
      if (view.rank > 0) --view.shape[view.rank - 1];
    }
  });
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

TENON_FAULT(strides_have_32_bits, "OP-7", "--filter OP-7") {
  for (const auto& [name, op] : correct().operators) {
    before(p, name.c_str(), [](Job& job) {
      for (View& view : job.views) {
        for (int64_t& stride : view.strides) stride = static_cast<int32_t>(stride);
      }
    });
  }
}

// Its argument block has room for six axes.
TENON_FAULT(kernel_drops_high_ranks, "KER-4") {
  before(p, "add", [](Job& job) {
    View& out = job.views[0];
    if (out.rank <= 6) return;
    for (View& view : job.views) {
      if (view.rank == out.rank) std::fill_n(view.shape, view.rank - 6, 1);
    }
  });
}

// It is right for dense outputs alone.
TENON_FAULT(output_strides_are_ignored, "KER-3") {
  before(p, "matmul", [](Job& job) {
    View& out = job.views[0];
    if (std::ranges::all_of(std::span(out.strides, out.rank), [](int64_t s) { return s > 0; })) {
      set_dense_strides(out);
    }
  });
}

}  // namespace tenon::reference
