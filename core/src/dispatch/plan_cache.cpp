#include "core/src/dispatch/plan_cache.hpp"
#include "core/src/base/spin_lock.hpp"
#include "core/src/dispatch/planner.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace tenon::core {
namespace {

// Past either, the cache starts again. A model uses some hundreds of signatures, and one whose
// lengths vary uses some dozens for each length.
constexpr size_t kMaxPlans = 16384;
constexpr size_t kMaxWords = size_t{1} << 22;

void prefetch(const void* start, size_t bytes) {
  for (size_t at = 0; at < bytes; at += kCacheLine)
    __builtin_prefetch(offset_by(start, static_cast<int64_t>(at)));
}

template <class Take>
bool visit_tensor(const tenon_tensor& tensor, const Take& take) {
  const uintptr_t address = number_of(tensor.address);
  const uint64_t alignment = std::min<uint64_t>(address & -address, 16);  // 0 for null.
  const uint64_t rank = tensor.rank;
  if (!take(rank << 32 | tensor.dtype) || rank > TENON_MAX_RANK ||
      !take(number_of(tensor.device)) || !take(alignment)) {
    return false;
  }
  for (uint64_t axis = 0; axis < rank; ++axis) {
    if (!take(tensor.shape[axis]) || !take(tensor.strides[axis])) return false;
  }
  return true;
}

template <class Take>
bool visit_bytes(const void* bytes, size_t count, const Take& take) {
  uint64_t word = 0;
  const auto* next = static_cast<const char*>(bytes);
  for (; count >= sizeof(word); count -= sizeof(word), next += sizeof(word)) {
    std::memcpy(&word, next, sizeof(word));
    if (!take(word)) return false;
  }
  if (count == 0) return true;
  word = 0;
  std::memcpy(&word, next, count);
  return take(word);
}

template <class Take>
bool visit_argument(const tenon_arg& arg, const Take& take) {
  const auto header = [&](uint64_t detail) { return take(detail << 32 | arg.kind); };
  if (arg.kind == TENON_ARG_TENSOR) [[likely]]
    return is_readable(arg) && header(0) && visit_tensor(*arg.as.tensor, take);
  if (!is_readable(arg)) return false;
  switch (arg.kind) {
    case TENON_ARG_INT:
    case TENON_ARG_FLOAT: return header(0) && visit_bytes(&arg.as, sizeof(int64_t), take);
    case TENON_ARG_DTYPE: return header(arg.as.dtype);
    case TENON_ARG_INTS:
      return header(arg.count) && visit_bytes(arg.as.integers, arg.count * sizeof(int64_t), take);
    case TENON_ARG_TEXT: return header(arg.count) && visit_bytes(arg.as.text, arg.count, take);
    default:
      return header(tensors_of(arg).size()) &&
             std::ranges::all_of(tensors_of(arg), [&](const tenon_tensor& tensor) {
               return visit_tensor(tensor, take);
             });
  }
}

// Gives `take` all that tenon/kernel.h calls a call's signature, word by word. False as soon as
// `take` says so, or if the arguments cannot even be read. The operator and the words so far tell
// whether another follows, so no signature is the start of a longer one.
template <class Take>
[[gnu::flatten]] bool visit_signature(const Request& request, Args args, const Take& take) {
  if (!take(number_of(&request.device)) ||
      !take(uint64_t{request.op.fault_code()} << 34 | static_cast<uint64_t>(request.purpose) << 32 |
            request.flags)) {
    return false;
  }
  for (const tenon_arg& arg : args) {
    if (!visit_argument(arg, take)) return false;
  }
  return true;
}

[[gnu::flatten]] bool serves(const Plan& plan, const Request& request, Args args) {
  const uint64_t* next = plan.signature.data();
  return plan.revision == request.op.revision() &&
         visit_signature(request, args, [&](uint64_t word) { return word == *next++; });
}

// The check says what is wrong.
[[gnu::cold, gnu::noinline]] void refuse_unreadable(const Request& request, Args args) {
  check_arguments(request.op, request.device, DefaultedArgs(request.op, args).get(),
                  request.purpose);
}

}  // namespace

