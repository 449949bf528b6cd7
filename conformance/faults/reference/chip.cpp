#include "conformance/faults/reference/chip.hpp"

#include <sys/mman.h>
#include <tenon/helpers/address_map.h>

#include <cstring>
#include <tenon/helpers/guard.hpp>

namespace tenon::reference {
namespace {

struct Block {
  std::byte* storage;
  uint64_t bytes;
};

tenon_address_map blocks = TENON_ADDRESS_MAP_INIT;

// So that a fault which runs a few bytes past the end spoils data, and does not crash.
constexpr uint64_t kSlack = 4096;

[[noreturn]] void refuse_allocation(uint64_t bytes) {
  throw Error(TENON_OUT_OF_MEMORY, "there is no room for " + std::to_string(bytes) + " bytes");
}

}  // namespace

bool reached(const Fence& fence) {
  return fence.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

Queue::Queue() : thread_([this] { serve(); }) {
  submit([] {}).wait();
}

Queue::~Queue() {
  submit([this] { closing_ = true; });
  thread_.join();
}

Fence Queue::submit(Work work) {
  const std::lock_guard lock(mutex_);
  if (captured) {
    captured->push_back(std::move(work));
    return tail_;
  }
  waiting_.emplace_back([work = std::move(work)]() mutable {
    std::exchange(work, nullptr)();
    return std::chrono::steady_clock::now();
  });
  changed_.notify_one();
  return tail_ = waiting_.back().get_future();
}

Fence Queue::tail() {
  const std::lock_guard lock(mutex_);
  return tail_;
}

void Queue::serve() {
  while (!closing_) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !waiting_.empty(); });
    auto task = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    task();
  }
}

void perform(Queue* queue, Work work) {
  if (queue == nullptr) return work();
  queue->submit(std::move(work));
}

void Event::set(Fence fence) {
  const std::lock_guard lock(mutex_);
  fence_ = std::move(fence);
}

Fence Event::get() {
  const std::lock_guard lock(mutex_);
  return fence_;
}

void* allocate(Device& device, uint64_t bytes) {
  uint64_t used = device.used;
  do {
    if (bytes > kCapacity - used) refuse_allocation(bytes);
  } while (!device.used.compare_exchange_weak(used, used + bytes));

  void* storage = mmap(nullptr, bytes + kSlack, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (storage != MAP_FAILED) {
    auto* block = new Block{static_cast<std::byte*>(storage), bytes};
    void* address = nullptr;
    const auto handle = reinterpret_cast<uint64_t>(block);
    if (tenon_address_map_add(&blocks, handle, bytes, &address) == TENON_OK) return address;
    munmap(storage, bytes + kSlack);
    delete block;
  }
  device.used -= bytes;
  refuse_allocation(bytes);
}

void release(Device& device, void* address) {
  uint64_t handle = 0;
  if (tenon_address_map_remove(&blocks, address, &handle) != TENON_OK) {
    throw Error(TENON_INVALID_ARGUMENT, "no allocation begins at this address");
  }
  const std::unique_ptr<Block> block(reinterpret_cast<Block*>(handle));
  munmap(block->storage, block->bytes + kSlack);
  device.used -= block->bytes;
}

Place locate(const void* address, uint64_t bytes) {
  uint64_t handle = 0;
  uint64_t offset = 0;
  if (tenon_address_map_find(&blocks, address, bytes, &handle, &offset) != TENON_OK) {
    throw Error(TENON_INVALID_ARGUMENT, "the range is not inside an allocation");
  }
  return {reinterpret_cast<Block*>(handle)->storage + offset, offset};
}

Work copy_work(void* to, const void* from, uint64_t bytes, tenon_copy_kind kind) {
  if (kind != TENON_DEVICE_TO_HOST) to = locate(to, bytes).storage;
  if (kind != TENON_HOST_TO_DEVICE) from = locate(from, bytes).storage;
  return [=] { std::memcpy(to, from, bytes); };
}

}  // namespace tenon::reference
