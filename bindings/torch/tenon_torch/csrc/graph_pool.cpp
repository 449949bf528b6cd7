#include "graph_pool.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "memory.hpp"

namespace tenon::bridge {
namespace {

constexpr size_t kSmallPiece = size_t{1} << 20;

size_t rounded_for(tenon_device* device, size_t bytes) {
  const size_t granule = std::max<size_t>(
      fetch<const tenon_device_info*>(tenon_device_describe, device)->alignment, 256);
  return std::max(bytes, (bytes + granule - 1) / granule * granule);
}

std::shared_ptr<void> new_segment(tenon_stream* stream, c10::DeviceIndex index, size_t bytes) {
  // Results are read where the graph was replayed, which is not where it was captured.
  const auto free_after_readers = [device = device_at(index)](void* address) {
    tenon_stream* reader = nullptr;
    if (tenon_stream_current(device, &reader) == TENON_OK) {
      tenon_memory_record_stream(address, reader);
    }
    tenon_memory_free(address);
  };
  return {allocate_bytes(stream, index, bytes), free_after_readers};
}

}  // namespace

// The mutex guards each pool's free pieces too.
struct GraphPool::Shared {
  std::mutex mutex;
  std::map<std::pair<c10::DeviceIndex, c10::MempoolId_t>, std::weak_ptr<GraphPool>> pools;
  std::map<void*, std::pair<Piece, std::weak_ptr<GraphPool>>> lent;
};

// Never destroyed, as tensors may be freed while the process exits.
GraphPool::Shared& GraphPool::shared() {
  static auto& only = *new Shared;
  return only;
}

c10::MempoolId_t GraphPool::new_id() {
  static std::atomic<uint64_t> last = 0;
  return {0, ++last};
}

std::shared_ptr<GraphPool> GraphPool::find(c10::DeviceIndex index, c10::MempoolId_t id) {
  const std::lock_guard lock(shared().mutex);
  std::erase_if(shared().pools, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<GraphPool>& known = shared().pools[{index, id}];
  std::shared_ptr<GraphPool> pool = known.lock();
  if (pool == nullptr) known = pool = std::make_shared<GraphPool>(index);
  return pool;
}

size_t GraphPool::idle_bytes(c10::DeviceIndex index) {
  const std::lock_guard lock(shared().mutex);
  size_t bytes = 0;
  for (const auto& [key, known] : shared().pools) {
    const std::shared_ptr<GraphPool> pool = known.lock();
    if (pool == nullptr || pool->index_ != index) continue;
    for (const auto& [address, piece] : pool->free_) bytes += piece.bytes;
  }
  return bytes;
}

c10::DataPtr GraphPool::allocate(tenon_stream* stream, size_t bytes) {
  bytes = rounded_for(device_at(index_), bytes);
  const bool small = bytes <= kSmallPiece;
  std::unique_lock lock(shared().mutex);
  auto best = free_.end();
  for (auto each = free_.begin(); each != free_.end(); ++each) {
    if (each->second.small != small || each->second.bytes < bytes) continue;
    if (best == free_.end() || each->second.bytes < best->second.bytes) best = each;
  }
  if (best == free_.end()) {
    lock.unlock();
    const std::shared_ptr<void> segment = new_segment(stream, index_, bytes);
    lock.lock();
    best = free_.emplace(static_cast<char*>(segment.get()), Piece{segment, bytes, small}).first;
  }
  const auto [address, piece] = *best;
  free_.erase(best);
  if (piece.bytes > bytes) free_[address + bytes] = {piece.segment, piece.bytes - bytes, small};
  shared().lent[address] = {{piece.segment, bytes, small}, weak_from_this()};
  return {address, address, give_back, {kTenon, index_}};
}

void GraphPool::give_back(void* address) {
  const std::lock_guard lock(shared().mutex);
  auto [piece, lender] = std::move(shared().lent.extract(address).mapped());
  if (const auto pool = lender.lock()) pool->merge(static_cast<char*>(address), std::move(piece));
}

void GraphPool::merge(char* address, Piece piece) {
  const auto absorb_next = [this](auto first) {
    const auto second = free_.find(first->first + first->second.bytes);
    if (second == free_.end() || second->second.segment != first->second.segment) return;
    first->second.bytes += second->second.bytes;
    free_.erase(second);
  };
  const auto freed = free_.emplace(address, std::move(piece)).first;
  absorb_next(freed);
  if (freed != free_.begin()) absorb_next(std::prev(freed));
}

}  // namespace tenon::bridge
