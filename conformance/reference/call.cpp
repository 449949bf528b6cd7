#include "call.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace tenon::optest {
namespace {

constexpr int64_t kElementsShown = 4;

std::string hex(const uint8_t* bytes, int64_t count) {
  static constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text = "0x";
  while (count-- > 0) text += {kDigits[bytes[count] / 16], kDigits[bytes[count] % 16]};
  return text;
}

std::string describe(const Arg& arg) {
  switch (arg.kind) {
    case Arg::kTensor: return to_text(arg.tensor);
    case Arg::kInt: return std::to_string(arg.integer);
    case Arg::kInts: return to_text(arg.integers);
    case Arg::kFloat: return to_text(arg.real);
    case Arg::kDtype: return name_of(arg.dtype);
    default: return "none";
  }
}

std::string describe(const Estimate& estimate, Dtype dtype) {
  std::string text = to_text(convert(estimate.value, dtype));
  if (estimate.error > kEitherZero) {
    text += " (" + to_text(estimate.value) + " within " + to_text(estimate.error) + ")";
  }
  return text;
}

// The bits of an output in which every element is wrong. Floats become NaN where they can, which
// also shows a kernel that reads its output.
Bytes poison(const Expected& expected) {
  const int64_t width = bytes_of(expected.dtype);
  Bytes bits = expected.bits;
  bits.resize(count_of(expected.shape) * width);
  uint8_t* next = bits.data();
  for (const Estimate& element : expected.elements) {
    if (!floating(expected.dtype)) {
      encode(element.value, expected.dtype, next);
    } else if (std::isnan(element.value)) {
      std::fill_n(next, width, 0xc3);
    }
    next += width;
  }
  for (uint8_t& byte : bits) byte = ~byte;
  return bits;
}

}  // namespace

Call::Call(const Rig& rig, std::string op, Args args)
    : rig_(rig), op_(std::move(op)), args_(std::move(args)) {
  predict();
  for (const Expected& expected : expected_) {
    Arg& arg = args_[expected.arg];
    if (arg.kind == Arg::kOut) {
      arg = Tensor::blank(expected.dtype, expected.shape, arg.tensor.layout);
    }
  }
}

void Call::predict() { expected_ = reference(op_, args_); }

std::vector<size_t> Call::owners() const {
  std::vector<size_t> list;
  for (size_t arg = 0; arg < args_.size(); ++arg) {
    const auto shares = [&](size_t other) { return tensor(other).memory == tensor(arg).memory; };
    if (args_[arg].kind == Arg::kTensor && std::ranges::none_of(list, shares)) list.push_back(arg);
  }
  return list;
}

void Call::load() const {
  for (const Expected& expected : expected_) {
    const Tensor& out = tensor(expected.arg);
    const auto shares = [&](const Arg& arg) { return arg.tensor.memory == out.memory; };
    if (!expected.edited && std::ranges::count_if(args_, shares) == 1) {
      out.assign_bits(poison(expected));
    }
  }
  for (const size_t owner : owners()) rig_.upload(tensor(owner));
}

void Call::issue() const {
  std::vector<tenon_tensor> views(args_.size());
  std::vector<tenon_arg> boxed(args_.size());
  for (size_t i = 0; i < args_.size(); ++i) {
    const Arg& arg = args_[i];
    switch (arg.kind) {
      case Arg::kTensor:
        views[i] = rig_.view(arg.tensor);
        boxed[i] = {TENON_ARG_TENSOR, 0, {.tensor = &views[i]}};
        break;
      case Arg::kInts:
        boxed[i] = {TENON_ARG_INTS,
                    static_cast<uint32_t>(arg.integers.size()),
                    {.integers = arg.integers.data()}};
        break;
      case Arg::kInt: boxed[i] = {TENON_ARG_INT, 0, {.integer = arg.integer}}; break;
      case Arg::kFloat: boxed[i] = {TENON_ARG_FLOAT, 0, {.real = arg.real}}; break;
      case Arg::kDtype: boxed[i] = {TENON_ARG_DTYPE, 0, {.dtype = arg.dtype}}; break;
      default: break;
    }
  }
  require(tenon_ops_call(find_operator(op_), rig_.stream(), boxed.data(),
                         static_cast<uint32_t>(boxed.size())));
}

