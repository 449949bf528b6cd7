// A call as a graph of cuDNN's operations.
#pragma once

#include <optional>

#include "plugins/cuda/cudnn/library.hpp"

namespace tenon::cuda::dnn {

struct Layout {
  static Layout dense(const Sizes& sizes);
  static Layout of(const tenon_tensor& tensor);

  // With the last two axes exchanged.
  Layout transposed() const;

  Sizes sizes, strides;
};

struct Value {
  Descriptor tensor;
  Layout layout;
};

// Where a tensor that is not inside a kernel has its data.
struct Source {
  enum Kind : uint8_t { kArgument, kWorkspace, kNumber };

  int64_t id;
  Kind kind;
  uint64_t place = 0;  // The index of the argument, or the offset in the workspace.
  float number = 0;
};

cudnnDataType_t data_type(tenon_dtype dtype);

class Graph {
 public:
  Graph(Library& library, const tenon_call& call)
      : handle_(library.handle()), cudnn_(library.symbols()), call_(call) {}

  Value argument(uint32_t arg, const Layout& layout);
  Value number(float value);
  // Dense f32 that lasts from one of the graph's kernels to the next.
  Value workspace(const Sizes& sizes);
  // One that is never in memory.
  Value inner(const Layout& layout, cudnnDataType_t type = CUDNN_DATA_FLOAT);

  // Each adds an operation, and gives `out`. That defaults to an inner value like the first input.
  Value map(cudnnPointwiseMode_t mode, const std::vector<Value>& inputs,
            const std::optional<Value>& out = {});
  Value index_along(int64_t axis, const Value& in);
  Value reduce(cudnnReduceTensorOp_t mode, const Value& in, const Value& out);
  Value multiply(const Value& a, const Value& b, const Value& out);
  Value transpose(const Value& in, cudnnDataType_t type);

  Descriptor make(cudnnBackendDescriptorType_t type) const { return {cudnn_, type}; }
  void add(Descriptor& operation) { operations_.push_back(operation.finalize()); }

  cudnnHandle_t handle() const { return handle_; }
  const Cudnn& cudnn() const { return cudnn_; }
  const tenon_call& call() const { return call_; }
  const std::vector<Descriptor>& operations() const { return operations_; }
  const std::vector<Source>& sources() const { return sources_; }
  uint64_t workspace_bytes() const { return workspace_bytes_; }

 private:
  Descriptor describe(const Layout& layout, cudnnDataType_t type, int64_t alignment);
  Value add_pointwise(Descriptor& function, const std::vector<Value>& inputs, const Value& out);

  cudnnHandle_t handle_;
  const Cudnn& cudnn_;
  const tenon_call& call_;
  int64_t last_id_ = 0;
  std::vector<Descriptor> operations_;
  std::vector<Source> sources_;
  uint64_t workspace_bytes_ = 0;
};

}  // namespace tenon::cuda::dnn
