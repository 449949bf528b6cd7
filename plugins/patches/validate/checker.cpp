#include "plugins/patches/validate/checker.hpp"

#include <algorithm>
#include <span>

#include "plugins/common/host.hpp"

namespace tenon::validate {
namespace {

constexpr size_t kMaxFindings = 100;
constexpr size_t kMaxUsesPerBuffer = 256;  // Past it the oldest is forgotten.
constexpr size_t kMaxLeaksNamed = 10;

uintptr_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }

std::string describe(const tenon_activity& activity) {
  switch (activity.kind) {
    case TENON_ACTIVITY_COPY: return "a copy";
    case TENON_ACTIVITY_FILL: return "a fill";
    case TENON_ACTIVITY_LAUNCH: return std::string("a launch of ") + activity.name;
    case TENON_ACTIVITY_FREE: return "a second free";
    case TENON_ACTIVITY_RECORD_STREAM: return "tenon_memory_record_stream";
    default: return activity.name;
  }
}

// A kernel's own calls may use scratch memory, which looks like a freed buffer.
bool is_kernels_work(const tenon_activity& activity) {
  return (activity.flags & TENON_ACTIVITY_FLAG_NESTED) != 0 &&
         activity.kind >= TENON_ACTIVITY_COPY && activity.kind <= TENON_ACTIVITY_FALLBACK;
}

}  // namespace

std::string Checker::Buffer::name() const {
  return "buffer " + std::to_string(number) + " (" + std::to_string(bytes) +
         (stream != nullptr ? " bytes on " : " bytes pinned for ") + target->id + ")";
}

void Checker::report(const std::string& finding) {
  if (reported_.size() >= kMaxFindings || !reported_.insert(finding).second) return;
  plugin::log(TENON_LOG_ERROR, "validate: " + finding);
  if (reported_.size() == kMaxFindings) {
    plugin::log(TENON_LOG_ERROR, "validate: further findings are not shown");
  }
}

void Checker::refuse(const std::string& finding) {
  report(finding);
  throw Error(TENON_INVALID_ARGUMENT, "validate: " + finding);
}

Checker::Buffer* Checker::find(uintptr_t address) {
  auto after = buffers_.upper_bound(address);
  if (after == buffers_.begin()) return nullptr;
  Buffer& buffer = (--after)->second;
  return address - buffer.begin < buffer.bytes ? &buffer : nullptr;
}

std::vector<Checker::Use> Checker::uses_of(const tenon_patch_target& target,
                                           const tenon_activity& activity) {
  std::vector<Use> uses;
  const std::string what = describe(activity);
  for (const tenon_access& access : std::span(activity.accesses, activity.access_count)) {
    const uintptr_t begin = number_of(access.address);
    const bool sized = access.bytes != 0;
    if (!sized && (activity.kind == TENON_ACTIVITY_COPY || activity.kind == TENON_ACTIVITY_FILL)) {
      continue;
    }
    // A view with negative strides may begin before its buffer.
    const Buffer* buffer = find(begin);
    if (buffer == nullptr && sized) buffer = find(begin + access.bytes - 1);
    if (buffer == nullptr) continue;
    if (buffer->freed) refuse("use after free: " + what + " uses " + buffer->name());
    const auto offset = static_cast<int64_t>(begin - buffer->begin);
    if (offset < 0 || access.bytes > buffer->bytes - offset) {
      refuse("out of bounds: " + what + " uses " + std::to_string(access.bytes) +
             " bytes at offset " + std::to_string(offset) + " of " + buffer->name());
    }
    // Another device's copy has read the host's memory by the time it returns.
    const bool on_host = buffer->stream != nullptr && buffer->target->flags == TENON_PLUGIN_HOST;
    if (on_host && buffer->target != &target && access.flags == TENON_ACCESS_READ) continue;
    uses.push_back({.buffer = buffer->number,
                    .begin = begin,
                    .end = begin + std::max<uint64_t>(access.bytes, 1),
                    .flags = access.flags,
                    .certain = sized,
                    .tracked = activity.kind <= TENON_ACTIVITY_FILL || activity.capture != 0,
                    .what = what});
  }
  return uses;
}

void Checker::begin(const tenon_patch_target& target, const tenon_activity& activity) {
  if (is_kernels_work(activity)) return;
  const std::lock_guard lock(mutex_);
  std::vector<Use> uses = uses_of(target, activity);
  ordering_.begin(target.id, activity);
  if (activity.kind == TENON_ACTIVITY_FREE) {
    // Now, as another thread may be given the address before the call ends.
    const auto found = buffers_.find(number_of(activity.accesses[0].address));
    if (found != buffers_.end()) freed(found->second);
  } else if (activity.kind == TENON_ACTIVITY_RECORD_STREAM) {
    if (uses.empty()) return;
    std::set<TimelineRef>& recorded = find(uses[0].begin)->recorded;
    std::erase_if(recorded,
                  [](const auto& old) { return old->released && old->finished == old->queued; });
    recorded.insert(ordering_.now(activity.stream).stream);
  } else if (activity.kind == TENON_ACTIVITY_RELEASE) {
    graphs_.erase(activity.graph);
  } else if (activity.kind == TENON_ACTIVITY_GRAPH_LAUNCH) {
    calls_[&activity] = graphs_[activity.graph];
  } else if (!uses.empty()) {
    calls_[&activity] = std::move(uses);
  }
}