std::string Call::check_faults() const {
  std::string problems;
  const bool fault = std::ranges::any_of(expected_, &Expected::fault);
  for (const tenon_status wanted : {fault ? TENON_KERNEL_FAULT : TENON_OK, TENON_OK}) {
    const tenon_status status = tenon_stream_synchronize(rig_.stream());
    if (status == wanted) continue;
    const std::string cause = status == TENON_OK ? "" : tenon_last_error();
    problems += std::string("  synchronize: expected \"") + tenon_status_name(wanted) +
                "\", actual \"" + tenon_status_name(status) + "\" " + cause + "\n";
  }
  return problems;
}

std::string Call::check_elements(const Expected& expected, const Bytes& image) const {
  const Dtype dtype = expected.dtype;
  const int64_t width = bytes_of(dtype);
  const Ints offsets = tensor(expected.arg).offsets();
  const bool as_bits = expected.elements.empty();
  std::string problems;
  int64_t wrong = 0;
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    const uint8_t* actual = &image[offsets[i]];
    const bool right = as_bits ? std::memcmp(actual, &expected.bits[i * width], width) == 0
                               : accepts(expected.elements[i], decode(actual, dtype), dtype) &&
                                     (dtype != kBool || *actual <= 1);
    if (right || ++wrong > kElementsShown) continue;
    problems += "  at " + to_text(index_at(i, expected.shape)) + ": expected ";
    problems +=
        as_bits ? hex(&expected.bits[i * width], width) : describe(expected.elements[i], dtype);
    problems += ", actual " + hex(actual, width);
    if (!as_bits) problems += " = " + to_text(decode(actual, dtype));
    for (size_t arg = 1; expected.pointwise && arg < args_.size(); ++arg) {
      if (args_[arg].kind != Arg::kTensor) continue;
      problems += arg == 1 ? ", from " : " and ";
      problems += to_text(tensor(arg).broadcast_to(expected.shape).values()[i]);
    }
    problems += "\n";
  }
  if (wrong == 0) return "";
  return "  argument " + std::to_string(expected.arg) + " has " + std::to_string(wrong) + " of " +
         std::to_string(offsets.size()) + " elements wrong\n" + problems;
}

std::string Call::check_rest(size_t owner, const Bytes& image) const {
  Bytes allowed = tensor(owner).memory->image;
  for (const Expected& expected : expected_) {
    const Tensor& out = tensor(expected.arg);
    if (out.memory != tensor(owner).memory) continue;
    for (const int64_t at : out.offsets())
      std::copy_n(&image[at], bytes_of(out.dtype), &allowed[at]);
  }
  if (allowed == image) return "";
  const auto [before, after] = std::ranges::mismatch(allowed, image);
  return "  byte " + std::to_string(after - image.begin()) + " of the memory of argument " +
         std::to_string(owner) + " is in no output, and went from " + hex(&*before, 1) + " to " +
         hex(&*after, 1) + "\n";
}

std::string Call::verify() const {
  std::string problems = check_faults();
  std::vector<std::pair<size_t, Bytes>> images;
  for (const size_t owner : owners()) {
    const Bytes& image = images.emplace_back(owner, rig_.download(tensor(owner))).second;
    for (const Expected& expected : expected_) {
      if (tensor(expected.arg).memory != tensor(owner).memory) continue;
      problems += check_elements(expected, image);
    }
    problems += check_rest(owner, image);
  }
  for (const auto& [owner, image] : images) tensor(owner).memory->image = image;
  return report(problems);
}

std::string Call::run() const {
  try {
    load();
    issue();
    return verify();
  } catch (const std::runtime_error& error) {
    return report(std::string("  ") + error.what() + "\n");
  }
}

std::string Call::report(const std::string& problems) const {
  if (problems.empty()) return "";
  std::string text = op_ + " on " + tenon_device_id(rig_.device()) + "\n";
  for (size_t arg = 0; arg < args_.size(); ++arg) {
    text += "    " + std::to_string(arg) + ": " + describe(args_[arg]) + "\n";
  }
  return text + problems;
}

}  // namespace tenon::optest
