// A function of a vendor's driver, as the code in this folder calls it.
#pragma once

#include <tenon/base.h>

#include "plugins/common/lazy.hpp"

namespace tenon::plugin::gpu {

// `Member` points into `Driver`, a symbol table that also has the codes kSuccess, kNotReady and
// kGone, and `raise(code, name)`, which throws.
template <class Driver, auto Member>
struct Call {
  void operator()(auto... args) const { check(attempt(args...)); }

  // Gives the driver's code, and never throws.
  auto attempt(auto... args) const { return (lazy<Driver>().*Member)(args...); }

  void check(auto code) const {
    if (code != Driver::kSuccess) [[unlikely]] {
      Driver::raise(code, name);
    }
  }

  tenon_status query(auto... args) const {
    const auto code = attempt(args...);
    if (code == Driver::kNotReady) return TENON_NOT_READY;
    check(code);
    return TENON_OK;
  }

  // While the process exits, the driver may have gone already, and taken the object with it.
  void release(auto... args) const {
    const auto code = attempt(args...);
    if (code != Driver::kGone) check(code);
  }

  const char* name;
};

}  // namespace tenon::plugin::gpu

// For use where `Driver` names the symbol table.
#define TENON_CALL(name) (::tenon::plugin::gpu::Call<Driver, &Driver::name>{#name})
