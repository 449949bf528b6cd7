#include "work.hpp"

#include <cstring>
#include <deque>
#include <mutex>
#include <tenon/helpers/guard.hpp>
#include <tenon/helpers/layout.hpp>

namespace tenon::testing {
namespace {

// Nothing is ever unregistered, so what `self` points to lives as long as the process.
template <class T>
T* keep(T value) {
  static std::mutex mutex;
  static auto* const kept = new std::deque<T>;
  const std::lock_guard lock(mutex);
  return &kept->emplace_back(std::move(value));
}

tenon_status check_add(const tenon_call& call, tenon_inference& inference) {
  const tenon_tensor& a = *call.args[1].as.tensor;
  const tenon_tensor& b = *call.args[2].as.tensor;
  if (a.dtype != b.dtype || (b.rank != 0 && !std::ranges::equal(shape_of(a), shape_of(b)))) {
    return tenon_fail(TENON_INVALID_ARGUMENT, "b: expected the like of `a`, given another");
  }
  inference.outputs[0].dtype = a.dtype;
  inference.outputs[0].rank = a.rank;
  std::ranges::copy(shape_of(a), inference.outputs[0].shape);
  return TENON_OK;
}

template <class T>
void add_on_host(const std::array<const tenon_tensor*, 3>& tensors) {
  const auto loops = Loops<3>::over(tensors);
  for (int64_t step = 0; step < loops.count(); ++step) {
    const auto at = loops.offsets(step);
    const auto operand = [&](size_t i) {
      T value{};
      std::memcpy(&value, static_cast<char*>(tensors[i]->address) + at[i] * 4, sizeof(T));
      return value;
    };
    static_cast<T*>(tensors[0]->address)[at[0]] = operand(1) + operand(2);
  }
}

tenon_status run_add(const tenon_call& call) {
  const std::array tensors = {call.args[0].as.tensor, call.args[1].as.tensor,
                              call.args[2].as.tensor};
  if (tensors[0]->dtype == TENON_F32) {
    add_on_host<float>(tensors);
  } else if (tensors[0]->dtype == TENON_I32) {
    add_on_host<uint32_t>(tensors);
  } else {
    return tenon_fail(TENON_FAILED, "the tests add only f32 and i32");
  }
  return TENON_OK;
}

constexpr std::string_view kPortableSource = R"(
TN_KERNEL(32) void iota(TN_GLOBAL tn_u32* x, tn_u32 start) {
  const tn_u32 i = tn_block_id(0) * tn_block_size(0) + tn_thread_id(0);
  x[i] = start + i;
}
TN_KERNEL(32) void accumulate(TN_GLOBAL tn_u32* x, TN_GLOBAL const tn_u32* y) {
  const tn_u32 i = tn_block_id(0) * tn_block_size(0) + tn_thread_id(0);
  x[i] += y[i];
}
)";

}  // namespace

tenon_tensor view(void* address, tenon_device* device, tenon_dtype dtype, const Ints& shape,
                  const Ints& strides) {
  tenon_tensor tensor = {address, device, dtype, static_cast<uint32_t>(shape.size())};
  std::ranges::copy(shape, tensor.shape);
  set_dense_strides(tensor);
  std::ranges::copy(strides, tensor.strides);
  return tensor;
}

tenon_tensor upload_tensor(tenon_stream* stream, const Floats& values) {
  Words words(values.size());
  std::memcpy(words.data(), values.data(), 4 * values.size());
  return view(upload(stream, words), result_of(tenon_stream_device, stream), TENON_F32,
              {std::ssize(values)});
}

Floats download_floats(tenon_stream* stream, const void* from, size_t count) {
  Floats values(count);
  std::memcpy(values.data(), download(stream, from, count).data(), 4 * count);
  return values;
}

Floats download_tensor(tenon_stream* stream, const tenon_tensor& dense) {
  return download_floats(stream, dense.address, element_count(dense));
}

tenon_arg arg(const tenon_tensor& tensor) { return {TENON_ARG_TENSOR, 0, {.tensor = &tensor}}; }
tenon_arg int_arg(int64_t value) { return {TENON_ARG_INT, 0, {.integer = value}}; }

tenon_status call(tenon_op* op, tenon_stream* stream, const Args& args) {
  return tenon_op_call(op, stream, args.data(), args.size());
}

uint64_t fallbacks(tenon_device* device, tenon_op* op) {
  uint64_t count = 0;
  ok(tenon_fallback_count(device, op, &count));
  return count;
}

tenon_op* define_op(const char* name, const std::vector<tenon_param>& params, Check check,
                    tenon_autocast_policy autocast) {
  tenon_schema schema = {TENON_SIZED(tenon_schema),
                         .name = name,
                         .version = 1,
                         .autocast = autocast,
                         .params = params.data(),
                         .param_count = static_cast<uint32_t>(params.size()),
                         .fault = "the data is bad"};
  if (check) {
    schema.self = keep(std::move(check));
    schema.check = [](void* self, const tenon_call* call, tenon_inference* inference) {
      return (*static_cast<Check*>(self))(*call, *inference);
    };
  }
  return result_of(tenon_schema_register, &schema);
}

