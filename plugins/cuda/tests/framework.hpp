// The tests play a framework that calls the driver itself.
#pragma once

#include <nlohmann/json.hpp>
#include <random>

#include "plugins/common/tests/gpu_checks.hpp"
#include "plugins/cuda/driver.hpp"
#include "tests/support/paths.hpp"

#define ASSERT_CUDA(call) ASSERT_EQ(cuda::cu().call, CUDA_SUCCESS)

namespace tenon::testing {

inline Device open_first() { return Device("cuda:0"); }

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
  std::string& path = variables["LD_LIBRARY_PATH"];
  path.append(path.empty() ? "" : ":").append(fakes + "/driver");
  if (fake_toolkit) path.append(":" + fakes + "/toolkit");
  return in_child(variables);
}

// Of -1, 0 and 1, so that every sum is exact in f32 in any order.
inline Tensor ternary(const Stream& stream, Ints shape, tenon_dtype dtype) {
  static std::mt19937 random(1);
  const Tensor tensor = Tensor::empty(stream, shape, dtype);
  std::vector<int> values(tensor.element_count());
  for (int& value : values) value = static_cast<int>(random() % 3) - 1;
  tensor.upload(stream, values);
  return tensor;
}

// From Op::explain(): "chosen", or why that kernel was not.
inline std::string verdict_of(const char* kernel, const std::string& explanation) {
  const nlohmann::json parsed = nlohmann::json::parse(explanation);
  for (const nlohmann::json& each : parsed.at("candidates")) {
    if (each.at("name") == kernel)
      return each.at(each.at("verdict") == "chosen" ? "verdict" : "reason");
  }
  return "there is no such kernel";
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

  // Captures as PyTorch does: in the strictest mode, and keeping only an instance of the graph. The
  // result launches that, and owns it. It throws if the capture was ruined.
  std::function<void()> capture(const std::function<void()>& body) const {
    cuda::check(driver_.cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_GLOBAL), "begin");
    EXPECT_NO_THROW(body());
    CUgraph graph = nullptr;
    CUgraphExec made = nullptr;
    cuda::check(driver_.cuStreamEndCapture(stream_, &graph), "end");
    cuda::check(driver_.cuGraphInstantiateWithFlags(&made, graph, 0), "instantiate");
    cuda::check(driver_.cuGraphDestroy(graph), "destroy");
    const std::shared_ptr<CUgraphExec_st> instance(made, driver_.cuGraphExecDestroy);
    return
        [this, instance] { cuda::check(driver_.cuGraphLaunch(instance.get(), stream_), "launch"); };
  }

  void capture_and_replay(int times, const std::function<void()>& body) const {
    const auto launch = capture(body);
    for (int i = 0; i < times; ++i) launch();
    cuda::check(driver_.cuStreamSynchronize(stream_), "synchronize");
  }

 private:
  const cuda::Driver& driver_ = cuda::cu();
  CUstream stream_ = nullptr;
};

}  // namespace tenon::testing
