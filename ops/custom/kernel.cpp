// tenon_custom_implement(): a user's program as a kernel in the registry.
#include <tenon/ops/custom.h>

#include <memory>
#include <optional>
#include <tenon/ops/call.hpp>

#include "ops/custom/given.hpp"
#include "ops/custom/programs.hpp"
#include "ops/custom/schema.hpp"

namespace tenon::ops::custom {
namespace {

constexpr uint32_t kDefaultThreads = 256;
constexpr size_t kMaxValues = TENON_MAX_ARGS + TENON_MAX_SIGNATURE_SIZES + 2;

// What all calls of one signature share.
struct PreparedLaunch {
  tenon_function* function;
  tenon_launch_config config;
  std::vector<int64_t> sizes;
};

std::string text_or(const char* text, const std::string& otherwise = "") {
  return text != nullptr ? text : otherwise;
}

// Declines, unless `wanted` is empty or is what the device has.
void require_same(const char* what, const std::string& wanted, const std::string& actual) {
  if (wanted.empty() || wanted == actual) return;
  throw Error(TENON_DECLINED, std::string("it is for the ") + what + " " + wanted +
                                  ", and the device's is \"" + actual + "\"");
}

// The bits of a host scalar as `dtype`. An integer must fit.
uint64_t number_bits(const Parameter& parameter, tenon_dtype dtype, const tenon_tensor& scalar) {
  if (!fits(scalar.address, scalar.dtype, dtype)) {
    refuse_given(parameter.name, "a number that fits " + dtype_name(dtype),
                 std::to_string(load_as<int64_t>(scalar.address, scalar.dtype)));
  }
  return visit_dtype(dtype, [&]<class T>(T value) {
    value = load_as<T>(scalar.address, scalar.dtype);
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof(value));
    return bits;
  });
}

tenon_tensor dense_like(tenon_tensor tensor, void* address) {
  set_dense_strides(tensor);
  tensor.address = address;
  return tensor;
}

void copy_view(const tenon_call& call, const tenon_tensor& to, const tenon_tensor& from) {
  const std::array args = {arg::tensor(to), arg::tensor(from)};
  check(tenon_op_call(standard<"copy">().get(), call.stream, args.data(), args.size()));
}

// The tensor's own address if it is dense, or else that of scratch memory that stands in for it.
void* dense_address(const tenon_call& call, const tenon_tensor& tensor, bool is_read) {
  if (is_dense(tensor)) return tensor.address;
  void* scratch = nullptr;
  check(call.host->scratch(&call, element_count(tensor) * element_bytes(tensor.dtype), &scratch));
  if (is_read) copy_view(call, dense_like(tensor, scratch), tensor);
  return scratch;
}

// The area is capped, so that this cannot overflow.
int64_t block_threads(const tenon_launch_config& config) {
  const auto& [x, y, z] = config.block;
  return static_cast<int64_t>(std::min<uint64_t>(uint64_t{x} * y, INT32_MAX)) * z;
}

// Declines, so that an implementation with smaller blocks can have the call.
void require_threads(const tenon_launch_config& config, uint32_t allowed, const char* limiter) {
  if (block_threads(config) <= allowed) return;
  throw Error(TENON_DECLINED, "its blocks have " + std::to_string(block_threads(config)) +
                                  " threads, and " + limiter + " allows " +
                                  std::to_string(allowed));
}

class CustomKernel {
 public:
  CustomKernel(const tenon_schema& schema, const tenon_custom_implementation& given)
      : signature_(signature_of(schema)),
        reports_faults_(schema.fault != nullptr),
        programs_(signature_, given.source,
                  text_or(given.function, signature_.name.substr(signature_.name.rfind(':') + 1)),
                  reports_faults_),
        language_(text_or(given.language)),
        architecture_(text_or(given.architecture)),
        dtypes_(narrow_dtypes(signature_, given.where)),
        config_{TENON_SIZED(tenon_launch_config), .flags = given.launch_flags,
                .block = {given.block[0] != 0 ? given.block[0] : kDefaultThreads,
                          std::max(given.block[1], 1U), std::max(given.block[2], 1U)},
                .shared_bytes = given.shared_bytes} {
    if (given.grid != nullptr) grid_.emplace(signature_, given.grid);
    if (format() != TENON_PROGRAM_PORTABLE && language_.empty() &&
        text_or(given.device_type).empty()) {
      refuse_given("implementation.language", "it or `device_type`, as the source is not portable",
                   "neither");
    }
    for (const DtypeVariable& variable : dtypes_) {
      if (format() != TENON_PROGRAM_BINARY || variable.allowed.size() == 1) continue;
      refuse_given("implementation.where", "one dtype for " + variable.name + " in a binary",
                   match::OneOf<tenon_dtype>(variable.allowed).text(dtype_name));
    }
  }

  tenon_program_format format() const { return programs_.format(); }

  PreparedLaunch prepare(const tenon_call& call) {
    require_device(call);
    Binding binding(signature_);
    for (size_t i = 0; i < call.arg_count; ++i) binding.match(call, i);
    const std::vector<tenon_dtype> dtypes = binding.dtypes();
    require_dtypes(call, dtypes);
    PreparedLaunch launch = {.config = config_, .sizes = binding.sizes()};
    launch.function = programs_.function(call.device, dtypes);
    const auto allowed =
        tenon::detail::fetch<uint32_t>(tenon_function_max_block_threads, launch.function);
    require_threads(launch.config, allowed, "its function");
    const std::array<int64_t, 3> grid = grid_ ? grid_->evaluate(launch.sizes) : default_grid(call);
    if (std::ranges::max(grid) > INT32_MAX) {
      throw Error(TENON_DECLINED, "the call needs a grid of " + list_text(grid) + " blocks");
    }
    std::ranges::copy(grid, launch.config.grid);
    return launch;
  }

