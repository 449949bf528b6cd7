#include "core/src/stream/foreign_graphs.hpp"

namespace tenon::core {

void ForeignGraphs::keep(const Queue& queue, std::shared_ptr<const void> object) {
  uint64_t id = 0;
  const bool watched = watch(queue, id);
  const std::lock_guard lock(mutex_);
  (watched ? kept_[id] : kept_for_good_).insert(std::move(object));
}

bool ForeignGraphs::watch(const Queue& queue, uint64_t& id) {
  const loader::InteropTable& table = device_.tables().interop;
  if (!table.capture_id || !table.watch_capture) return false;
  if (!device_.check_supported(table.capture_id(queue.native(), &id), "identify a capture"))
    return false;
  if (const std::lock_guard lock(mutex_); kept_.contains(id)) return true;
  // A program may do nothing but capture and destroy graphs, and then this is what cleans up.
  device_.backlog().poll();
  // Two threads may both get here. The second `done` then finds nothing left.
  auto watched = std::make_unique<Watched>(Watched{*this, id});
  const tenon_status status = table.watch_capture(queue.native(), on_destroyed, watched.get());
  if (!device_.check_supported(status, "watch for the end of a graph")) return false;
  static_cast<void>(watched.release());  // NOLINT(bugprone-unused-return-value): `done` owns it.
  return true;
}

void ForeignGraphs::on_destroyed(void* context) noexcept {
  const std::unique_ptr<Watched> watched(static_cast<Watched*>(context));
  if (watched->graphs.device_.abandoned()) return;
  // This is the driver's thread, from which nothing may be given back to it.
  watched->graphs.device_.backlog().defer([&graphs = watched->graphs, id = watched->id](bool) {
    std::unique_lock lock(graphs.mutex_);
    const auto released = graphs.kept_.extract(id);
    lock.unlock();
    return true;
  });
}

}  // namespace tenon::core
