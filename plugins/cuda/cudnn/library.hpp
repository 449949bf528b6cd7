// cuDNN's graph interface, in which everything is a descriptor with attributes.
#pragma once

#include <cudnn_graph.h>

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "plugins/common/gpu/library.hpp"
#include "plugins/cuda/kernels.hpp"

namespace tenon::cuda::dnn {

using Sizes = std::vector<int64_t>;

struct Cudnn;

// Copies share it. cuDNN may refer to a descriptor that it was given, so this keeps those too.
// Every failure is TENON_DECLINED.
class Descriptor {
 public:
  Descriptor(const Cudnn& cudnn, cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return state_->handle; }

  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  Descriptor& set(Name name, Type type, size_t count, const void* values);
  template <class T>
  Descriptor& set(Name name, Type type, T value) {
    return set(name, type, 1, static_cast<const void*>(&value));
  }
  Descriptor& set(Name name, std::span<const int64_t> values) {
    return set(name, CUDNN_TYPE_INT64, values.size(), values.data());
  }
  Descriptor& set(Name name, std::span<const Descriptor> parts);
  Descriptor& set(Name name, const Descriptor& part) { return set(name, std::span(&part, 1)); }
  Descriptor& finalize();

  // Gives how many values there are. With no room it only counts them.
  int64_t read(Name name, Type type, int64_t room, void* values) const;
  std::vector<Descriptor> parts(Name name, cudnnBackendDescriptorType_t type, int64_t room) const;

 private:
  struct State {
    ~State();

    const Cudnn& cudnn;
    cudnnBackendDescriptor_t handle = nullptr;
    std::vector<std::shared_ptr<State>> parts;
  };

  std::shared_ptr<State> state_;
};

struct Cudnn {
  static constexpr const char* kName = "cuDNN";
  static constexpr const char* kKernelName = "cudnn";
  static constexpr const char* kSwitch = "TENON_CUDNN";
  static constexpr bool kStartsInACapture = true;
  // A call that must be gets an engine that is.
  static constexpr bool kIsDeterministic = true;

  using Status = cudnnStatus_t;
  using Handle = cudnnHandle_t;
  static constexpr auto kSuccess = CUDNN_STATUS_SUCCESS;

  explicit Cudnn(const Device& device);

  // A graph may be several launches, so one that fails may have had an effect.
  static bool is_refusal(Status /*code*/) { return false; }

  plugin::DriverLibrary library;

  TENON_SYMBOL_AS(version, cudnnGetVersion);
  TENON_SYMBOL_AS(cuda_version, cudnnGetCudartVersion);
  TENON_SYMBOL_AS(status_name, cudnnGetErrorString);
  TENON_SYMBOL_AS(create, cudnnCreate);
  TENON_SYMBOL_AS(set_stream, cudnnSetStream);
  TENON_SYMBOL_AS(create_descriptor, cudnnBackendCreateDescriptor);
  TENON_SYMBOL_AS(destroy_descriptor, cudnnBackendDestroyDescriptor);
  TENON_SYMBOL_AS(set_attribute, cudnnBackendSetAttribute);
  TENON_SYMBOL_AS(get_attribute, cudnnBackendGetAttribute);
  TENON_SYMBOL_AS(finalize, cudnnBackendFinalize);
  TENON_SYMBOL_AS(execute, cudnnBackendExecute);

  mutable std::mutex mutex;  // One thread at a time may use the handle.
};

using Library = gpu::Library<Api, Cudnn>;

}  // namespace tenon::cuda::dnn
