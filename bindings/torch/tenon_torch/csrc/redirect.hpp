// The half of redirect_cuda() that is below Python.
#pragma once

namespace tenon::bridge {

// While it is on, the device cuda:N means tenon:N to every operator and device guard, whether
// Python, TorchScript, a tracer or C++ names it. No other thread may be calling operators.
void redirect_cuda(bool on);

}  // namespace tenon::bridge
