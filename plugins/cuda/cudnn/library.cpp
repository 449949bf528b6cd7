#include "plugins/cuda/cudnn/library.hpp"

#include "plugins/cuda/cudnn/plan.hpp"

namespace tenon::cuda {
namespace dnn {

Cudnn::Cudnn(const Device& device) : library(kName, {"libcudnn.so.9"}, toolkit_folders()) {
  const auto major = static_cast<int>(cuda_version() / 1000);
  if (major > cu().version / 1000 || (major >= 13 && device.capability < 75)) {
    throw Error(TENON_DECLINED, library.path() + " is for CUDA " + std::to_string(major) +
                                    ", which is too new for this driver or GPU");
  }
  // cuDNN opens this by its name alone, and ends the process if that fails.
  const plugin::DriverLibrary products("cuBLASLt, which cuDNN needs",
                                       {"libcublasLt.so." + std::to_string(major)},
                                       toolkit_folders());
}

Descriptor::State::~State() {
  if (handle != nullptr) cudnn.destroy_descriptor(handle);
}

Descriptor::Descriptor(const Cudnn& cudnn, cudnnBackendDescriptorType_t type)
    : state_(new State{cudnn}) {
  gpu::check_plan(cudnn, cudnn.create_descriptor(type, &state_->handle), "making a descriptor");
}

Descriptor& Descriptor::set(Name name, Type type, size_t count, const void* values) {
  const Cudnn& cudnn = state_->cudnn;
  gpu::check_plan(cudnn,
                  cudnn.set_attribute(get(), name, type, static_cast<int64_t>(count), values),
                  "setting an attribute");
  return *this;
}

Descriptor& Descriptor::set(Name name, std::span<const Descriptor> parts) {
  std::vector<cudnnBackendDescriptor_t> handles;
  for (const Descriptor& part : parts) {
    handles.push_back(part.get());
    state_->parts.push_back(part.state_);
  }
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles.size(),
             static_cast<const void*>(handles.data()));
}

Descriptor& Descriptor::finalize() {
  gpu::check_plan(state_->cudnn, state_->cudnn.finalize(get()), "finishing a descriptor");
  return *this;
}

int64_t Descriptor::read(Name name, Type type, int64_t room, void* values) const {
  const Cudnn& cudnn = state_->cudnn;
  int64_t count = 0;
  gpu::check_plan(cudnn, cudnn.get_attribute(get(), name, type, room, &count, values),
                  "reading an attribute");
  return count;
}

std::vector<Descriptor> Descriptor::parts(Name name, cudnnBackendDescriptorType_t type,
                                          int64_t room) const {
  std::vector<Descriptor> found;
  std::vector<cudnnBackendDescriptor_t> handles;
  for (int64_t i = 0; i < room; ++i) {
    handles.push_back(found.emplace_back(state_->cudnn, type).get());
    found.back().state_->parts.push_back(state_);
  }
  if (room == 0) return found;
  const int64_t count =
      read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, room, static_cast<void*>(handles.data()));
  found.erase(found.begin() + std::min(count, room), found.end());
  return found;
}

}  // namespace dnn

void add_cudnn_kernels(const Device& device, tenon_registrar* registrar) {
  auto* library = new dnn::Library(device);
  for (const char* op : {"convolution", "transposed_convolution", "convolution_weight_gradient"}) {
    library->serve<dnn::plan_convolution>(op, registrar);
  }
  for (const char* op : {"attention", "attention_statistics", "attention_gradient"}) {
    library->serve<dnn::plan_attention>(op, registrar);
  }
}

}  // namespace tenon::cuda
