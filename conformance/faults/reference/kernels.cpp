#include "conformance/faults/reference/kernels.hpp"

#include <cmath>
#include <numbers>
#include <numeric>
#include <tenon/helpers/guard.hpp>

namespace tenon::reference {
namespace {

constexpr int64_t kMaxElements = int64_t{1} << 24;

// ---- What each kernel accepts ----

bool is_narrow_float(tenon_dtype dtype) { return is_half(dtype) || dtype == TENON_F32; }

std::vector<const tenon_tensor*> tensors_of(const tenon_call& call) {
  std::vector<const tenon_tensor*> tensors;
  for (const tenon_arg& arg : std::span(call.args, call.arg_count)) {
    if (arg.kind == TENON_ARG_TENSOR) tensors.push_back(arg.as.tensor);
  }
  return tensors;
}

bool floats(const tenon_call& call) {
  return is_narrow_float(call.args[0].as.tensor->dtype) &&
         std::ranges::all_of(tensors_of(call), is_float, &tenon_tensor::dtype);
}

// Whether the first `Count` tensors have one narrow float dtype.
template <size_t Count>
bool one_float(const tenon_call& call) {
  auto tensors = tensors_of(call);
  tensors.resize(std::min(tensors.size(), Count));
  return is_narrow_float(tensors[0]->dtype) &&
         std::ranges::count(tensors, tensors[0]->dtype, &tenon_tensor::dtype) ==
             std::ssize(tensors);
}

bool float_input(const tenon_call& call) { return is_narrow_float(call.args[1].as.tensor->dtype); }

bool only_i32(const tenon_call& call) {
  return std::ranges::count(tensors_of(call), TENON_I32, &tenon_tensor::dtype) == 3;
}

// ---- Pointwise ----

void copy_op(const Job& job) {
  const View& out = job.views[0];
  const View in = job.views[1].like(out);
  if (in.dtype != out.dtype) return out.write(in.read());
  for (int64_t i = 0; i < out.count(); ++i) {
    std::memmove(out.at(i), in.at(i), element_bytes(out.dtype));
  }
}

void add_op(const Job& job) {
  combine(job, [](float a, float b) { return a + b; });
}

void maximum_op(const Job& job) {
  combine(job, [](float a, float b) { return a > b || std::isnan(a) ? a : b; });
}

void gelu_op(const Job& job) {
  Values values = job.views[1].read();
  for (double& x : values) x *= std::erfc(-x / std::numbers::sqrt2) / 2;
  job.views[0].write(values);
}

void floor_divide_op(const Job& job) {
  const View& out = job.views[0];
  Values a = job.views[1].like(out).read();
  const Values b = job.views[2].like(out).read();
  for (size_t i = 0; i < a.size(); ++i) a[i] = b[i] == 0 ? 0 : std::floor(a[i] / b[i]);
  out.write(a);
  if (std::ranges::count(b, 0) != 0) job.report_fault();
}

// ---- Along axes ----

double first_maximum(Row row) {
  const auto less = [](double a, double b) { return !std::isnan(a) && (a < b || std::isnan(b)); };
  return static_cast<double>(std::ranges::max_element(row, less) - row.begin());
}

void normalize_exponents(Row row) {
  const double greatest = std::ranges::max(row);
  for (double& x : row) x = std::exp(x - greatest);
  const double sum = total(row);
  for (double& x : row) x /= sum;
}

double variance_of(Row row, double mean) {
  double squares = 0;
  for (const double x : row) squares += (x - mean) * (x - mean);
  return squares / static_cast<double>(row.size());
}

// ---- Products and rows ----

void matmul_op(const Job& job) {
  const View& out = job.views[0];
  const Values a = job.views[1].like(out, 2).read();
  const Values b = job.views[2].like(out, 2).read();
  const int64_t m = out.size(-2);
  const int64_t n = out.size(-1);
  const int64_t k = job.views[1].size(-1);
  Values result = job.views[3] ? job.views[3].like(out).read() : Values(out.count());
  for (int64_t row = 0; row < out.count() / n; ++row) {
    for (int64_t i = 0; i < k; ++i) {
      const int64_t b_row = (row / m * k + i) * n;
      for (int64_t j = 0; j < n; ++j) result[row * n + j] += a[row * k + i] * b[b_row + j];
    }
  }
  out.write(result);
}

void gather_rows_op(const Job& job) {
  const View& out = job.views[0];
  const View& table = job.views[1];
  const std::vector<int64_t>& range = job.integers[3];
  const int64_t width = out.count() / out.shape[0];
  const int64_t bytes = element_bytes(out.dtype);
  for (int64_t row = 0; row < out.shape[0]; ++row) {
    const auto index = load_as<int64_t>(job.views[2].at(row), job.views[2].dtype);
    const uint64_t from = static_cast<uint64_t>(index) - (range.empty() ? 0 : range[0]);
    const bool inside = from < static_cast<uint64_t>(range.empty() ? table.shape[0] : range[1]);
    if (!inside && range.empty()) job.report_fault();
    for (int64_t i = 0; i < width; ++i) {
      std::byte* to = out.at(row * width + i);
      if (inside) std::memcpy(to, table.at(static_cast<int64_t>(from) * width + i), bytes);
      if (!inside) std::memset(to, 0, bytes);
    }
  }
}

}  // namespace

void combine(const Job& job, float (*apply)(float, float)) {
  const View& out = job.views[0];
  Values a = job.views[1].like(out).read();
  const Values b = job.views[2].like(out).read();
  for (size_t i = 0; i < a.size(); ++i) {
    a[i] = apply(static_cast<float>(a[i]), static_cast<float>(b[i]));
  }
  out.write(a);
}

void reduce(const Job& job, double (*of_row)(Row)) {
  Values in = job.views[1].with_last(job.integers[2]).read();
  Values out(job.views[0].count());
  const size_t length = in.size() / out.size();
  for (size_t i = 0; i < out.size(); ++i) out[i] = of_row(Row(in).subspan(i * length, length));
  job.views[0].write(out);
}

double total(Row row) { return std::accumulate(row.begin(), row.end(), 0.0); }

void transform_rows(const Job& job, void (*transform)(Row)) {
  const View out = job.views[0].with_last(job.integers[2]);
  Values values = job.views[1].with_last(job.integers[2]).read();
  for (int64_t at = 0; at < out.count(); at += out.size(-1)) {
    transform(Row(values).subspan(at, out.size(-1)));
  }
  out.write(values);
}

void normalize_layers(const Job& job, double (*variance)(Row, double mean)) {
  const int64_t n = job.views[0].size(-1);
  Values values = job.views[1].read();
  const Values weight = job.views[2] ? job.views[2].read() : Values(n, 1);
  const Values bias = job.views[3] ? job.views[3].read() : Values(n, 0);
  for (int64_t at = 0; at < std::ssize(values); at += n) {
    const Row row = Row(values).subspan(at, n);
    const double mean = total(row) / static_cast<double>(n);
    const double scale = 1 / std::sqrt(variance(row, mean) + job.reals[4].value_or(0));
    for (int64_t i = 0; i < n; ++i) row[i] = (row[i] - mean) * scale * weight[i] + bias[i];
  }
  job.views[0].write(values);
}

Operators reference_operators() {
  return {
      {"copy", {copy_op, floats}},
      {"add", {add_op, floats}},
      {"maximum", {maximum_op, floats}},
      {"gelu", {gelu_op, floats}},
      {"floor_divide", {floor_divide_op, only_i32, true}},
      {"sum", {[](const Job& job) { reduce(job, total); }, one_float<2>}},
      {"argmax", {[](const Job& job) { reduce(job, first_maximum); }, float_input}},
      {"softmax", {[](const Job& job) { transform_rows(job, normalize_exponents); }, one_float<2>}},
      {"layer_norm", {[](const Job& job) { normalize_layers(job, variance_of); }, one_float<2>}},
      {"matmul", {matmul_op, one_float<2>}},
      {"gather_rows", {gather_rows_op, one_float<2>, true}},
  };
}

Job make_job(const Operator& op, const tenon_call& call) {
  Job job = {.scalars = std::make_shared<std::array<uint64_t, TENON_MAX_ARGS>>()};
  for (uint32_t i = 0; i < call.arg_count; ++i) {
    const tenon_arg& arg = call.args[i];
    View& view = job.views.emplace_back();
    auto& integers = job.integers.emplace_back();
    auto& real = job.reals.emplace_back();
    if (arg.kind == TENON_ARG_INT) integers.push_back(arg.as.integer);
    if (arg.kind == TENON_ARG_INTS) integers.assign(arg.as.integers, arg.as.integers + arg.count);
    if (arg.kind == TENON_ARG_FLOAT) real = arg.as.real;
    if (arg.kind != TENON_ARG_TENSOR) continue;
    view = {*arg.as.tensor};
    if (view.device != call.device) {
      view.address = std::memcpy(&(*job.scalars)[i], view.address, element_bytes(view.dtype));
    } else if (view.count() > 0) {
      view.address = locate(view.address).storage;
    }
  }
  if (op.can_fault) {
    void* word = nullptr;
    const tenon_status status = call.host->fault_word(&call, &word, &job.fault_code);
    if (status != TENON_OK) throw Error(status, "there is no fault word");
    job.fault_word = reinterpret_cast<uint32_t*>(locate(word).storage);
  }
  return job;
}

void prepare_kernel(Operator& op, const tenon_call* call, void**) {
  if ((call->flags & TENON_REQUIRED_FLAGS) != 0) throw Error(TENON_DECLINED, "an unknown flag");
  if (!op.accepts(*call)) throw Error(TENON_DECLINED, "there is no kernel for these dtypes");
  for (const tenon_tensor* tensor : tensors_of(*call)) {
    if (element_count(*tensor) > kMaxElements) throw Error(TENON_DECLINED, "a tensor is too large");
  }
}

void run_kernel(Operator& op, void*, const tenon_call* call) {
  if ((call->flags & TENON_REQUIRED_FLAGS) != 0) throw Error(TENON_UNSUPPORTED, "an unknown flag");
  perform(static_cast<Queue*>(call->native_stream), [&op, job = make_job(op, *call)] {
    Job scratch = job;  // A graph runs it again.
    op.compute(scratch);
  });
}

}  // namespace tenon::reference
