// The memory of tensors that are made during a capture.
//
// A graph replays its calls in the order of their capture, whichever streams they were on. So what
// is freed serves the rest of that capture at once, and later captures that share the pool, but
// never eager work. The core keeps each segment for as long as a graph uses it.
#pragma once

#include <c10/core/Allocator.h>

#include <map>
#include <memory>

#include "devices.hpp"

namespace tenon::bridge {

class GraphPool : public std::enable_shared_from_this<GraphPool> {
 public:
  static c10::MempoolId_t new_id();
  // The pool that a live graph has under this id, or else an empty one.
  static std::shared_ptr<GraphPool> find(c10::DeviceIndex index, c10::MempoolId_t id);
  // What the pools of a device hold, and no tensor does.
  static size_t idle_bytes(c10::DeviceIndex index);

  explicit GraphPool(c10::DeviceIndex index) : index_(index) {}

  // `bytes` is not 0. The memory may outlive the pool.
  c10::DataPtr allocate(tenon_stream* stream, size_t bytes);

 private:
  struct Piece {
    std::shared_ptr<void> segment;  // One of the core's allocations.
    size_t bytes;
    bool small;  // In a small segment, so that small tensors split no large one.
  };
  struct Shared;

  static Shared& shared();
  static void give_back(void* address);
  void merge(char* address, Piece piece);

  const c10::DeviceIndex index_;
  std::map<char*, Piece> free_;
};

}  // namespace tenon::bridge
