#include "tensor.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <numeric>
#include <utility>

namespace tenon::optest {
namespace {

// Before and after the elements. It keeps a dense tensor as aligned as its allocation.
constexpr int64_t kGuardBytes = 256;

int64_t round_up(int64_t value, int64_t step) { return (value + step - 1) / step * step; }

Ints strides_of(const Ints& shape, Layout layout) {
  const size_t rank = shape.size();
  std::vector<size_t> inner_first(rank);
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  if (layout == kTransposed && rank >= 2) std::swap(inner_first[0], inner_first[1]);
  if (layout == kColumnMajor) std::ranges::reverse(inner_first);

  Ints strides(rank);
  int64_t span = layout == kGapped ? 2 : 1;
  for (const size_t axis : inner_first) {
    const bool last = axis + 1 == rank;
    if ((layout == kRepeatedRows && axis == 0) || (layout == kRepeatedColumns && last)) continue;
    strides[axis] = layout == kReversed ? -span : span;
    span *= std::max<int64_t>(shape[axis], 1);
    if (layout == kGapped) span += 1;
    if (layout == kRagged && last) span += 3;
    if (layout == kPadded && last) span = round_up(span + 1, 16);
  }
  return strides;
}

}  // namespace

Tensor Tensor::blank(Dtype dtype, const Ints& shape, Layout layout) {
  const int64_t width = bytes_of(dtype);
  Tensor tensor{dtype,       shape,  strides_of(shape, layout),
                kGuardBytes, layout, std::make_shared<Memory>()};
  Memory& memory = *tensor.memory;
  if (layout == kShifted) tensor.offset += width;
  if (layout == kUnaligned) tensor.offset += 1;
  int64_t span = 1;
  for (size_t axis = layout == kFar ? 1 : 0; axis < shape.size(); ++axis) {
    const int64_t reach = std::max<int64_t>(shape[axis] - 1, 0) * tensor.strides[axis];
    if (reach < 0) tensor.offset -= reach * width;
    span += std::abs(reach);
  }
  const int64_t piece = round_up((span + 1) * width + 2 * kGuardBytes, 16 * width);
  if (layout == kFar) {
    memory.pieces = shape[0];
    memory.pitch = round_up((int64_t{1} << 31) / (shape[0] - 1) + 1, 64) * width;
    tensor.strides[0] = piece / width;
  }

  // The low byte differs between tensors, so that a gap copied from one to another shows.
  static std::atomic<unsigned> serial;
  const auto mark = static_cast<uint8_t>(0x81 + serial++ % 120);
  memory.image.assign(piece * memory.pieces, 0xff);
  for (int64_t at = tensor.offset % width; at < std::ssize(memory.image); at += width) {
    memory.image[at] = mark;
  }
  return tensor;
}

Tensor Tensor::of(Dtype dtype, const Ints& shape, const Numbers& values, Layout layout) {
  Tensor tensor = blank(dtype, shape, layout);
  tensor.assign(values);
  return tensor;
}

int64_t Tensor::size() const { return count_of(shape); }

Ints Tensor::offsets() const {
  Ints list = {offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Ints longer;
    longer.reserve(list.size() * shape[axis]);
    const int64_t step = strides[axis] * bytes_of(dtype);
    for (const int64_t start : list) {
      for (int64_t i = 0; i < shape[axis]; ++i) longer.push_back(start + i * step);
    }
    list = std::move(longer);
  }
  return list;
}

Numbers Tensor::values() const {
  Numbers list;
  list.reserve(size());
  for (const int64_t at : offsets()) list.push_back(decode(&memory->image[at], dtype));
  return list;
}

Bytes Tensor::bits() const {
  const int64_t width = bytes_of(dtype);
  Bytes list(size() * width);
  uint8_t* next = list.data();
  for (const int64_t at : offsets()) next = std::copy_n(&memory->image[at], width, next);
  return list;
}

void Tensor::assign(const Numbers& values) const {
  static constexpr std::array<uint8_t, 5> kTrue = {2, 1, 0x80, 0xff, 0x10};
  size_t i = 0;
  for (const int64_t at : offsets()) {
    uint8_t* element = &memory->image[at];
    encode(values[i % values.size()], dtype, element);
    if (dtype == kBool && *element != 0) *element = kTrue[(i + at / 7) % kTrue.size()];
    ++i;
  }
}

void Tensor::assign_bits(const Bytes& bits) const {
  const uint8_t* next = bits.data();
  for (const int64_t at : offsets()) {
    std::memcpy(&memory->image[at], next, bytes_of(dtype));
    next += bytes_of(dtype);
  }
}

Tensor Tensor::broadcast_to(const Ints& target) const {
  Tensor view = *this;
  view.shape = target;
  view.strides.assign(target.size(), 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) view.strides[target.size() - shape.size() + axis] = strides[axis];
  }
  return view;
}

Tensor Tensor::slice(size_t axis, int64_t start, int64_t count, int64_t step) const {
  Tensor view = *this;
  view.offset += start * strides[axis] * bytes_of(dtype);
  view.shape[axis] = count;
  view.strides[axis] *= step;
  return view;
}

Tensor Tensor::swap_axes(size_t a, size_t b) const {
  Tensor view = *this;
  std::swap(view.shape[a], view.shape[b]);
  std::swap(view.strides[a], view.strides[b]);
  return view;
}

Tensor host_scalar(Dtype dtype, Number value) {
  return Tensor::of(dtype, {}, {value}, kHostScalar);
}

int64_t count_of(const Ints& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

Ints broadcast_shape(const Ints& a, const Ints& b) {
  if (a.size() < b.size()) return broadcast_shape(b, a);
  Ints shape = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    if (b[axis] != 1) shape[a.size() - b.size() + axis] = b[axis];
  }
  return shape;
}

Ints index_at(int64_t position, const Ints& shape) {
  Ints index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

std::string to_text(const Ints& list) {
  std::string text = "[";
  for (const int64_t entry : list) text += (text.size() > 1 ? "," : "") + std::to_string(entry);
  return text + "]";
}

std::string to_text(const Tensor& tensor) {
  static constexpr std::array kLayoutNames = {
      "dense",    "transposed", "column-major", "padded",        "ragged",           "gapped",
      "reversed", "shifted",    "unaligned",    "repeated rows", "repeated columns", "far"};
  const std::string dtype = name_of(tensor.dtype);
  if (tensor.layout == kHostScalar) return "host " + dtype + " " + to_text(tensor.values()[0]);
  return dtype + to_text(tensor.shape) + " " + kLayoutNames[static_cast<size_t>(tensor.layout)] +
         ", strides " + to_text(tensor.strides) + " from byte " + std::to_string(tensor.offset);
}

}  // namespace tenon::optest
