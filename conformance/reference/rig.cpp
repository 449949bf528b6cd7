#include "rig.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

namespace tenon::optest {
namespace {

int64_t piece_bytes(const Memory& memory) { return std::ssize(memory.image) / memory.pieces; }

}  // namespace

void require(tenon_status status) {
  if (status == TENON_OK) return;
  const std::string cause = tenon_last_error();
  throw std::runtime_error(tenon_status_name(status) + (": " + cause));
}

tenon_op* find_operator(std::string_view name) {
  require(tenon_ops_register());
  tenon_op* op = nullptr;
  require(tenon_op_find(std::string(name).c_str(), TENON_OPERATORS_VERSION, &op));
  return op;
}

Rig::Rig(tenon_device* device) : device_(device) {
  require(tenon_device_describe(device, &info_));
  tenon_stream* stream = nullptr;
  require(tenon_stream_create(device, 0, &stream));
  stream_.reset(stream, tenon_stream_release);
}

std::shared_ptr<void> Rig::allocate(uint64_t bytes) const {
  void* address = nullptr;
  require(tenon_allocate(stream(), bytes, &address));
  return {address, tenon_free};
}

uint8_t* Rig::base_of(const Tensor& tensor) const {
  Memory& memory = *tensor.memory;
  if (!memory.on_device) {
    memory.on_device = allocate((memory.pieces - 1) * memory.pitch + piece_bytes(memory));
  }
  return static_cast<uint8_t*>(memory.on_device.get());
}

tenon_tensor Rig::view(const Tensor& tensor) const {
  const bool on_host = tensor.layout == kHostScalar;
  tenon_tensor view{
      .address = (on_host ? tensor.memory->image.data() : base_of(tensor)) + tensor.offset,
      .device = on_host ? nullptr : device_,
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

void Rig::upload(const Tensor& tensor) const {
  if (tensor.layout == kHostScalar) return;
  const Memory& memory = *tensor.memory;
  const int64_t bytes = piece_bytes(memory);
  for (int64_t i = 0; i < memory.pieces; ++i) {
    require(tenon_copy(stream(), device_, base_of(tensor) + i * memory.pitch, nullptr,
                       &memory.image[i * bytes], bytes));
  }
}

Bytes Rig::download(const Tensor& tensor) const {
  const Memory& memory = *tensor.memory;
  if (tensor.layout == kHostScalar) return memory.image;
  const int64_t bytes = piece_bytes(memory);
  Bytes image(memory.image.size());
  for (int64_t i = 0; i < memory.pieces; ++i) {
    require(tenon_copy(stream(), nullptr, &image[i * bytes], device_,
                       base_of(tensor) + i * memory.pitch, bytes));
  }
  require(tenon_stream_synchronize(stream()));
  return image;
}

std::shared_ptr<tenon_graph> Rig::capture(const std::function<void()>& body) const {
  require(tenon_capture_begin(stream()));
  try {
    body();
  } catch (...) {
    tenon_capture_end(stream(), nullptr);
    throw;
  }
  tenon_graph* graph = nullptr;
  require(tenon_capture_end(stream(), &graph));
  return {graph, tenon_graph_release};
}

}  // namespace tenon::optest
