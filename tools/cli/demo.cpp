// tenon demo: one transformer block under autocast on each device, against the host in f32.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <optional>
#include <tenon/ops.hpp>

#include "plugin_api/text/typed.hpp"
#include "tools/cli/commands.hpp"

namespace tenon::tools {
namespace {

constexpr int64_t kTokens = 32;
constexpr int64_t kHeads = 4;
constexpr int64_t kWidth = 128;

struct Linear {
  Tensor weight;
  Tensor bias;

  Tensor operator()(const Stream& stream, const Tensor& x) const {
    return ops::matmul(stream, x, weight, bias);
  }
};

// Its input and weights are drawn on the host, so every device gets the same ones.
class Block {
 public:
  Block(const Stream& host, const Stream& stream) : stream_(stream) {
    const Tensor state = ops::random_state(host, 1);
    const auto draw = [&](Ints shape, double stddev) {
      return ops::transfer(host, ops::normal(host, shape, TENON_F32, state, 0, stddev), stream);
    };
    const auto linear = [&](int64_t in, int64_t out) {
      return Linear{draw({in, out}, 1 / std::sqrt(static_cast<double>(in))), draw({out}, 0.1)};
    };
    input_ = draw({kTokens, kWidth}, 1);
    query_key_value_ = linear(kWidth, 3 * kWidth);
    project_ = linear(kWidth, kWidth);
    up_ = linear(kWidth, 4 * kWidth);
    down_ = linear(4 * kWidth, kWidth);
  }

  std::vector<float> run() const {
    const Stream& s = stream_;
    const Tensor parts = query_key_value_(s, ops::layer_norm(s, input_))
                             .reshape({1, kTokens, 3, kHeads, -1})
                             .permute({2, 0, 3, 1, 4});
    const Tensor heads = ops::attention(s, parts.select(0, 0), parts.select(0, 1),
                                        parts.select(0, 2), {.causal = true});
    const Tensor joined = ops::contiguous(s, heads.transpose(1, 2)).reshape({kTokens, kWidth});
    const Tensor x = ops::add(s, input_, project_(s, joined));
    const Tensor hidden = ops::gelu(s, up_(s, ops::layer_norm(s, x)));
    return ops::add(s, x, down_(s, hidden)).to_host<float>(s);
  }

 private:
  Stream stream_;
  Tensor input_;
  Linear query_key_value_, project_, up_, down_;
};

// The greatest difference, as a share of the greatest expected value. NaN if any value is.
double relative_error(const std::vector<float>& values, const std::vector<float>& expected) {
  double difference = 0;
  double scale = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double here = std::abs(double{values[i]} - expected[i]);
    if (std::isnan(here)) return here;
    difference = std::max(difference, here);
    scale = std::max<double>(scale, std::abs(expected[i]));
  }
  return difference / scale;
}

// Four roundings of the largest value. A right result stays within about two.
double tolerance(tenon_dtype dtype) { return 4 * (dtype == TENON_BF16 ? 0x1p-8 : 0x1p-11); }

std::string short_text(double value) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.1e", value);
  return text.data();
}

struct Run {
  std::string device;
  std::string dtype;
  std::optional<double> error;  // Set if the block ran to its end.
  uint64_t host_fallbacks = 0;
  std::string failure;
};

// One device's failure is part of the result, and does not stop the others.
Run try_device(const std::string& id, const Stream& host, const std::vector<float>& expected) {
  Run run{id};
  try {
    const Device device(id);
    run.device = device.id();
    const Block block(host, Stream(device));
    const AutocastScope autocast(device);
    const tenon_dtype dtype = autocast_state(device).dtype;
    run.dtype = dtype_name(dtype);
    const uint64_t before = device.fallback_count();
    const double error = relative_error(block.run(), expected);
    run.error = error;
    run.host_fallbacks = device.fallback_count() - before;
    if (std::isnan(error) || error > tolerance(dtype)) {
      run.failure =
          "the result differs from the host's by more than " + short_text(tolerance(dtype));
    }
  } catch (const Error& error) {
    run.failure = error.what();
  }
  return run;
}

void print(const std::vector<Run>& runs, bool json) {
  Json entries = Json::array();
  std::vector<Row> rows = {{"DEVICE", "AUTOCAST", "ERROR", "HOST FALLBACKS", "RESULT"}};
  for (const Run& run : runs) {
    entries.push_back({{"device", run.device},
                       {"ok", run.failure.empty()},
                       {"host_fallbacks", run.host_fallbacks},
                       {"dtype", run.dtype},
                       {"relative_error", run.error ? Json(*run.error) : Json()},
                       {"reason", run.failure}});
    rows.push_back({run.device, run.dtype.empty() ? "-" : run.dtype,
                    run.error ? short_text(*run.error) : "-",
                    run.error ? std::to_string(run.host_fallbacks) : "-",
                    run.failure.empty() ? "ok" : "FAILED: " + run.failure});
  }
  if (json) return print_json({{"runs", std::move(entries)}});
  std::cout << "One transformer block (" << kTokens << " tokens, width " << kWidth << ", " << kHeads
            << " heads), checked against the host in f32.\n\n";
  print_table(rows);
}

Stream host_stream() {
  try {
    return Stream(Device("host"));
  } catch (const Error& error) {
    throw Error(error.status(), std::string("the demo needs the host: ") + error.what());
  }
}

}  // namespace

ExitCode demo(const std::vector<std::string>& ids, bool json) {
  const Stream host = host_stream();
  const std::vector<float> expected = Block(host, host).run();
  std::vector<Run> runs;
  if (ids.empty()) {
    for (const Device device : Device::list())
      runs.push_back(try_device(device.id(), host, expected));
  }
  for (const std::string& list : ids) {
    std::vector<std::string_view> items = text::typed_list(list, ",;");
    if (items.empty()) items = {list};  // To be refused as a device's name.
    for (const std::string_view id : items)
      runs.push_back(try_device(std::string(id), host, expected));
  }
  print(runs, json);
  return std::ranges::all_of(runs, &std::string::empty, &Run::failure) ? kFine : kFailed;
}

}  // namespace tenon::tools
