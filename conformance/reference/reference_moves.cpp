// Copying, counting, and moving rows.
#include <algorithm>
#include <cmath>

#include "families.hpp"

namespace tenon::optest {
namespace {

Expected as_it_is(const Args& args, size_t arg) {
  const Tensor& tensor = args[arg].tensor;
  return {arg, tensor.dtype, tensor.shape, {}, tensor.bits(), true};
}

int64_t row_bytes(const Tensor& tensor) {
  return count_of(Ints(tensor.shape.begin() + 1, tensor.shape.end())) * bytes_of(tensor.dtype);
}

}  // namespace

Expected expect_copy(const Args& args) {
  const Tensor& to = args[0].tensor;
  const Tensor from = args[1].tensor.broadcast_to(to.shape);
  Expected out{.dtype = to.dtype, .shape = to.shape};
  if (from.dtype == to.dtype) {
    out.bits = from.bits();
  } else {
    out.pointwise = true;
    for (const Number value : from.values()) out.elements.push_back({value});
  }
  return out;
}

Expected expect_arange(const Args& args) {
  const Tensor& to = args[0].tensor;
  const Dtype in = floating(to.dtype) ? computed_in(to.dtype) : kI64;
  const Number start = convert(args[1].tensor.values()[0], in);
  const Number step = convert(args[2].tensor.values()[0], in);
  Expected out{.dtype = to.dtype, .shape = to.shape};
  for (int64_t i = 0; i < to.size(); ++i) {
    Number value = wrapped(modular(start) + i * modular(step), kI64);
    if (in == kF32) value = std::fma(float(i), float(step), float(start));
    if (in == kF64) value = std::fma(double(i), double(step), double(start));
    out.elements.push_back({value});
  }
  return out;
}

Expected expect_gather(const Args& args) {
  const Tensor& table = args[1].tensor;
  const Bytes rows = table.bits();
  const int64_t width = row_bytes(table);
  const bool ranged = args[3].kind == Arg::kInts;
  const int64_t start = ranged ? args[3].integers[0] : 0;
  const int64_t length = ranged ? args[3].integers[1] : table.shape[0];

  Expected out = as_it_is(args, 0);
  uint8_t* next = out.bits.data();
  for (const Number index : args[2].tensor.values()) {
    if (const Number row = index - start; row >= 0 && row < length) {
      std::copy_n(rows.data() + static_cast<int64_t>(row) * width, width, next);
    } else {
      std::fill_n(next, width, 0);
      out.fault = out.fault || !ranged;
    }
    next += width;
  }
  return out;
}

std::vector<Expected> expect_scatter(const Args& args) {
  std::vector<Expected> tables;
  for (const size_t arg : {0, 3}) {
    if (args[arg].kind == Arg::kNone) continue;
    Expected& table = tables.emplace_back(as_it_is(args, arg));
    const Bytes rows = args[arg + 1].tensor.bits();
    const int64_t width = row_bytes(args[arg].tensor);
    const uint8_t* next = rows.data();
    for (const Number index : args[2].tensor.values()) {
      if (index >= 0 && index < table.shape[0]) {
        std::copy_n(next, width, table.bits.data() + static_cast<int64_t>(index) * width);
      } else {
        table.fault = true;
      }
      next += width;
    }
  }
  return tables;
}

}  // namespace tenon::optest
