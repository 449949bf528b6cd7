#include "support.hpp"

#include <cmath>
#include <numeric>

namespace tenon::fusion {
namespace {

TEST(Devices, CudaIsAmongThoseTested) { testing::expect_cuda_among(tested_devices()); }

}  // namespace

const Stream& host() {
  static const Stream stream(Device("host:0"));
  return stream;
}

Tensor described(Ints shape, tenon_dtype dtype) {
  tenon_tensor view{.device = host().device().get(), .dtype = dtype};
  tenon::detail::set_shape("`shape`", view, shape);
  return Tensor::borrow(view);
}

std::string kinds(const Plan& plan) {
  std::string text;
  for (size_t i = 0; i < plan.size(); ++i) text += std::string(i == 0 ? "" : " ") + plan[i].kind;
  return text;
}

Sizes Dice::order(size_t count) {
  Sizes axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  for (int64_t i = std::ssize(axes) - 1; i > 0; --i) std::swap(axes[i], axes[between(0, i)]);
  return axes;
}

Tensor Dice::tensor(const Sizes& shape, tenon_dtype dtype) {
  Sizes strides(shape.size());
  int64_t extent = 1;
  for (const int64_t axis : order(shape.size())) {
    strides[axis] = extent * (one_in(8) ? 2 : 1);
    extent = strides[axis] * std::max<int64_t>(shape[axis], 1);
  }
  Sizes values(extent);
  for (int64_t& value : values)
    value = between(dtype == TENON_BOOL ? 0 : -3, dtype == TENON_BOOL ? 1 : 3);
  const Tensor result =
      Tensor::from_host(host(), {extent}, values, dtype).as_strided(shape, strides);
  return !shape.empty() && one_in(8) ? result.flip(0) : result;
}

void DeviceTest::TearDown() {
  if (device.submodule("compiler") == TENON_SUBMODULE_ABSENT) return;
  EXPECT_EQ(device.fallback_count(), fallbacks_before_) << "TENON_FALLBACK=error shows why.";
}

bool DeviceTest::builds_slowly() const {
  return (device.info().flags & TENON_DEVICE_CPU) != 0 && device != host().device() &&
         device.submodule("compiler") != TENON_SUBMODULE_ABSENT;
}

Tensor DeviceTest::upload(const Tensor& on_host) const {
  if (!on_host.device()) return on_host;
  if (on_host.element_count() == 0) return Tensor::empty(stream, on_host.shape(), on_host.dtype());
  const auto [begin, end] = tenon::detail::reach_of(on_host.get());
  const int64_t bytes = element_bytes(on_host.dtype());
  const Tensor all = Tensor::empty(stream, {(end - begin) / bytes}, on_host.dtype());
  host().synchronize();
  stream.upload(all.address(), static_cast<const char*>(on_host.address()) + begin, all.bytes());
  stream.synchronize();
  return all.as_strided(on_host.shape(), on_host.strides(), -begin / bytes);
}

Tensor DeviceTest::of(Ints shape, tenon_dtype dtype, const Reals& values) const {
  return Tensor::from_host(stream, shape, values, dtype);
}

Tensor DeviceTest::sample(Ints shape, tenon_dtype dtype, double low, double high) const {
  return upload(
      ops::cast(host(), ops::uniform(host(), shape, TENON_F32, state_, low, high), dtype));
}

Tensor DeviceTest::wide(const Tensor& tensor) const {
  if (!tensor.is_dense()) return Tensor::from_host(host(), tensor.shape(), read(tensor));
  const Tensor copy = ops::transfer(stream, tensor, host());
  stream.synchronize();
  return ops::cast(host(), copy, TENON_F64);
}

::testing::AssertionResult DeviceTest::matches(const Tensor& actual, const Tensor& expected,
                                               double tolerance) const {
  if (actual.shape() != expected.shape()) {
    return ::testing::AssertionFailure()
           << "shape " << list_text(actual.shape()) << " is not " << list_text(expected.shape());
  }
  const Reals given = wide(actual).to_host<double>(host());
  const Reals wanted = ops::clone(host(), expected, TENON_F64).to_host<double>(host());
  for (size_t i = 0; i < given.size(); ++i) {
    const double x = given[i];
    const double y = wanted[i];
    if (x == y || (std::isnan(x) && std::isnan(y))) continue;
    if (std::isfinite(y) && std::abs(x - y) <= tolerance * std::max(1.0, std::abs(y))) continue;
    return ::testing::AssertionFailure() << "element " << i << " is " << x << ", not " << y;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace tenon::fusion
