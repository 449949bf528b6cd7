#include "core/src/stream/stream_set.hpp"

#include "core/src/memory/allocator.hpp"
#include "core/src/sync/event_pool.hpp"

namespace tenon::core {

std::shared_ptr<Queue> StreamSet::create_queue(int32_t priority, bool for_default) {
  std::atomic<uint32_t>& count = for_default ? default_queue_count_ : queue_count_;
  const uint32_t limit = device_.info().max_queues;
  if (++count >= limit && limit != 0 && !for_default) {
    --count;
    return nullptr;
  }
  void* native = nullptr;
  const loader::StreamTable& table = device_.tables().stream;
  const tenon_status status = table.create(priority, 0, &native);
  if (status != TENON_OK || (native == nullptr && table.native())) {
    --count;
    device_.check(status, "create a stream");
    fail(TENON_FAILED, device_.id(), " created a null stream");
  }
  return std::make_shared<Queue>(device_, native, &count);
}

std::shared_ptr<Stream> StreamSet::publish(std::shared_ptr<Queue> queue, Stream::Role role) {
  auto stream = std::make_shared<Stream>(std::move(queue), role, foreign_graphs_, orphans_);
  if (role != Stream::Role::kUser) {
    stream->handle_ = make_handle<tenon_stream>(*stream);
    return stream;
  }
  stream->handle_ = make_handle<tenon_stream>(stream);
  const std::lock_guard lock(mutex_);
  std::erase_if(users_, [](const auto& user) { return user.expired(); });
  users_.push_back(stream);
  return stream;
}

std::shared_ptr<Queue> StreamSet::own_or_shared_queue(int32_t priority) {
  device_.backlog().poll();
  std::shared_ptr<Queue> queue = create_queue(priority, false);
  return queue != nullptr ? queue : default_stream().queue();
}

std::shared_ptr<Stream> StreamSet::create(int32_t priority, Stream::Role role) {
  return publish(own_or_shared_queue(priority), role);
}

std::shared_ptr<Stream> StreamSet::create_for_graph() {
  device_.backlog().poll();
  std::shared_ptr<Queue> queue = create_queue(0, false);
  return queue != nullptr ? publish(queue, Stream::Role::kGraph) : nullptr;
}

std::shared_ptr<Stream> StreamSet::wrap(void* native) {
  const loader::Tables& tables = device_.tables();
  if (tables.interop.native() && !tables.stream.native()) {
    fail(TENON_UNSUPPORTED, device_.id(), " cannot wrap a stream: it has no \"stream\" table");
  }
  void* object = nullptr;
  device_.check(tables.interop.wrap(TENON_NATIVE_STREAM, native, 0, &object), "wrap a stream");
  if (object == nullptr) fail(TENON_FAILED, device_.id(), " wrapped a stream as null");
  return publish(std::make_shared<Queue>(device_, object, nullptr), Stream::Role::kUser);
}

Stream& StreamSet::default_stream() {
  if (Stream* known = default_) return *known;
  const auto serial = device_.serialize();  // First, as a kernel that asks for it holds it already.
  const std::lock_guard lock(default_mutex_);
  if (default_ == nullptr) {
    Stream* created = publish(create_queue(0, true), Stream::Role::kUser).get();
    created->releasable_ = false;
    default_ = created;
  }
  return *default_;
}

void StreamSet::synchronize() {
  std::vector<std::weak_ptr<Stream>> users;
  FaultWatches watches = orphans_.snapshot();
  {
    const std::lock_guard lock(mutex_);
    users = users_;
  }
  QueueSet seen;
  for (const auto& user : users) {
    const auto stream = user.lock();
    if (stream == nullptr) continue;
    seen.insert(stream->queue_);
    if (stream->capturing_ || stream->queue_->capturing()) continue;
    merge_watches(watches, stream->faults_.snapshot());
    wait_for(stream->queue_);
  }
  // The rest are released streams, of which another thread may be in the middle of destroying one.
  for (const auto& mark : device_.part<Allocator>().marks_of_all_streams(seen)) {
    if (mark != nullptr) mark->synchronize();
  }
  device_.backlog().sweep(false);
  device_.part<EventPool>().sweep();
  // Only now, so that a fault on one stream does not leave the others running.
  report_faults(watches);
}

}  // namespace tenon::core
