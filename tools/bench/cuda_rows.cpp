// What Tenon's calls cost the host, beside the Driver API's own: rows G1 to G3, G5 and G8. G20
// is what dependent launches gain.
//
// Each peer runs with its context current, which is its best case. Tenon runs with none. Both
// sides queue on the same streams.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <deque>
#include <random>
#include <tenon/ops.hpp>

#include "tools/bench/cuda_driver.hpp"
#include "tools/bench/harness.hpp"

namespace tenon::bench {
namespace {

// Few enough that the driver's queue never fills, which would time the device in place of the host.
constexpr int kCalls = 400;
constexpr int kGraphLaunches = 100;
constexpr int kReplays = 8;
constexpr int kGraphs = 32;

// Both sides load this, so they launch the same kernel.
constexpr const char* kEmptyKernel =
    ".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry empty() { ret; }\n";

void expect(bool holds, const char* otherwise) {
  if (!holds) throw Error(TENON_FAILED, otherwise);
}

// The objects of both sides. The driver's are left to the end of the process.
class CudaRows {
 public:
  CudaRows() {
    as_peer([&] {
      must(cu_.cuEventCreate(&raw_event_, CU_EVENT_DISABLE_TIMING));
      CUmodule module = nullptr;
      must(cu_.cuModuleLoadData(&module, kEmptyKernel));
      must(cu_.cuModuleGetFunction(&raw_empty_, module, "empty"));
    });
  }

  void add(std::string_view row) {
    if (row == "G1") return add_launch();
    if (row == "G2") return add_operator();
    if (row == "G3") return add_event();
    if (row == "G5") return add_replay();
    if (row == "G8") return add_upload();
    expect(row == "G20", "expected G1, G2, G3, G5, G8 or G20, and then any flags");
    add_dependent_launch();
  }

 private:
  template <class Body>
  void as_peer(const Body& body) const {
    CUcontext context = context_;
    must(cu_.cuCtxPushCurrent(context));
    body();
    must(cu_.cuCtxPopCurrent(&context));
  }

  // Only the calls are timed. The wait comes after.
  template <class Work>
  Batch ours(int count, const Work& work) const {
    return [=, this] {
      const double seconds = seconds_each(count, work);
      stream_.synchronize();
      other_.synchronize();
      return seconds;
    };
  }

  template <class Work>
  Batch peer(int count, const Work& work) const {
    return [=, this] {
      double seconds = 0;
      as_peer([&] {
        seconds = seconds_each(count, work);
        must(cu_.cuStreamSynchronize(raw_stream_));
        must(cu_.cuStreamSynchronize(raw_other_));
      });
      return seconds;
    };
  }

  void launch() const {
    static constexpr tenon_launch_config kConfig = {TENON_SIZED(tenon_launch_config),
                                                    .grid = {1, 1, 1}, .block = {1, 1, 1}};
    check(tenon_launch(stream_.get(), empty_.get(), &kConfig, nullptr));
  }

  void raw_launch() const {
    must(cu_.cuLaunchKernel(raw_empty_, 1, 1, 1, 1, 1, 1, 0, raw_stream_, nullptr, nullptr));
  }

