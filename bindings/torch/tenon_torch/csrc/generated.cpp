#include "generated.hpp"

#include <cstring>
#include <memory>
#include <mutex>
#include <tenon/helpers/dtype.hpp>
#include <unordered_map>

namespace tenon::bridge {
namespace {

struct GeneratedKernel {
  ~GeneratedKernel() { tenon_program_release(program); }

  KernelForm form;
  c10::DeviceIndex index = 0;
  tenon_program* program = nullptr;
  tenon_function* function = nullptr;
};

// A plan shares its kernel, which so outlives its release for as long as a graph needs it.
using SharedKernel = std::shared_ptr<const GeneratedKernel>;

class GeneratedKernels {
 public:
  int64_t add(SharedKernel kernel) {
    const std::lock_guard lock(mutex_);
    by_number_.emplace(++last_, std::move(kernel));
    return last_;
  }
  SharedKernel find(int64_t number) {
    const std::lock_guard lock(mutex_);
    const auto found = by_number_.find(number);
    return found == by_number_.end() ? nullptr : found->second;
  }
  void remove(int64_t number) {
    const std::lock_guard lock(mutex_);
    by_number_.erase(number);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<int64_t, SharedKernel> by_number_;
  int64_t last_ = 0;
};

GeneratedKernels& generated_kernels() {
  static auto& all = *new GeneratedKernels;
  return all;
}

// A tensor stands for its first element, as the kernel has the layout built in. The first number is
// that of the blocks.
enum { kLaunchOutputs, kLaunchInputs, kLaunchNumbers, kLaunchKernel };
constexpr tenon_param kLaunchParams[] = {
    {"outputs", TENON_ARG_TENSORS, TENON_PARAM_IN | TENON_PARAM_OUT},
    {"inputs", TENON_ARG_TENSORS, TENON_PARAM_IN | TENON_PARAM_IN_PLACE},
    {"numbers", TENON_ARG_TENSORS, TENON_PARAM_IN | TENON_PARAM_HOST_SCALAR},
    {"kernel", TENON_ARG_INT}};

tenon_status prepare_launch(void* /*self*/, const tenon_call* call, void** state) noexcept {
  SharedKernel kernel = generated_kernels().find(call->args[kLaunchKernel].as.integer);
  if (kernel == nullptr) return tenon_fail(TENON_INVALID_ARGUMENT, "there is no such kernel");
  *state = new (std::nothrow) SharedKernel(std::move(kernel));
  return *state != nullptr ? TENON_OK : TENON_OUT_OF_MEMORY;
}

tenon_status run_launch(void* /*self*/, void* state, const tenon_call* call) noexcept {
  // Some drivers count the threads along an axis in 32 bits, so a long grid is folded into rows.
  constexpr int64_t kWidest = 1 << 20;
  const GeneratedKernel& kernel = **static_cast<SharedKernel*>(state);
  std::array<void*, TENON_MAX_FUNCTION_BYTES / sizeof(int64_t)> values;
  size_t count = 0;
  for (const tenon_arg& list : std::span(call->args, kLaunchNumbers)) {
    for (const tenon_tensor& tensor : std::span(list.as.tensor, list.count)) {
      values[count++] = const_cast<void**>(&tensor.address);
    }
  }
  const std::span numbers(call->args[kLaunchNumbers].as.tensor, call->args[kLaunchNumbers].count);
  for (const tenon_tensor& number : numbers.subspan(1)) values[count++] = number.address;
  void* word = nullptr;
  uint32_t code = 0;
  if (kernel.form.may_fault) {
    const tenon_status status = call->host->fault_word(call, &word, &code);
    if (status != TENON_OK) return status;
    values[count++] = static_cast<void*>(&word);
    values[count] = &code;
  }
  const int64_t blocks = *static_cast<const int64_t*>(numbers[0].address);
  const int64_t height = (blocks + kWidest - 1) / kWidest;
  const tenon_launch_config config = {
      TENON_SIZED(tenon_launch_config), .flags = TENON_LAUNCH_DEPENDENT,
      .grid = {static_cast<uint32_t>((blocks + height - 1) / height), static_cast<uint32_t>(height),
               1},
      .block = {static_cast<uint32_t>(kernel.form.threads), 1, 1}};
  return tenon_launch(call->stream, kernel.function, &config, values.data());
}

tenon_op* define_launch() {
  constexpr const char* kName = "torch::compiled";
  const tenon_schema schema = {
      TENON_SIZED(tenon_schema),
      .flags = TENON_SCHEMA_INTERNAL,
      .name = kName,
      .version = 1,
      .params = kLaunchParams,
      .param_count = std::size(kLaunchParams),
      .fault = "an index is out of range, an integer was divided by zero, or an assertion failed"};
  auto* op = fetch<tenon_op*>(tenon_schema_register, &schema);
  const tenon_kernel kernel = {
      TENON_SIZED(tenon_kernel),
      .op = kName,
      .op_version = 1,
      .priority = TENON_PRIORITY_PORTABLE,
      .name = "generated",
      .prepare = prepare_launch,
      .run = run_launch,
      .release = [](void*, void* state) { delete static_cast<SharedKernel*>(state); }};
  check(tenon_kernel_register(&kernel));
  return op;
}

}  // namespace

int64_t build_kernel(c10::DeviceIndex index, const std::string& source, const KernelForm& form) {
  const auto kernel = std::make_shared<GeneratedKernel>();
  kernel->form = form;
  kernel->index = index;
  std::string whole;
  for (const tenon_dtype dtype : kStandardDtypes) {
    std::string name = dtype_name(dtype);
    for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
    whole += "#define " + name + " " + std::to_string(dtype) + "\n";
  }
  whole += source;
  const tenon_program_source text = {TENON_SIZED(tenon_program_source), .data = whole.data(),
                                     .bytes = whole.size()};
  check(tenon_program_create(device_at(index), &text, &kernel->program));
  std::vector<tenon_value_kind> kinds(form.tensors, TENON_VALUE_ADDRESS);
  kinds.insert(kinds.end(), form.numbers, TENON_VALUE_BYTES(8));
  if (form.may_fault) kinds.insert(kinds.end(), {TENON_VALUE_ADDRESS, TENON_VALUE_BYTES(4)});
  check(tenon_program_function(kernel->program, form.name.c_str(), kinds.data(),
                               static_cast<uint32_t>(kinds.size()), &kernel->function));
  const int64_t allowed = fetch<uint32_t>(tenon_function_max_block_threads, kernel->function);
  return allowed < form.threads ? 0 : generated_kernels().add(kernel);
}

void release_kernel(int64_t kernel) { generated_kernels().remove(kernel); }

bool launch_kernel(int64_t number, int64_t blocks, std::span<const IValue> outputs,
                   std::span<const IValue> inputs, std::span<const IValue> numbers) {
  static tenon_op* const op = define_launch();
  const SharedKernel kernel = generated_kernels().find(number);
  TORCH_CHECK(kernel != nullptr, "Tenon: there is no kernel ", number);
  if (blocks <= 0) return true;
  tenon_device* device = device_at(kernel->index);

  c10::SmallVector<tenon_tensor, 16> views;
  c10::SmallVector<int64_t, 8> words = {blocks};
  for (const std::span<const IValue>& list : {outputs, inputs}) {
    for (const IValue& each : list) {
      const Tensor& tensor = each.toTensor();
      if (tensor.is_cpu()) {
        std::memcpy(&words.emplace_back(0), tensor.const_data_ptr(), tensor.element_size());
        continue;
      }
      TORCH_CHECK(tensor.device() == c10::Device(kTenon, kernel->index),
                  "A kernel for tenon:", int{kernel->index}, " was given a tensor on ",
                  tensor.device());
      void* address = list.data() == outputs.data() ? tensor.mutable_data_ptr()
                                                    : const_cast<void*>(tensor.const_data_ptr());
      if (kernel->form.needs_alignment && reinterpret_cast<uintptr_t>(address) % 16 != 0)
        return false;
      views.push_back({.address = address,
                       .device = device,
                       .dtype = TENON_U8,
                       .rank = 1,
                       .shape = {address != nullptr},
                       .strides = {1}});
    }
  }
  for (const IValue& each : numbers) words.push_back(each.toInt());
  const size_t tensors = views.size();
  TORCH_CHECK(
      std::ssize(views) == kernel->form.tensors && std::ssize(words) == kernel->form.numbers + 1,
      "Tenon: a kernel was given other arguments than it has");
  for (int64_t& word : words) views.push_back({.address = &word, .dtype = TENON_I64});

  const auto list = [&](size_t begin, size_t end) {
    return tenon_arg{
        TENON_ARG_TENSORS, static_cast<uint32_t>(end - begin), {.tensor = views.data() + begin}};
  };
  const tenon_arg args[] = {list(0, outputs.size()), list(outputs.size(), tensors),
                            list(tensors, views.size()), Arg(number).get()};
  check(tenon_op_call(op, current_stream(kernel->index), args, std::size(args)));
  return true;
}

}  // namespace tenon::bridge
