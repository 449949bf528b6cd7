#include "rig.hpp"

#include <stdexcept>
#include <string>

namespace tenon::optest {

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
  require(tenon_stream_create(device, 0, 0, &stream));
  stream_.reset(stream, tenon_stream_release);
}

std::shared_ptr<void> Rig::allocate(uint64_t bytes) const {
  void* address = nullptr;
  require(tenon_memory_allocate(stream(), bytes, 0, &address));
  return {address, tenon_memory_free};
}

void Rig::write(void* to, const void* from, uint64_t bytes) const {
  require(tenon_copy(stream(), device_, to, nullptr, from, bytes));
}

void Rig::read(void* to, const void* from, uint64_t bytes) const {
  require(tenon_copy(stream(), nullptr, to, device_, from, bytes));
  require(tenon_stream_synchronize(stream()));
}

std::shared_ptr<tenon_graph> Rig::capture(const std::function<void()>& body) const {
  require(tenon_capture_begin(stream(), 0));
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
