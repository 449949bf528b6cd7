// A call of any operator, made up from the `example` values of its schema.
#pragma once

#include <string>
#include <tenon/cpp/op.hpp>
#include <vector>

namespace tenon::tools {

// Its device tensors have no memory, so it can be inferred and explained, but not run.
class ExampleCall {
 public:
  // Tensors whose example names no dtype get `dtype`. Throws if the schema refuses the call.
  ExampleCall(Op op, Device device, tenon_dtype dtype);
  ExampleCall(const ExampleCall&) = delete;
  ExampleCall& operator=(const ExampleCall&) = delete;

  Args args() const { return {args_.data(), args_.size()}; }

  // "add(out: f32[4, 8], a: f32[4, 8], b: f32[])"
  std::string text() const;

 private:
  tenon_arg parse(size_t index, const std::string& example);

  Op op_;
  Device device_;
  tenon_dtype dtype_;
  // Each has one entry per parameter.
  std::vector<tenon_arg> args_;
  std::vector<tenon_tensor> tensors_;
  std::vector<std::vector<int64_t>> lists_;
  uint64_t zero_ = 0;  // The value of every host scalar.
};

}  // namespace tenon::tools
