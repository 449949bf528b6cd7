// The C API of libtenon.so, for frameworks. tenon/tenon.hpp wraps it for C++.
//
// Rules for every function, unless its comment says otherwise:
//  - Any thread may call it, with any handle. A handle must not be released while another thread is
//    using it.
//  - What its arguments point to is borrowed until it returns. A string or a struct that it gives
//    out is Tenon's, and stays valid for the life of the process.
//  - A handle from a function called `create`, `wrap` or `capture_end` is the caller's to release,
//    once. No other handle is.
//  - `flags` follow tenon/base.h. Where the comment names none, none is defined yet: pass 0.
//  - A function of yours that it is given must return, and let no exception out.
//  - When it fails, tenon_last_error() gives the cause and its results are left untouched.
//  - A null or released handle is TENON_INVALID_ARGUMENT. Releasing null does nothing.
//  - Releasing never waits for the device: what queued work or a graph still needs lives on.
//    Releasing while the process exits, or in a forked child, is harmless.
//  - On a device that is not thread-safe, any call may wait while another thread is blocked in it.
//  - In a child forked after a driver was started, that driver's devices answer
//    TENON_INVALID_STATE.
#ifndef TENON_TENON_H_
#define TENON_TENON_H_

#include <tenon/core/autocast.h>
#include <tenon/core/call_options.h>
#include <tenon/core/device.h>
#include <tenon/core/event.h>
#include <tenon/core/graph.h>
#include <tenon/core/interop.h>
#include <tenon/core/memory.h>
#include <tenon/core/program.h>
#include <tenon/core/registry.h>
#include <tenon/core/runtime.h>
#include <tenon/core/stream.h>

#endif  // TENON_TENON_H_