  void run(const PreparedLaunch& launch, const tenon_call& call) const {
    std::array<uint64_t, TENON_MAX_ARGS> numbers;
    std::array<void*, TENON_MAX_ARGS> addresses;
    std::array<void*, kMaxValues> values;
    size_t count = 0;
    for (const Parameter& parameter : signature_.parameters) {
      const tenon_tensor& tensor = *call.args[count].as.tensor;
      if (parameter.is_number) {
        numbers[count] = number_bits(parameter, dtypes_[parameter.dtype].allowed[0], tensor);
        values[count] = &numbers[count];
      } else {
        addresses[count] = dense_address(call, tensor, parameter.reads());
        values[count] = static_cast<void*>(&addresses[count]);
      }
      ++count;
    }
    for (const int64_t& size : launch.sizes) values[count++] = const_cast<int64_t*>(&size);
    void* fault_word = nullptr;
    uint32_t fault_code = 0;
    if (reports_faults_) check(call.host->fault_word(&call, &fault_word, &fault_code));
    values[count++] = static_cast<void*>(&fault_word);
    values[count] = &fault_code;
    check(tenon_launch(call.stream, launch.function, &launch.config, values.data()));

    for (size_t i = 0; i < signature_.parameters.size(); ++i) {
      const tenon_tensor& tensor = *call.args[i].as.tensor;
      if (signature_.parameters[i].writes() && addresses[i] != tensor.address) {
        copy_view(call, tensor, dense_like(tensor, addresses[i]));
      }
    }
  }

 private:
  void require_device(const tenon_call& call) const {
    const char* language = nullptr;
    const tenon_status status = tenon_device_language(call.device, &language);
    check(status == TENON_UNSUPPORTED ? TENON_DECLINED : status);
    require_same("language", language_, language);
    require_same("architecture", architecture_, call.device_info->architecture);
    require_threads(config_, call.device_info->max_block_threads, "the device");
  }

  void require_dtypes(const tenon_call& call, const std::vector<tenon_dtype>& dtypes) const {
    for (size_t i = 0; i < dtypes.size(); ++i) {
      const match::OneOf<tenon_dtype> allowed(dtypes_[i].allowed);
      if (!allowed.has(dtypes[i])) {
        throw Error(TENON_DECLINED, "it is for " + dtypes_[i].name + ": " +
                                        allowed.text(dtype_name) + ", not " +
                                        dtype_name(dtypes[i]));
      }
      if (!Device(call.device).computes(dtypes[i])) {
        throw Error(TENON_DECLINED, "the device cannot compute on " + dtype_name(dtypes[i]));
      }
    }
  }

  std::array<int64_t, 3> default_grid(const tenon_call& call) const {
    const int64_t threads = block_threads(config_);
    const auto& parameters = signature_.parameters;
    const auto first = std::ranges::find_if(parameters, &Parameter::writes) - parameters.begin();
    const int64_t elements = element_count(*call.args[first].as.tensor);
    return {(elements + threads - 1) / threads, 1, 1};
  }

  const Signature& signature_;
  const bool reports_faults_;
  Programs programs_;
  const std::string language_;
  const std::string architecture_;
  const std::vector<DtypeVariable> dtypes_;
  const tenon_launch_config config_;  // But for its grid.
  std::optional<Grid> grid_;
};

void implement(const tenon_schema& schema, const tenon_custom_implementation& given) {
  constexpr std::array kNames = {"portable", "native", "binary"};
  auto made = std::make_unique<CustomKernel>(schema, given);
  register_kernel({
      TENON_SIZED(tenon_kernel),
      .flags = given.flags & TENON_KERNEL_NONDETERMINISTIC,
      .op = schema.name,
      .op_version = schema.version,
      .priority = made->format() == TENON_PROGRAM_PORTABLE ? TENON_PRIORITY_PORTABLE
                                                           : TENON_PRIORITY_VENDOR,
      .name = kNames[made->format()],
      .device_type = given.device_type,
      .self = made.get(),
      .prepare =
          [](void* self, const tenon_call* call, void** state) {
            return guard(tenon_fail, [&] {
              *state = new PreparedLaunch(static_cast<CustomKernel*>(self)->prepare(*call));
            });
          },
      .run =
          [](void* self, void* state, const tenon_call* call) {
            return guard(tenon_fail, [&] {
              static_cast<CustomKernel*>(self)->run(*static_cast<PreparedLaunch*>(state), *call);
            });
          },
      .release = [](void* /*self*/, void* state) { delete static_cast<PreparedLaunch*>(state); },
  });
  std::ignore = made.release();  // Nothing is ever unregistered.
}

}  // namespace
}  // namespace tenon::ops::custom

tenon_status tenon_custom_implement(tenon_op* op,
                                    const tenon_custom_implementation* implementation) {
  namespace custom = tenon::ops::custom;
  return tenon::guard(tenon_fail, [&] {
    tenon::check(tenon_ops_register());  // Views go through `copy`.
    custom::implement(tenon::Op(op).schema(), custom::read_given(implementation, "implementation"));
  });
}
