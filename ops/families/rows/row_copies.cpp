#include "ops/families/rows/row_copies.hpp"

#include <tenon/operators.h>
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>
#include <tenon/tenon.hpp>

#include <vector>

namespace tenon::ops {
namespace {

// One more copy takes about as long as moving this many more bytes.
constexpr int64_t kBytesPerRowCopy = int64_t{64} << 10;
// With a smaller table the host is as quick.
constexpr int64_t kLeastTableBytes = int64_t{1} << 20;

// The rows of a tensor, along its first axis.
class RowsOf {
 public:
  explicit RowsOf(const tenon_arg& arg) : tensor_(*arg.as.tensor) {}

  int64_t count() const { return tensor_.shape[0]; }
  int64_t bytes() const { return element_count(row()) * element_bytes(tensor_.dtype); }
  bool dense() const { return is_dense(row()); }
  void* at(int64_t index) const {
    const int64_t offset = index * tensor_.strides[0] * element_bytes(tensor_.dtype);
    return static_cast<std::byte*>(tensor_.address) + offset;
  }

 private:
  tenon_tensor row() const {
    tenon_tensor first = tensor_;
    first.shape[0] = 1;
    return first;
  }

  const tenon_tensor& tensor_;
};

constexpr uint32_t kRowIndices = 2;  // The argument, in both operators.

template <uint32_t Table>
tenon_status prepare_row_copies(void* /*self*/, const tenon_call* call, void** /*state*/) {
  const RowsOf table(call->args[Table]);
  const tenon_tensor& indices = *call->args[kRowIndices].as.tensor;
  const int64_t table_bytes = table.count() * table.bytes();
  if (table_bytes < kLeastTableBytes ||
      indices.shape[0] > table_bytes / (table.bytes() + kBytesPerRowCopy)) {
    return tenon_fail(TENON_DECLINED, "the rows are not few beside the table");
  }
  for (const tenon_arg& arg : std::span(call->args, call->arg_count)) {
    if (arg.kind == TENON_ARG_TENSOR && !RowsOf(arg).dense()) {
      return tenon_fail(TENON_DECLINED, "a row is not dense");
    }
  }
  return is_dense(indices) ? TENON_OK : tenon_fail(TENON_DECLINED, "the indices are not dense");
}

template <class Index>
std::vector<int64_t> download_indices(const Stream& stream, const tenon_tensor& indices) {
  std::vector<Index> values(indices.shape[0]);
  stream.download(values.data(), indices.address, values.size() * sizeof(Index));
  return {values.begin(), values.end()};
}

std::vector<int64_t> indices_of(const Stream& stream, const tenon_call& call) {
  const tenon_tensor& indices = *call.args[kRowIndices].as.tensor;
  return indices.dtype == TENON_I32 ? download_indices<int32_t>(stream, indices)
                                    : download_indices<int64_t>(stream, indices);
}

void copy_row(const Stream& stream, const RowsOf& to, int64_t to_row, const RowsOf& from,
              int64_t from_row) {
  stream.copy(stream.device(), to.at(to_row), stream.device(), from.at(from_row), to.bytes());
}

void report_bad_index(const Stream& stream, const tenon_call& call) {
  void* word = nullptr;
  uint32_t code = 0;
  check(call.host->fault_word(&call, &word, &code));
  stream.upload(word, &code, sizeof(code));
}

void gather_by_copies(const tenon_call& call) {
  const Stream stream = Stream::borrow(call.stream);
  const RowsOf out(call.args[0]);
  const RowsOf table(call.args[1]);
  const bool ranged = call.args[3].kind == TENON_ARG_INTS;
  const int64_t start = ranged ? call.args[3].as.integers[0] : 0;
  const int64_t length = ranged ? call.args[3].as.integers[1] : table.count();
  bool fault = false;
  int64_t row = 0;
  for (const int64_t index : indices_of(stream, call)) {
    if (index >= start && index - start < length) {
      copy_row(stream, out, row, table, index - start);
    } else {
      stream.fill(out.at(row), 0, out.bytes());
      fault = !ranged;
    }
    ++row;
  }
  if (fault) report_bad_index(stream, call);
}

void scatter_by_copies(const tenon_call& call) {
  const Stream stream = Stream::borrow(call.stream);
  const RowsOf table(call.args[0]);
  bool fault = false;
  int64_t row = 0;
  for (const int64_t index : indices_of(stream, call)) {
    if (index >= 0 && index < table.count()) {
      copy_row(stream, table, index, RowsOf(call.args[1]), row);
      if (call.args[3].kind == TENON_ARG_TENSOR) {
        copy_row(stream, RowsOf(call.args[3]), index, RowsOf(call.args[4]), row);
      }
    } else {
      fault = true;
    }
    ++row;
  }
  if (fault) report_bad_index(stream, call);
}

template <uint32_t Table, auto Run>
void register_row_kernel(const char* op) {
  register_kernel(
      {TENON_SIZED(tenon_kernel), .flags = TENON_KERNEL_NO_CAPTURE, .op = op,
       .op_version = TENON_OPERATORS_VERSION, .priority = TENON_PRIORITY_PORTABLE - 1,
       .name = "row copies", .prepare = prepare_row_copies<Table>,
       .run = [](void*, void*,
                 const tenon_call* call) { return guard(tenon_fail, [&] { Run(*call); }); },
       .source = "tenon_ops"});
}

}  // namespace

void register_row_copies() {
  register_row_kernel<1, gather_by_copies>("gather_rows");
  register_row_kernel<0, scatter_by_copies>("scatter_rows");
}

}  // namespace tenon::ops
