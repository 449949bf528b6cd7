// Stands for cuDNN. The real one plans each graph, for a description of a GPU in place of a handle,
// and nothing runs.
#include <cudnn_graph.h>
#include <dlfcn.h>
#include <string.h>

static const char kGpu[] =
    "{\"deviceVer\":900,\"multiProcessorCount\":132,\"warpSize\":32,"
    "\"maxSharedMemoryPerBlock\":49152,\"maxSharedMemoryPerBlockOptin\":232448,"
    "\"reservedSharedMemoryPerBlock\":1024,\"maxRegistersPerSM\":65536,\"maxCtasPerSM\":32,"
    "\"maxThreadsPerBlock\":1024,\"maxBlockSize\":[1024,1024,64],\"maxThreadsPerSM\":2048,"
    "\"regsPerBlock\":65536,\"totalGlobalMem\":85000000000,\"smClockRateKHz\":1980000,"
    "\"memClockRateKHz\":2619000,\"l2CacheSize\":52428800,"
    "\"maxGridSize\":[2147483647,65535,65535],\"supportCoopLaunch\":1,\"pciDeviceId\":0,"
    "\"isTccDriver\":0,\"cudaDeviceId\":0,\"driverVer\":13000,\"deviceName\":\"NVIDIA H100\"}";

#define REAL(name) \
  (__extension__(__typeof__(&(name))) dlsym(dlopen(TENON_REAL_CUDNN, RTLD_NOW), #name))

static cudnnBackendDescriptor_t gpu;

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &gpu);
  cudnnBackendSetAttribute(gpu, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                           sizeof(kGpu), kGpu);
  *handle = gpu;
  return cudnnBackendFinalize(gpu);
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  const __typeof__(&cudnnBackendSetAttribute) set = REAL(cudnnBackendSetAttribute);
  const void* described = (const void*)&gpu;
  switch (name) {
    case CUDNN_ATTR_OPERATIONGRAPH_HANDLE: return CUDNN_STATUS_SUCCESS;
    case CUDNN_ATTR_EXECUTION_PLAN_HANDLE:
      return set(descriptor, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                 described);
    case CUDNN_ATTR_ENGINEHEUR_MODE:
      set(descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
          described);
      break;
    default: break;
  }
  return set(descriptor, name, type, count, values);
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  (void)handle, (void)stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t operands) {
  (void)handle, (void)plan, (void)operands;
  return CUDNN_STATUS_EXECUTION_FAILED;
}

size_t cudnnGetVersion(void) { return REAL(cudnnGetVersion)(); }
size_t cudnnGetCudartVersion(void) { return REAL(cudnnGetCudartVersion)(); }
const char* cudnnGetErrorString(cudnnStatus_t code) { return REAL(cudnnGetErrorString)(code); }

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* descriptor) {
  return REAL(cudnnBackendCreateDescriptor)(type, descriptor);
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return REAL(cudnnBackendDestroyDescriptor)(descriptor);
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  return REAL(cudnnBackendFinalize)(descriptor);
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room,
                                       int64_t* count, void* values) {
  return REAL(cudnnBackendGetAttribute)(descriptor, name, type, room, count, values);
}
