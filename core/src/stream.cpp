#include "core/src/stream.hpp"

#include <algorithm>
#include <utility>

#include "core/src/allocator.hpp"
#include "core/src/capture.hpp"
#include "core/src/event_pool.hpp"
#include "core/src/registry.hpp"
#include "loader/failure.hpp"

namespace tenon::core {

FaultWord::FaultWord(Device& device) : device_(device) {
  StreamSet& set = device.streams();
  {
    const std::lock_guard lock(set.mutex_);
    if (!set.spare_words_.empty()) {
      address_ = set.spare_words_.back();
      set.spare_words_.pop_back();
    }
  }
  if (address_ == nullptr) address_ = device.allocator().allocate_unpooled(sizeof(uint32_t));
  try {
    clear();
  } catch (...) {
    const std::lock_guard lock(set.mutex_);
    set.spare_words_.push_back(address_);
    throw;
  }
}

FaultWord::~FaultWord() {
  if (device_.abandoned()) return;
  StreamSet& set = device_.streams();
  const std::lock_guard lock(set.mutex_);
  set.spare_words_.push_back(address_);
}

void FaultWord::clear() {
  const uint32_t none = 0;
  device_.check(device_.tables().device.copy(address_, &none, sizeof(none), TENON_HOST_TO_DEVICE),
                "clear a fault word");
}

uint32_t FaultWord::take() {
  uint32_t code = 0;
  device_.check(device_.tables().device.copy(&code, address_, sizeof(code), TENON_DEVICE_TO_HOST),
                "read a fault word");
  if (code != 0) clear();
  return code;
}

Stream::Stream(std::shared_ptr<Queue> queue, Role role)
    : device_(queue->device()),
      native_(queue->native()),
      role_(role),
      queue_(std::move(queue)),
      pool_(device_.allocator().attach(role == Role::kGraph ? nullptr : queue_)) {}

Stream::~Stream() {
  if (role_ != Role::kUser && handle_ != nullptr) take_object(handle_, "stream");
  if (device_.abandoned()) return;
  const std::shared_ptr<Mark> end = Mark::on(queue_);
  pool_.detach(end);
  after(device_.backlog(), {end}, [word = own_word_, watched = watched_] {});
}

void* Stream::allocate(uint64_t bytes) {
  const bool in_owners_graph = queue_->wrapped() && queue_->capturing();
  void* address = device_.allocator().allocate(pool_, bytes);
  if (in_owners_graph) [[unlikely]]
    pool_.pin_for_good(number_of(address));
  return address;
}

void* Stream::allocate_scratch(uint64_t bytes) {
  // A graph of ours can keep only our own memory alive.
  if (!scratch_allocator || capturing_) return allocate(bytes);
  void* address = nullptr;
  const tenon_status status = scratch_allocator->allocate(scratch_allocator->self, bytes, &address);
  if (status != TENON_OK) loader::throw_failure(status, "the stream's scratch allocator failed");
  if (address == nullptr) fail(TENON_FAILED, "the stream's scratch allocator gave null");
  const std::lock_guard lock(mutex_);
  return lent_.emplace_back(address);
}

void Stream::free_scratch(void* address) {
  if (scratch_allocator) {
    std::unique_lock lock(mutex_);
    if (const auto lent = std::ranges::find(lent_, address); lent != lent_.end()) {
      lent_.erase(lent);
      lock.unlock();
      return scratch_allocator->free(scratch_allocator->self, address);
    }
  }
  free_memory(address);
}

bool Stream::use(Pool& pool, const void* address) const {
  // Another stream's pool counts even where they share a queue: it may change hands.
  const bool ordered = &pool == &pool_ || queue_->immediate() || role_ == Role::kGraph;
  return pool.add_user(number_of(address), ordered ? nullptr : queue_).base != 0;
}

bool Stream::releasable() const {
  return role_ == Role::kUser && !device_.streams().is_default(*this);
}

void Stream::close() {
  if (const auto recording = capture()) recording->on_release(*this);
  if (queue_->wrapped()) queue_->detach();
}

void Stream::refuse_if_recording(const char* what) const {
  if (capturing_) fail(TENON_INVALID_STATE, "cannot ", what, " a stream during its capture");
}

bool Stream::query() {
  refuse_if_recording("query");
  return queue_->idle();
}

void Stream::synchronize() {
  refuse_if_recording("synchronize");
  const uint32_t code = take_fault();
  device_.backlog().poll();
  if (code != 0) fail(TENON_KERNEL_FAULT, describe_fault(code), " on ", device_.id());
}

std::shared_ptr<FaultWord> Stream::fault_word() {
  std::unique_lock lock(mutex_);
  if (own_word_ == nullptr) {
    lock.unlock();
    auto created = std::make_shared<FaultWord>(device_);
    lock.lock();
    if (own_word_ == nullptr) own_word_.swap(created);
  }
  return own_word_;
}

void Stream::watch(const std::shared_ptr<FaultWord>& word) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(watched_, word) == 0) watched_.push_back(word);
}

