// The C++ API of libtenon.so: header-only wrappers that own their handles. The C headers in
// tenon/core/ have each call's full contract. tenon/ops.hpp adds the standard operators.
//
// Failures are thrown as tenon::Error, and no destructor throws or waits for a device. Every
// wrapper gives its C handle through get(), so the two APIs mix freely.
//
// Source that uses these headers builds with every later 1.x. Their types have no stable layout, so
// between libraries that are built apart, pass C handles and statuses. `detail` is private.
#pragma once

#include <tenon/cpp/autocast.hpp>
#include <tenon/cpp/buffer.hpp>
#include <tenon/cpp/call_options.hpp>
#include <tenon/cpp/check.hpp>
#include <tenon/cpp/device.hpp>
#include <tenon/cpp/event.hpp>
#include <tenon/cpp/graph.hpp>
#include <tenon/cpp/interop.hpp>
#include <tenon/cpp/op.hpp>
#include <tenon/cpp/program.hpp>
#include <tenon/cpp/range.hpp>
#include <tenon/cpp/runtime.hpp>
#include <tenon/cpp/stream.hpp>
#include <tenon/cpp/tensor.hpp>
