#include "conformance/suite/operator_runner.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "conformance/suite/core.hpp"
#include "conformance/suite/settings.hpp"

namespace tenon::conform {
namespace {

// A kernel that declines everything, between the vendor's and the portable one. The core's own
// explanation cannot foresee a kernel that declines only once it runs, and this sees it.
struct Tripwire {
  static inline thread_local const char* crossed_by = nullptr;

  static tenon_status prepare(void* /*self*/, const tenon_call* call, void** /*state*/) {
    if (crossed_by == nullptr) crossed_by = call->op;
    return tenon_fail(TENON_DECLINED, "it only watches");
  }

  static void lay() {
    for (const Recipe& recipe : all_recipes()) {
      const tenon_kernel kernel = {
          TENON_SIZED(tenon_kernel),
          .op = recipe.op.c_str(),
          .op_version = TENON_OPERATORS_VERSION,
          .priority = TENON_PRIORITY_PORTABLE + 1,
          .name = "conformance suite",
          .prepare = prepare,
          .run = [](void*, void*, const tenon_call*) -> tenon_status { return TENON_DECLINED; }};
      optest::require(tenon_kernel_register(&kernel));
    }
  }
};

// The flags that the core gives to calls on the device, which only a schema or a kernel is told.
uint32_t call_flags_of(tenon_device* device) {
  static thread_local uint32_t flags = 0;
  static tenon_op* const op = [] {
    const tenon_schema schema = {
        TENON_SIZED(tenon_schema), .name = "conform::call_flags", .version = 1,
        .check = [](void*, const tenon_call* call, tenon_inference*) -> tenon_status {
          flags = call->flags;
          return TENON_OK;
        }};
    tenon_op* registered = nullptr;
    optest::require(tenon_schema_register(&schema, &registered));
    return registered;
  }();
  std::string explanation;
  tenon_op_explain(op, device, nullptr, 0, append_to_string, &explanation);
  return flags;
}

bool builds_portable_source(tenon_device* device) {
  constexpr std::string_view kSource = "TN_KERNEL(1) void nothing(TN_GLOBAL tn_u32* x) { *x = 0; }";
  const tenon_program_source source = {TENON_SIZED(tenon_program_source), .data = kSource.data(),
                                       .bytes = kSource.size()};
  tenon_program* program = nullptr;
  const tenon_status status = tenon_program_create(device, &source, &program);
  if (status == TENON_OK) tenon_program_release(program);
  return status != TENON_UNSUPPORTED;
}

// Its operands, and as much again for scratch memory.
uint64_t bytes_needed(const optest::Call& call) {
  uint64_t bytes = 0;
  for (const optest::Arg& arg : call.args()) {
    if (arg.kind == optest::Arg::kTensor) bytes += arg.tensor.memory->image.size();
  }
  return 2 * bytes;
}

Depth depth_for(tenon_device* device) {
  if (!settings().quick) return Depth::kFull;
  static const bool compiles = builds_portable_source(device);
  return compiles ? Depth::kSlice : Depth::kQuick;
}

}  // namespace

OperatorRunner::OperatorRunner(Device& device)
    : device_(device), rig_(core_handle(device)), depth_(depth_for(rig_.device())) {
  [[maybe_unused]] static const bool laid = (Tripwire::lay(), true);
  rig_.latitude = {
      .flushes_subnormals = true,
      .computes_in_half = (call_flags_of(rig_.device()) & TENON_CALL_COMPUTE_IN_HALF) != 0};
}

uint64_t OperatorRunner::fallbacks() const {
  uint64_t count = 0;
  optest::require(tenon_fallback_count(rig_.device(), nullptr, &count));
  return count;
}

Worker OperatorRunner::worker_by_plan(const optest::Call& call) const {
  const optest::Boxed boxed = call.box();
  std::string text;
  optest::require(tenon_op_explain(optest::find_operator(call.op()), rig_.device(),
                                   boxed.args.data(), static_cast<uint32_t>(boxed.args.size()),
                                   append_to_string, &text));
  const nlohmann::json explanation = nlohmann::json::parse(text);
  for (const nlohmann::json& candidate : explanation.at("candidates")) {
    if (candidate.at("verdict") != "chosen") continue;
    const std::string source = candidate.at("source");
    if (candidate.at("device") != device_.id) break;
    // A borrowed device's own kernel does the work, even inside a patch.
    if (source.substr(0, source.find(',')) == identity().name) return Worker::kVendor;
    if (candidate.at("priority") == int{TENON_PRIORITY_PORTABLE}) return Worker::kPortable;
  }
  return Worker::kFallback;
}

OperatorRunner::Result OperatorRunner::check(
    const std::string& op, Dtype dtype, const Args& args,
    const std::function<void(const optest::Call&)>& issue) {
  // The core remembers a decline, so a later call of that kind may not cross the wire.
  static auto& declined_late = *new std::set<std::pair<std::string, Dtype>>;
  const optest::Call call(rig_, op, args);
  const LongStep calling(op + " on\n" + call.listing());
  const uint64_t fallbacks_before = fallbacks();
  optest::Differences differences;
  Worker worker = Worker::kVendor;
  try {
    call.load();
    Tripwire::crossed_by = nullptr;
    issue(call);
    const bool crossed = Tripwire::crossed_by != nullptr && Tripwire::crossed_by == op;
    differences = call.inspect();
    // A call with no work to do has nobody to credit.
    if (differences.empty() && std::ranges::any_of(call.args(), [](const optest::Arg& arg) {
          return arg.kind == optest::Arg::kTensor && arg.tensor.size() == 0;
        })) {
      return {worker, true};
    }
    worker = fallbacks() != fallbacks_before ? Worker::kFallback : worker_by_plan(call);
    if (worker == Worker::kVendor && crossed) declined_late.emplace(op, dtype);
    if (worker == Worker::kVendor && declined_late.contains({op, dtype}))
      worker = Worker::kPortable;
  } catch (const std::runtime_error& error) {
    if (std::string_view(error.what()).starts_with(tenon_status_name(TENON_OUT_OF_MEMORY))) {
      excuse_a_small_device(device_, bytes_needed(call));
    }
    differences.push_back({optest::Difference::kFault, "the call", "ok", error.what()});
  }
  note_differences(op, call, differences);
  credit(worker);
  if (!differences.empty()) fill_cell(op, dtype, worker, false);
  return {worker, differences.empty()};
}

void note_differences(const std::string& title, const optest::Trial& trial,
                      const optest::Differences& differences) {
  for (const optest::Difference& difference : differences) {
    std::string what = title + ": " + difference.what + ", with the arguments\n" + trial.listing();
    what.pop_back();
    note_breach(what, difference.expected, difference.actual);
  }
}

}  // namespace tenon::conform
