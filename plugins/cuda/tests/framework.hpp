// The tests play a framework that calls the driver itself.
#pragma once

#include "plugins/common/tests/gpu_checks.hpp"
#include "plugins/cuda/driver.hpp"
#include "testing/paths.hpp"

#define ASSERT_CUDA(call) ASSERT_EQ(cuda::cu().call, CUDA_SUCCESS)

namespace tenon::testing {

// Skips the test, which should then return, unless there is a GPU.
inline bool has_gpu() {
  tenon_device* device = nullptr;
  const tenon_status status = tenon_device_get("cuda:0", &device);
  if (status == TENON_OK) return true;
  EXPECT_EQ(status, TENON_NOT_FOUND) << tenon_last_error();
  [] { GTEST_SKIP() << "No NVIDIA GPU, so nothing ran on cuda:0: " << tenon_last_error(); }();
  return false;
}

// As in_child(), with the fake driver, and perhaps the fake toolkit.
inline bool on_fake_driver(std::map<std::string, std::string> variables = {},
                           bool fake_toolkit = false) {
  const std::string fakes = build_root() / "tests/cuda";
  variables["LD_LIBRARY_PATH"] = fakes + "/driver" + (fake_toolkit ? ":" + fakes + "/toolkit" : "");
  return in_child(variables);
}

inline CUcontext current_context() {
  CUcontext context = nullptr;
  EXPECT_EQ(cuda::cu().cuCtxGetCurrent(&context), CUDA_SUCCESS);
  return context;
}

// Makes the device's primary context current, with a stream in it.
class Framework {
 public:
  explicit Framework(Device device) {
    cuda::check(driver_.cuCtxPushCurrent(static_cast<CUcontext>(native_context(device))), "push");
    cuda::check(driver_.cuStreamCreateWithPriority(&stream_, CU_STREAM_DEFAULT, 0), "create");
  }
  ~Framework() {
    CUcontext popped = nullptr;
    driver_.cuStreamDestroy(stream_);
    driver_.cuCtxPopCurrent(&popped);
  }
  Framework(const Framework&) = delete;
  Framework& operator=(const Framework&) = delete;

  CUstream stream() const { return stream_; }

  // Captures in the strictest mode, as PyTorch does, and replays so many times. It throws if the
  // capture was ruined.
  template <class Body>
  void capture_and_replay(int times, const Body& body) const {
    cuda::check(driver_.cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_GLOBAL), "begin");
    EXPECT_NO_THROW(body());
    CUgraph captured = nullptr;
    CUgraphExec graph = nullptr;
    cuda::check(driver_.cuStreamEndCapture(stream_, &captured), "end");
    cuda::check(driver_.cuGraphInstantiateWithFlags(&graph, captured, 0), "instantiate");
    for (int i = 0; i < times; ++i) cuda::check(driver_.cuGraphLaunch(graph, stream_), "launch");
    cuda::check(driver_.cuStreamSynchronize(stream_), "synchronize");
    driver_.cuGraphExecDestroy(graph);
    driver_.cuGraphDestroy(captured);
  }

 private:
  const cuda::Driver& driver_ = cuda::cu();
  CUstream stream_ = nullptr;
};

}  // namespace tenon::testing
