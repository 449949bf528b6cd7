#include "store.hpp"

#include <algorithm>

namespace tenon::optest {
namespace {

int64_t piece_bytes(const Memory& memory) { return std::ssize(memory.image) / memory.pieces; }

}  // namespace

uint8_t* Store::base_of(const Tensor& tensor) const {
  Memory& memory = *tensor.memory;
  if (!memory.on_device) {
    memory.on_device = allocate((memory.pieces - 1) * memory.pitch + piece_bytes(memory));
  }
  return static_cast<uint8_t*>(memory.on_device.get());
}

tenon_tensor Store::view(const Tensor& tensor) const {
  const bool on_host = tensor.layout == kHostScalar;
  tenon_tensor view{
      .address = (on_host ? tensor.memory->image.data() : base_of(tensor)) + tensor.offset,
      .device = on_host ? nullptr : device(),
      .dtype = tensor.dtype,
      .rank = static_cast<uint32_t>(tensor.rank())};
  // Entries past the rank are never to be read.
  std::ranges::fill(view.shape, -7);
  std::ranges::fill(view.strides, -7);
  const int64_t width = bytes_of(tensor.dtype);
  for (size_t axis = 0; axis < view.rank; ++axis) {
    const bool far =
        tensor.layout == kFar && tensor.strides[axis] * width == piece_bytes(*tensor.memory);
    view.shape[axis] = tensor.shape[axis];
    view.strides[axis] = far ? tensor.memory->pitch / width : tensor.strides[axis];
  }
  return view;
}

void Store::upload(const Tensor& tensor) const {
  if (tensor.layout == kHostScalar) return;
  const Memory& memory = *tensor.memory;
  const int64_t bytes = piece_bytes(memory);
  for (int64_t i = 0; i < memory.pieces; ++i) {
    write(base_of(tensor) + i * memory.pitch, &memory.image[i * bytes], bytes);
  }
}

Bytes Store::download(const Tensor& tensor) const {
  const Memory& memory = *tensor.memory;
  if (tensor.layout == kHostScalar) return memory.image;
  const int64_t bytes = piece_bytes(memory);
  Bytes image(memory.image.size());
  for (int64_t i = 0; i < memory.pieces; ++i) {
    read(&image[i * bytes], base_of(tensor) + i * memory.pitch, bytes);
  }
  return image;
}

}  // namespace tenon::optest
