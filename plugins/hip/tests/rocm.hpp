// The tests install a fake ROCm, and play a framework that calls the runtime itself.
#pragma once

#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>

#include "plugins/common/driver_library.hpp"
#include "plugins/common/tests/gpu_checks.hpp"
#include "tests/support/paths.hpp"

namespace tenon::testing {

using Names = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;

inline const Names kRocm6 = {"libamdhip64.so.6", "libhipblaslt.so.0", "libroctx64.so.4"};
inline const Names kRocm7 = {"libamdhip64.so.7", "libhiprtc.so.7", "libhipblaslt.so.1",
                             "librocprofiler-sdk-roctx.so.1"};

inline Device gpu(int index = 0) { return Device("hip:" + std::to_string(index)); }

// A folder for ROCM_PATH that has the fake library under each of `names`.
class FakeRocm {
 public:
  explicit FakeRocm(const Names& names) {
    std::filesystem::create_directory(lib());
    for (const std::string& name : names) {
      std::filesystem::copy_file(build_root() / "tests/hip/libfake_rocm.so", lib() / name);
    }
  }

  std::filesystem::path lib() const { return root_.path() / "lib"; }

  // As in_child().
  bool in_child(Variables variables = {}) const {
    if (std::filesystem::exists("/opt/rocm/lib")) {
      [] { GTEST_SKIP() << "A real GPU's libraries in /opt/rocm would mix with the fake ones"; }();
      return false;
    }
    variables.try_emplace("ROCM_PATH", root_.path());
    return testing::in_child(variables);
  }

 private:
  TempDir root_;
};

inline bool on_fake_rocm(const Names& names, const Variables& variables = {}) {
  return FakeRocm(names).in_child(variables);
}

// The library `name` of the fake ROCm that this child process was given.
inline plugin::DriverLibrary open_fake(const std::string& name) {
  return {name, {name}, {}, std::string(std::getenv("ROCM_PATH")) + "/lib"};
}

// A function of the fake's own, which counts something.
inline int ask_fake(const std::string& library, const char* function) {
  return reinterpret_cast<int (*)()>(open_fake(library).require(function))();
}

struct Framework {
  plugin::DriverLibrary library;

  TENON_SYMBOL(hipGetDevice);
  TENON_SYMBOL(hipSetDevice);
  TENON_SYMBOL(hipGetLastError);
  TENON_SYMBOL(hipMalloc);
  TENON_SYMBOL(hipStreamCreateWithPriority);
  TENON_SYMBOL(hipStreamBeginCapture);
  TENON_SYMBOL(hipStreamEndCapture);
  TENON_SYMBOL(hipStreamDestroy);
  TENON_SYMBOL(hipGraphInstantiateWithFlags);
  TENON_SYMBOL(hipGraphDestroy);
  TENON_SYMBOL(hipGraphLaunch);
  TENON_SYMBOL(hipGraphExecDestroy);

  hipStream_t new_stream() const {
    hipStream_t stream = nullptr;
    EXPECT_EQ(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, 0), hipSuccess);
    return stream;
  }

  // Captures as PyTorch does: in the strictest mode, and keeping only an instance of the graph. The
  // result launches that, and owns it.
  std::function<void()> capture(hipStream_t stream, const std::function<void()>& body) const {
    EXPECT_EQ(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal), hipSuccess);
    EXPECT_NO_THROW(body());
    hipGraph_t graph = nullptr;
    if (hipStreamEndCapture(stream, &graph) != hipSuccess) {
      throw Error(TENON_FAILED, "the capture was ruined");
    }
    hipGraphExec_t made = nullptr;
    EXPECT_EQ(hipGraphInstantiateWithFlags(&made, graph, 0), hipSuccess);
    EXPECT_EQ(hipGraphDestroy(graph), hipSuccess);
    const std::shared_ptr<hipGraphExec> instance(made, hipGraphExecDestroy);
    return [=, this] { EXPECT_EQ(hipGraphLaunch(instance.get(), stream), hipSuccess); };
  }
};

}  // namespace tenon::testing
