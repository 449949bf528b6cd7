// Operators and programs for the tests to run.
#pragma once

#include "rig.hpp"

namespace tenon::testing {

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;
using Args = std::vector<tenon_arg>;

// Dense unless `strides` is given.
tenon_tensor view(void* address, tenon_device* device, tenon_dtype dtype, const Ints& shape,
                  const Ints& strides = {});
tenon_tensor upload_tensor(tenon_stream* stream, const Floats& values);
Floats download_floats(tenon_stream* stream, const void* from, size_t count);
Floats download_tensor(tenon_stream* stream, const tenon_tensor& dense);

tenon_arg arg(const tenon_tensor& tensor);
tenon_arg int_arg(int64_t value);
tenon_status call(tenon_op* op, tenon_stream* stream, const Args& args);
uint64_t fallbacks(tenon_device* device, tenon_op* op = nullptr);

inline constexpr tenon_param kOut = {"out", TENON_ARG_TENSOR, TENON_PARAM_OUT};
inline constexpr tenon_param kIn = {"in", TENON_ARG_TENSOR, TENON_PARAM_IN};

using Check = std::function<tenon_status(const tenon_call&, tenon_inference&)>;
using Run = std::function<tenon_status(const tenon_call&)>;

tenon_op* define_op(const char* name, const std::vector<tenon_param>& params, Check check = {},
                    tenon_autocast_policy autocast = TENON_AUTOCAST_UNTOUCHED);

struct Kernel {
  const char* op;
  const char* device_type = nullptr;
  int32_t priority = 0;
  uint32_t flags = 0;
  const char* name = nullptr;
  Run prepare;
  Run run = [](const tenon_call&) { return TENON_OK; };
};
void define_kernel(Kernel kernel);

// add(out, a~, b~) on one shape and dtype, under the autocast policy LOWER. The simulator has a
// kernel for f32, and this brings one for the host, for f32 and i32.
tenon_op* add_op();
tenon_status add(tenon_stream* stream, const tenon_tensor& out, const tenon_tensor& a,
                 const tenon_tensor& b);

// Defines (out, in), which copies four bytes by way of scratch memory, with the C API.
tenon_op* scratch_op();

// Reports a fault as a vendor's kernel would, by writing the code to the word.
tenon_op* faulting_op(const char* device_type);

inline constexpr uint32_t kBlock = 32;

// Over u32: iota(x, start) sets x[i] to start + i, and accumulate(x, y) adds y[i] to x[i].
struct Program {
  // From portable source, or on the simulator from its own.
  explicit Program(tenon_device* device);

  // `count` is a multiple of kBlock.
  tenon_status iota(tenon_stream* stream, void* x, uint32_t start, uint32_t count) const;
  tenon_status accumulate(tenon_stream* stream, void* x, void* y, uint32_t count) const;

  tenon_program* handle = nullptr;
  tenon_function* iota_function = nullptr;
  tenon_function* accumulate_function = nullptr;
};

tenon_program_source source_of(std::string_view text,
                               tenon_program_format format = TENON_PROGRAM_NATIVE);
tenon_launch_config grid_of(uint32_t count);
Words counting(uint32_t start, uint32_t count);

inline constexpr tenon_value_kind kAddressAndWord[] = {TENON_VALUE_ADDRESS, TENON_VALUE_BYTES(4)};

}  // namespace tenon::testing