class PlanCache {
 public:
  const Plan& get(const Request& request, Args args) {
    const size_t slot = 2 * size_t{request.op.fault_code()} + (request.purpose == Purpose::kInfer);
    const Plan*& latest = latest_[slot % latest_.size()];
    if (latest == nullptr || !serves(*latest, request, args)) latest = &find(request, args);
    return *latest;
  }

  HeldPlan* innermost = nullptr;
  int& depth = call_depth;

 private:
  struct Entry {
    std::shared_ptr<const Plan> plan;
    size_t place = 0;  // In `in_order_`, as a hint.
  };

  // By value, which lets a call that needs no search keep its request in registers.
  [[gnu::noinline, gnu::flatten]] const Plan& find(const Request request, Args args) {
    uint64_t hash = 0;
    // The multiplications do not wait for each other, which is what makes this cheap.
    const bool readable = visit_signature(request, args, [&](uint64_t word) {
      hash = std::rotl(hash, 7) + word * 0x9e3779b97f4a7c15;
      return true;
    });
    if (!readable) refuse_unreadable(request, args);
    const auto found = plans_.find(hash);
    if (found == plans_.end()) return add(request, args, hash);
    const auto& [plan, place] = found->second;
    prefetch_after(place);
    return serves(*plan, request, args) ? *plan : add(request, args, hash);
  }

  // A program tends to repeat its calls in their first order, and thousands of plans do not fit the
  // CPU's cache. A plan is fetched one call before what it points to.
  void prefetch_after(size_t place) const {
    if (place + 2 >= in_order_.size()) return;
    const Plan& next = *in_order_[place + 1];
    prefetch(in_order_[place + 2], sizeof(Plan));
    prefetch(next.signature.data(), next.signature.size() * sizeof(uint64_t));
    prefetch(next.overlap.data(), 2 * kCacheLine);
    prefetch(next.state, 2 * kCacheLine);
  }

  // A schema or a kernel may call operators itself, and so may a plan's destructor. So plans are
  // made and dropped only while the cache is at rest, and none is dropped after the new one is in.
  [[gnu::noinline]] const Plan& add(const Request& request, Args args, uint64_t hash) {
    if (plans_.size() >= kMaxPlans || words_ >= kMaxWords) {
      prepare_to_drop();
      words_ = 0;
      const auto dropped = std::pair(std::exchange(plans_, {}), std::exchange(displaced_, {}));
    } else if (plans_.contains(hash)) {
      prepare_to_drop();
      const auto outdated = plans_.extract(hash);
    }
    const std::shared_ptr<Plan> plan = make_plan(request, args);
    visit_signature(request, args, [&](uint64_t word) {
      plan->signature.push_back(word);
      return true;
    });
    words_ += plan->signature.size();
    Entry other = std::exchange(plans_[hash], {plan, in_order_.size()});
    if (other.plan) displaced_.push_back(std::move(other.plan));
    in_order_.push_back(plan.get());
    return *plan;
  }

  void prepare_to_drop() {
    latest_ = {};
    in_order_.clear();
    for (HeldPlan* held = innermost; held != nullptr; held = held->outer_) {
      held->reference_ = held->plan_.shared_from_this();
    }
  }

  // By operator, with inference apart. Most calls are like the last, and then match in one pass.
  // Operators that share a slot drive each other out, so there is room for thousands.
  std::array<const Plan*, 8192> latest_{};
  absl::flat_hash_map<uint64_t, Entry> plans_;
  std::vector<const Plan*> in_order_;  // Those that were made since the last was dropped.
  // Those that such a call made for the very signature that was being added.
  std::vector<std::shared_ptr<const Plan>> displaced_;
  size_t words_ = 0;
};

HeldPlan::HeldPlan(const Request& request, Args args)
    : cache_(PerThread<PlanCache>::get()),
      scope_(cache_.depth),
      plan_(cache_.get(request, args)),
      outer_(std::exchange(cache_.innermost, this)) {}

HeldPlan::~HeldPlan() { cache_.innermost = outer_; }

}  // namespace tenon::core
