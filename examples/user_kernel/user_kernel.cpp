// An operator of your own, from one portable kernel. It runs on every device, by way of the host
// where there is no compiler: eagerly, on strided views, under autocast and in a graph. Each result
// is checked.
#include <cmath>
#include <cstdio>
#include <tenon/ops.hpp>
#include <tenon/ops/custom.hpp>

namespace {

using namespace tenon;

constexpr std::string_view kSource =
#include "swiglu.tn.inc"
    ;
constexpr double kBeta = 1.5;

ops::CustomOp define_swiglu() {
  const ops::CustomOp swiglu(
      "example::swiglu(out y: T[n...], gate: T[n...], up: T[n...], beta: f32)"
      " where T: f16 | bf16 | f32",
      TENON_AUTOCAST_LOWER);
  swiglu.implement({.source = kSource, .launch_flags = TENON_LAUNCH_DEPENDENT});
  return swiglu;
}

// Multiples of 1/16 within 4 of zero, which every dtype holds exactly.
std::vector<float> numbers(int64_t count, int64_t seed) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i)
    values[i] = static_cast<float>((i + seed) * 37 % 127 - 63) / 16;
  return values;
}

bool verify(const char* what, const Stream& stream, const Tensor& y, const Tensor& gate,
            const Tensor& up) {
  const auto got = y.to_host<double>(stream);
  const auto g = gate.to_host<double>(stream);
  const auto u = up.to_host<double>(stream);
  const double tolerance = y.dtype() == TENON_F32 ? 1e-6 : 0x1p-8;
  bool right = true;
  for (size_t i = 0; i < got.size(); ++i) {
    const double expected = g[i] / (1 + std::exp(-kBeta * g[i])) * u[i];
    right = right && std::abs(got[i] - expected) <= tolerance * std::abs(expected);
  }
  std::printf("%s: %s, %s: %s\n", stream.device().id().c_str(), what, dtype_name(y.dtype()).c_str(),
              right ? "right" : "WRONG");
  return right;
}

bool run(const ops::CustomOp& swiglu, Device device) {
  const Stream stream(device);
  const Tensor both = Tensor::from_host(stream, {7, 600}, numbers(4200, 0));
  const Tensor gate = both.slice(1, 0, 300);
  const Tensor up = both.slice(1, 300);

  const Tensor y = swiglu(stream, gate, up, kBeta);
  bool right = verify("a call", stream, y, gate, up);
  {
    const AutocastScope autocast(device);
    right &= verify("under autocast", stream, swiglu(stream, gate, up, kBeta), gate, up);
  }
  const Graph graph = Graph::capture(stream, [&] { swiglu.call(stream, y, gate, up, kBeta); });
  both.upload(stream, numbers(4200, 1));
  graph.launch(stream);
  return verify("a graph", stream, y, gate, up) && right;
}

}  // namespace

int main() try {
  const ops::CustomOp swiglu = define_swiglu();
  int ran = 0;
  bool right = true;
  for (const Device device : Device::list()) {
    try {
      right &= run(swiglu, device);
      ++ran;
    } catch (const Error& error) {
      if (error.status() != TENON_UNSUPPORTED) throw;
      std::printf("%s: passed over: %s\n", device.id().c_str(), error.what());
    }
  }
  if (ran == 0) std::fputs("No device has a compiler.\n", stderr);
  return right && ran > 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