void Stream::watch_faults_of(Stream& graph_stream) {
  for (const auto& word : graph_stream.watched_) watch(word);
}

void Stream::add_fault(uint32_t code) {
  const std::lock_guard lock(mutex_);
  if (fault_ == 0) fault_ = code;
}

uint32_t Stream::take_fault() {
  // The words are taken first: work queued by another thread after the wait puts them back.
  std::vector<std::shared_ptr<FaultWord>> words;
  {
    const std::lock_guard lock(mutex_);
    words = watched_;
    // The owner of a wrapped stream may replay our kernels without telling us.
    std::erase_if(watched_,
                  [&](const auto& word) { return !queue_->wrapped() || word != own_word_; });
  }
  try {
    queue_->synchronize();
    for (const auto& word : words) add_fault(word->take());
  } catch (...) {
    for (const auto& word : words) watch(word);
    throw;
  }
  const std::lock_guard lock(mutex_);
  return std::exchange(fault_, 0);
}

std::shared_ptr<Capture> Stream::current_capture() const {
  const std::lock_guard lock(mutex_);
  return capture_;
}

bool Stream::enter(const std::shared_ptr<Capture>& capture) {
  const std::lock_guard lock(mutex_);
  if (capture_ != nullptr) return false;
  capture_ = capture;
  capturing_ = true;
  pool_.set_capturing(true);
  return true;
}

void Stream::leave() {
  std::shared_ptr<Capture> left;  // Outlives the lock.
  const std::lock_guard lock(mutex_);
  left.swap(capture_);
  capturing_ = false;
  pool_.set_capturing(false);
}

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
  auto stream = std::make_shared<Stream>(std::move(queue), role);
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

std::shared_ptr<Stream> StreamSet::create(int32_t priority, Stream::Role role) {
  device_.backlog().poll();
  std::shared_ptr<Queue> queue = create_queue(priority, false);
  return publish(queue != nullptr ? queue : default_stream().queue(), role);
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
  if (default_ == nullptr) default_ = publish(create_queue(0, true), Stream::Role::kUser).get();
  return *default_;
}

void StreamSet::synchronize() {
  std::vector<std::weak_ptr<Stream>> users;
  {
    const std::lock_guard lock(mutex_);
    users = users_;
  }
  std::vector<std::shared_ptr<Stream>> waited;
  QueueSet seen;
  for (const auto& user : users) {
    auto stream = user.lock();
    if (stream == nullptr) continue;
    seen.insert(stream->queue_);
    if (stream->capturing_ || stream->queue_->capturing()) continue;
    stream->queue_->synchronize();
    waited.push_back(std::move(stream));
  }
  // The rest are released streams, of which another thread may be in the middle of destroying one.
  for (const auto& mark : device_.allocator().marks_of_all_streams(seen)) {
    if (mark != nullptr) mark->synchronize();
  }
  device_.backlog().sweep(false);
  device_.events().sweep();
  // Only now, so that a fault on one stream does not leave the others running.
  for (const auto& stream : waited) stream->synchronize();
}

}  // namespace tenon::core
