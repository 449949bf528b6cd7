#include "safetensors.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <nlohmann/json.hpp>
#include <tenon/helpers/dtype.hpp>
#include <utility>

namespace tenon::gpt2 {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using std::to_string;

static_assert(std::endian::native == std::endian::little, "safetensors data is little-endian");

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

// The format's names are Tenon's in capitals.
tenon_dtype dtype_named(const std::string& name) {
  return parse_dtype(absl::AsciiStrToLower(name));
}

StoredTensor read_entry(const fs::path& file, const std::string& name, json entry,
                        std::string_view data) {
  const std::string what = "tensor " + show(name);
  if (!entry.is_object() || !entry["dtype"].is_string() || !entry["shape"].is_array() ||
      !entry["data_offsets"].is_array() || entry["data_offsets"].size() != 2) {
    refuse(file, what + ": expected a dtype, a shape and two data_offsets, got " + show(entry));
  }
  const int64_t begin = integer_in(file, what + ": start", entry["data_offsets"][0], 0, kLargest);
  const int64_t end = integer_in(file, what + ": end", entry["data_offsets"][1], begin, kLargest);
  if (std::cmp_greater(end, data.size())) {
    refuse(file, "the file is cut short: " + what + " ends at byte " + to_string(end) +
                     " of the data, which has " + to_string(data.size()));
  }

  StoredTensor tensor;
  tensor.dtype_name = entry["dtype"].get<std::string>();
  tensor.dtype = dtype_named(tensor.dtype_name);
  tensor.bytes = data.substr(begin, end - begin);
  int64_t needed = tensor.dtype == TENON_NO_DTYPE ? 1 : element_bytes(tensor.dtype);
  for (const json& size : entry["shape"]) {
    tensor.shape.push_back(integer_in(file, what + ": shape", size, 0, kLargest));
    if (__builtin_mul_overflow(needed, tensor.shape.back(), &needed)) {
      refuse(file, what + ": the size of shape " + show(entry["shape"]) + " overflows");
    }
  }
  if (tensor.dtype != TENON_NO_DTYPE && needed != end - begin) {
    refuse(file, what + ": expected " + to_string(needed) + " bytes for " + tensor.dtype_name +
                     show(entry["shape"]) + ", got " + to_string(end - begin));
  }
  return tensor;
}

void check_tiling(const fs::path& file, const std::map<std::string, StoredTensor>& tensors,
                  std::string_view data) {
  std::vector<std::pair<size_t, size_t>> ranges;
  ranges.reserve(tensors.size() + 1);
  for (const auto& [name, tensor] : tensors) {
    const size_t begin = tensor.bytes.data() - data.data();
    ranges.emplace_back(begin, begin + tensor.bytes.size());
  }
  ranges.emplace_back(data.size(), data.size());
  std::ranges::sort(ranges);
  size_t covered = 0;
  for (const auto& [begin, end] : ranges) {
    if (begin < covered) refuse(file, "two tensors share data byte " + to_string(begin));
    if (begin > covered) refuse(file, "no tensor holds data byte " + to_string(covered));
    covered = end;
  }
}

}  // namespace

Safetensors::Safetensors(const fs::path& path) : path_(path), file_(path) {
  std::string_view rest = file_.bytes();
  uint64_t header_bytes = 0;
  if (rest.size() < sizeof header_bytes) {
    refuse(path, "the file is cut short: expected at least 8 bytes, got " + to_string(rest.size()));
  }
  std::memcpy(&header_bytes, rest.data(), sizeof header_bytes);
  rest.remove_prefix(sizeof header_bytes);
  if (header_bytes > rest.size()) {
    refuse(path, "the file is cut short or is not safetensors: it claims a header of " +
                     to_string(header_bytes) + " bytes, and " + to_string(rest.size()) + " follow");
  }
  const json header = parse_object(path, rest.substr(0, header_bytes));
  rest.remove_prefix(header_bytes);
  for (const auto& item : header.items()) {
    if (item.key() == "__metadata__") continue;
    tensors_[item.key()] = read_entry(path, item.key(), item.value(), rest);
  }
  check_tiling(path, tensors_, rest);
}

const StoredTensor& Safetensors::floats(const std::string& name,
                                        const std::vector<int64_t>& shape) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) refuse(path_, "tensor " + show(name) + " is missing");
  const StoredTensor& tensor = found->second;
  if (!is_float(tensor.dtype)) {
    refuse(path_, "tensor " + show(name) + ": expected F16, BF16, F32 or F64, got " +
                      show(tensor.dtype_name));
  }
  if (tensor.shape != shape) {
    refuse(path_, "tensor " + show(name) + ": expected shape " + show(shape) + ", got " +
                      show(tensor.shape));
  }
  return tensor;
}

}  // namespace tenon::gpt2