  // Whether the launch of an operator's kernel has the hint, which takes compute capability 9.
  bool has_hint() const {
    const TENON_PEER_SYMBOL(cuDeviceGetAttribute);
    int major = 0;
    must(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    return major >= 9 && dependent_launch(device_);
  }

  void raw_dependent_launch() const {
    CUlaunchAttribute hint{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
    hint.value.programmaticStreamSerializationAllowed = 1;
    const CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, raw_stream_, &hint, 1};
    must(cu_.cuLaunchKernelEx(&config, raw_empty_, nullptr, nullptr));
  }

  void add_launch() {
    add_case("G1/", ours(kCalls, [this] { launch(); }), peer(kCalls, [this] { raw_launch(); }));
  }

  void add_operator() {
    check(tenon_ops_register());
    add_sum("G2/", 0);
    add_sum("G2/255 floats, odd offset", 1);
  }

  // The operands are what follows `start` in 256 floats.
  void add_sum(const char* name, int64_t start) {
    std::mt19937 random(1);
    std::normal_distribution<float> normal;
    std::vector<float> a(256), b(256), sum(256);
    for (size_t i = 0; i < sum.size(); ++i)
      sum[i] = (a[i] = normal(random)) + (b[i] = normal(random));
    sum.erase(sum.begin(), sum.begin() + start);
    const auto operand = [&](const std::vector<float>& values) -> const Tensor& {
      return operands_.emplace_back(Tensor::from_host(stream_, {256}, values).slice(0, start, 256));
    };
    const Tensor& out = operand(std::vector<float>(256));
    const std::array args = {arg::tensor(out), arg::tensor(operand(a)), arg::tensor(operand(b))};
    const auto add = [this, args, op = Op("add").get()] {
      check(tenon_op_call(op, stream_.get(), args.data(), args.size()));
    };
    add();
    expect(out.to_host<float>(stream_) == sum, "G2: the sums are wrong");
    expect(device_.fallback_count() == 0, "G2: add ran on the host");
    const auto raw_add = [this, hint = has_hint()] {
      hint ? raw_dependent_launch() : raw_launch();
    };
    add_case(name, ours(kCalls, add), peer(kCalls, raw_add));
  }

  void add_event() {
    const auto order = [this] {
      event_.record(stream_);
      event_.wait_on(other_);
    };
    const auto raw_order = [this] {
      must(cu_.cuEventRecord(raw_event_, raw_stream_));
      must(cu_.cuStreamWaitEvent(raw_other_, raw_event_, CU_EVENT_WAIT_DEFAULT));
    };
    add_case("G3/", ours(kCalls, order), peer(kCalls, raw_order));
  }

  // A replay is timed to its end, as the host's part is small. So that no one instance's luck
  // decides, each side goes through many, which were made by turns.
  void add_replay() {
    for (int instance = 0; instance < kGraphs; ++instance) {
      graphs_.push_back(Graph::capture(stream_, [&] {
        for (int i = 0; i < kGraphLaunches; ++i) launch();
      }));
      as_peer([&] {
        must(cu_.cuStreamBeginCapture(raw_stream_, CU_STREAM_CAPTURE_MODE_RELAXED));
        for (int i = 0; i < kGraphLaunches; ++i) raw_launch();
        CUgraph captured = nullptr;
        must(cu_.cuStreamEndCapture(raw_stream_, &captured));
        must(cu_.cuGraphInstantiateWithFlags(&raw_graphs_.emplace_back(), captured, 0));
      });
    }
    const auto replay = [this] {
      graphs_[replays_++ % kGraphs].launch(stream_);
      stream_.synchronize();
    };
    const auto raw_replay = [this] {
      must(cu_.cuGraphLaunch(raw_graphs_[replays_++ % kGraphs], raw_stream_));
      must(cu_.cuStreamSynchronize(raw_stream_));
    };
    add_case("G5/", ours(kGraphs, replay), peer(kGraphs, raw_replay), 31);
  }

  void add_upload() {
    constexpr size_t kBytes = size_t{1} << 30;
    pinned_ = Buffer::pinned(device_, kBytes + 8);
    uploaded_ = Buffer(stream_, kBytes);
    std::generate_n(pinned_.data<uint64_t>(), kBytes / 8 + 1, std::mt19937_64(1));
    const Buffer back = Buffer::pinned(device_, kBytes);
    for (const auto& [name, offset] : {std::pair("G8/", 0), {"G8/odd offset", 1}}) {
      const char* from = pinned_.data<char>() + offset;
      const auto upload = [this, from] {
        stream_.upload(uploaded_.get(), from, kBytes);
        stream_.synchronize();
      };
      const auto raw_upload = [this, from] {
        const auto to = reinterpret_cast<CUdeviceptr>(uploaded_.get());
        must(cu_.cuMemcpyAsync(to, reinterpret_cast<CUdeviceptr>(from), kBytes, raw_stream_));
        must(cu_.cuStreamSynchronize(raw_stream_));
      };
      upload();
      stream_.download(back.get(), uploaded_.get(), kBytes);
      stream_.synchronize();
      expect(std::memcmp(back.get(), from, kBytes) == 0, "G8: the upload changed the bytes");
      add_case(name, ours(1, upload), peer(1, raw_upload), 15);
    }
  }

  // The small operators between a decoding step's products, each reading what the last one wrote.
  void add_dependent_launch() {
    const Tensor state = ops::random_state(stream_, 1);
    const Tensor start = ops::normal(stream_, {8, 4096}, TENON_BF16, state);
    const Tensor x = ops::clone(stream_, start);
    const Tensor normed = ops::clone(stream_, start);
    const auto side = [&](bool dependent) {
      set_dependent_launch(device_, dependent);
      const auto graph = std::make_shared<Graph>(Graph::capture(stream_, [&] {
        for (int i = 0; i < kGraphLaunches / 2; ++i) {
          ops::rms_norm_out(stream_, normed, i == 0 ? start : x);
          ops::add_out(stream_, x, normed, start);
        }
      }));
      graph->launch(stream_);
      const auto replay = [this, graph] {
        graph->launch(stream_);
        stream_.synchronize();
      };
      return std::pair(ours(kReplays, replay), x.to_host<float>(stream_));
    };
    const bool usual = dependent_launch(device_);
    const auto [with, result] = side(true);
    const auto [without, expected] = side(false);
    set_dependent_launch(device_, usual);
    expect(result == expected, "G20: the hint changes the result");
    add_case("G20/", with, without);
  }

  Device device_{"cuda:0"};
  Stream stream_{device_};
  Stream other_{device_};
  Event event_{device_};
  Function<> empty_ = Program(device_, kEmptyKernel, TENON_PROGRAM_BINARY).function<>("empty");
  std::deque<Tensor> operands_;
  std::vector<Graph> graphs_;
  size_t replays_ = 0;
  Buffer pinned_;
  Buffer uploaded_;

  const CudaDriver cu_;
  CUcontext context_ = static_cast<CUcontext>(native_context(device_));
  CUstream raw_stream_ = static_cast<CUstream>(native_stream(stream_));
  CUstream raw_other_ = static_cast<CUstream>(native_stream(other_));
  CUevent raw_event_ = nullptr;
  CUfunction raw_empty_ = nullptr;
  std::vector<CUgraphExec> raw_graphs_;
};

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  try {
    tenon::bench::CudaRows rows;
    rows.add(argc > 1 ? argv[1] : "");
    return tenon::bench::run_rows(argc - 1, argv + 1);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
