#include "ops/families/decomposition_kernel.hpp"

#include <tenon/operators.h>

#include <utility>

#include "ops/families/sequence.hpp"

namespace tenon::ops {
namespace decompositions {
namespace {

constexpr int32_t kDecompositionPriority = TENON_PRIORITY_PORTABLE - 100;
constexpr const char* kInsideItself = "it would be a part of itself";

// The decompositions that this thread is preparing or running, innermost first. One that is asked
// again from inside itself declines, so any number of them may be written in terms of each other.
class Nesting {
 public:
  explicit Nesting(const tenon_call& call)
      : op_(call.op), outer_(std::exchange(innermost_, this)) {}
  ~Nesting() { innermost_ = outer_; }
  Nesting(const Nesting&) = delete;

  bool repeats() const {
    const Nesting* other = outer_;
    while (other != nullptr && other->op_ != op_) other = other->outer_;
    return other != nullptr;
  }

 private:
  static inline thread_local const Nesting* innermost_ = nullptr;

  std::string_view op_;
  const Nesting* outer_;
};

tenon_status trace_call(void* self, const tenon_call* call, void** state) {
  const tenon_status status = guard(tenon_fail, [&] {
    const Nesting nesting(*call);
    require(!nesting.repeats(), kInsideItself);
    Composer composer(*call, Op(call->op, TENON_OPERATORS_VERSION).params());
    reinterpret_cast<void (*)(Composer&)>(self)(composer);
    *state = new Sequence(*call, std::move(composer).finish());
  });
  // The call itself is right. A part or a view cannot express it, say for its rank.
  if (status != TENON_INVALID_ARGUMENT) return status;
  return tenon_fail(TENON_DECLINED, std::string(tenon_last_error()).c_str());
}

tenon_status run_sequence(void* /*self*/, void* state, const tenon_call* call) {
  const Nesting nesting(*call);
  if (nesting.repeats()) return tenon_fail(TENON_DECLINED, kInsideItself);
  return static_cast<const Sequence*>(state)->run(*call);
}

}  // namespace
}  // namespace decompositions

void register_decomposition(const char* op, void (*decompose)(decompositions::Composer&)) {
  register_kernel(
      {TENON_SIZED(tenon_kernel), .flags = TENON_KERNEL_DECOMPOSITION, .op = op,
       .op_version = TENON_OPERATORS_VERSION, .priority = decompositions::kDecompositionPriority,
       .name = "decomposition", .self = reinterpret_cast<void*>(decompose),
       .prepare = decompositions::trace_call, .run = decompositions::run_sequence,
       .release = [](void*, void* state) { delete static_cast<decompositions::Sequence*>(state); },
       .source = "tenon_ops"});
}

}  // namespace tenon::ops