void Checker::end(const tenon_patch_target& target, const tenon_activity& activity,
                  tenon_status status) {
  if (is_kernels_work(activity)) return;
  const std::lock_guard lock(mutex_);
  ordering_.end(activity, status);
  auto call = calls_.extract(&activity);
  if (status != TENON_OK) return;
  if (activity.kind == TENON_ACTIVITY_ALLOCATE) allocated(target, activity);
  if (!call.empty()) apply(activity, std::move(call.mapped()));
}

void Checker::apply(const tenon_activity& activity, std::vector<Use> uses) {
  for (Use& use : uses) {
    if (activity.capture != 0) {
      graphs_[activity.capture].push_back(std::move(use));
      continue;
    }
    // A graph may have outlived the user's hold on a buffer.
    Buffer* buffer = find(use.begin);
    if (buffer == nullptr || buffer->number != use.buffer || buffer->freed) continue;
    use.moment = ordering_.now(activity.stream);
    add_use(*buffer, std::move(use), activity.stream);
  }
}

void Checker::add_use(Buffer& buffer, Use use, const tenon_stream* stream) {
  const auto writes = [](const Use& any) { return (any.flags & TENON_ACCESS_WRITE) != 0; };
  std::erase_if(buffer.uses, [&](const Use& earlier) {
    const bool same_range = earlier.begin == use.begin && earlier.end == use.end;
    if (ordering_.precedes(earlier.moment, stream)) {
      const bool repeated = earlier.moment.stream == use.moment.stream && same_range &&
                            earlier.flags == use.flags && earlier.tracked == use.tracked;
      return repeated || earlier.moment.finished();
    }
    if (earlier.end <= use.begin || use.end <= earlier.begin) return false;
    if (!writes(earlier) && !writes(use)) return false;
    // Two views with gaps may interleave.
    const bool certain = earlier.certain && use.certain;
    if (certain && !same_range && (earlier.flags & use.flags & TENON_ACCESS_GAPS) != 0)
      return false;
    report(std::string(certain ? "race" : "possible race") + ": " + buffer.name() + " is used by " +
           earlier.what + " on " + earlier.moment.stream->name + " and by " + use.what + " on " +
           use.moment.stream->name + ", with no wait between them");
    return false;
  });
  if (buffer.uses.size() == kMaxUsesPerBuffer) buffer.uses.erase(buffer.uses.begin());
  buffer.uses.push_back(std::move(use));
}

void Checker::allocated(const tenon_patch_target& target, const tenon_activity& activity) {
  const uintptr_t begin = number_of(activity.accesses[0].address);
  const uintptr_t end = begin + activity.accesses[0].bytes;
  const Buffer* before = find(begin);
  buffers_.erase(buffers_.lower_bound(before != nullptr ? before->begin : begin),
                 buffers_.lower_bound(end));
  Buffer& buffer = buffers_[begin] = {++allocations_, begin, end - begin, &target, activity.stream};
  if (activity.stream == nullptr) return;
  // Whatever is queued on its stream may still be using the memory.
  buffer.uses.push_back({buffer.number, begin, end, TENON_ACCESS_WRITE, true, true,
                         "the work before its allocation", ordering_.now(activity.stream)});
}

void Checker::freed(Buffer& buffer) {
  for (const Use& use : buffer.uses) {
    const bool safe = use.tracked || buffer.recorded.contains(use.moment.stream) ||
                      ordering_.precedes(use.moment, buffer.stream);
    if (safe) continue;
    report("early free: " + buffer.name() + " is freed while " + use.what + " on " +
           use.moment.stream->name +
           " may be using it. Wait for that stream, or call tenon_memory_record_stream");
  }
  buffer.freed = true;
  buffer.uses = {};
  buffer.recorded = {};
}

void Checker::forget_freed(const tenon_patch_target& target) {
  const std::lock_guard lock(mutex_);
  std::erase_if(buffers_, [&](const auto& entry) {
    return entry.second.freed && entry.second.target == &target;
  });
}

void Checker::report_leaks() {
  const std::lock_guard lock(mutex_);
  std::vector<const Buffer*> leaked;
  uint64_t bytes = 0;
  for (const auto& [address, buffer] : buffers_) {
    if (buffer.freed) continue;
    leaked.push_back(&buffer);
    bytes += buffer.bytes;
  }
  if (leaked.empty()) return;
  std::ranges::sort(leaked, {}, &Buffer::number);
  std::string text = "validate: leak: " + std::to_string(bytes) + " bytes were never freed";
  for (size_t i = 0; i < std::min(leaked.size(), kMaxLeaksNamed); ++i) {
    text += (i == 0 ? ": " : ", ") + leaked[i]->name();
  }
  if (leaked.size() > kMaxLeaksNamed) {
    text += " and " + std::to_string(leaked.size() - kMaxLeaksNamed) + " more";
  }
  plugin::log(TENON_LOG_ERROR, text);
}

}  // namespace tenon::validate