void define_kernel(Kernel kernel) {
  Kernel* kept = keep(std::move(kernel));
  tenon_kernel entry = {TENON_SIZED(tenon_kernel),
                        .flags = kept->flags,
                        .op = kept->op,
                        .op_version = 1,
                        .priority = kept->priority,
                        .name = kept->name,
                        .device_type = kept->device_type,
                        .self = kept};
  entry.run = [](void* self, void*, const tenon_call* call) {
    return guard(tenon_fail, [&] { return static_cast<Kernel*>(self)->run(*call); });
  };
  if (kept->prepare) {
    entry.prepare = [](void* self, const tenon_call* call, void**) {
      return static_cast<Kernel*>(self)->prepare(*call);
    };
  }
  ok(tenon_kernel_register(&entry));
}

tenon_op* add_op() {
  static tenon_op* const op = [] {
    constexpr uint32_t kOperand = TENON_PARAM_IN | TENON_PARAM_HOST_SCALAR | TENON_PARAM_IN_PLACE;
    define_kernel({.op = "add", .device_type = "host", .priority = 1000, .run = run_add});
    return define_op("add",
                     {kOut, {"a", TENON_ARG_TENSOR, kOperand}, {"b", TENON_ARG_TENSOR, kOperand}},
                     check_add, TENON_AUTOCAST_LOWER);
  }();
  return op;
}

tenon_status add(tenon_stream* stream, const tenon_tensor& out, const tenon_tensor& a,
                 const tenon_tensor& b) {
  const tenon_arg args[] = {arg(out), arg(a), arg(b)};
  return tenon_op_call(add_op(), stream, args, 3);
}

tenon_op* faulting_op(const char* device_type) {
  define_kernel(
      {.op = "test::fault", .device_type = device_type, .run = [](const tenon_call& call) {
         void* word = nullptr;
         uint32_t code = 0;
         ok(call.host->fault_word(&call, &word, &code));
         if ((call.flags & TENON_CALL_FALLBACK) != 0) {
           std::memcpy(word, &code, 4);
           return TENON_OK;
         }
         for (int i = 0; i < 4; ++i) {
           ok(tenon_fill(call.stream, static_cast<char*>(word) + i, code >> (8 * i), 1));
         }
         return TENON_OK;
       }});
  return define_op("test::fault", {kOut});
}

tenon_op* scratch_op() {
  define_kernel({.op = "test::through_scratch", .run = [](const tenon_call& call) {
                   void* scratch = nullptr;
                   ok(call.host->scratch(&call, 4, &scratch));
                   ok(copy(call.stream, scratch, call.args[1].as.tensor->address, 4));
                   return copy(call.stream, call.args[0].as.tensor->address, scratch, 4);
                 }});
  return define_op("test::through_scratch", {kOut, kIn});
}

Program::Program(tenon_device* device) {
  constexpr tenon_value_kind kAddresses[] = {TENON_VALUE_ADDRESS, TENON_VALUE_ADDRESS};
  const bool simulated = std::string_view(result_of(tenon_device_language, device)) == "sim";
  const auto source = simulated ? source_of("iota = iota\naccumulate = accumulate")
                                : source_of(kPortableSource, TENON_PROGRAM_PORTABLE);
  ok(tenon_program_create(device, &source, &handle));
  ok(tenon_program_function(handle, "iota", kAddressAndWord, 2, &iota_function));
  ok(tenon_program_function(handle, "accumulate", kAddresses, 2, &accumulate_function));
}

tenon_status Program::iota(tenon_stream* stream, void* x, uint32_t start, uint32_t count) const {
  const auto config = grid_of(count);
  void* const args[] = {&x, &start};
  return tenon_launch(stream, iota_function, &config, args);
}

tenon_status Program::accumulate(tenon_stream* stream, void* x, void* y, uint32_t count) const {
  const auto config = grid_of(count);
  void* const args[] = {&x, &y};
  return tenon_launch(stream, accumulate_function, &config, args);
}

tenon_program_source source_of(std::string_view text, tenon_program_format format) {
  return {TENON_SIZED(tenon_program_source), .format = format, .data = text.data(),
          .bytes = text.size()};
}

tenon_launch_config grid_of(uint32_t count) {
  return {TENON_SIZED(tenon_launch_config), .grid = {count / kBlock, 1, 1},
          .block = {kBlock, 1, 1}};
}

Words counting(uint32_t start, uint32_t count) {
  Words words(count);
  for (uint32_t& word : words) word = start++;
  return words;
}

}  // namespace tenon::testing
