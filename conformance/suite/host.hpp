// The suite in the core's place: the host table that a plugin gets, and calls into the plugin.
#pragma once

#include <tenon/plugin.h>

#include <cstring>
#include <memory>
#include <string>

#include "conformance/suite/case.hpp"

namespace tenon::conform {

// How the structs that a plugin is given differ from this version's.
enum class Skew {
  kNone,
  kFenced,     // The byte after each cannot be read.
  kShortHost,  // Likewise, and the host table ends before the services for kernels.
  kLonger,     // As from a later minor version.
};

// Set it before the plugin is loaded.
Skew& skew();

// A copy of a growable struct under that skew. Of `original` it has the first `bytes`.
std::shared_ptr<void> skewed_copy(const void* original, uint32_t bytes);
template <class Struct>
std::shared_ptr<Struct> skewed(const Struct& original) {
  return std::static_pointer_cast<Struct>(skewed_copy(&original, sizeof(Struct)));
}

const tenon_host* host_table();

// What a call into the plugin came to.
struct Answer {
  tenon_status status = TENON_OK;
  // What it gave to host->fail on this thread, if it called that.
  std::string message;

  bool ok() const { return status == TENON_OK; }
  std::string text() const;  // "out of memory: the heap is full"
};

// Makes a call that may fail. An exception is a breach.
Answer attempt(const char* what, const std::function<tenon_status()>& call);

// Likewise, and so is any status but `wanted`.
void expect_status(const std::string& what, tenon_status wanted, const Answer& answer);
inline void must(const char* what, const std::function<tenon_status()>& call) {
  expect_status(what, TENON_OK, attempt(what, call));
}

// For a query: true for TENON_OK, false for TENON_NOT_READY, and else a breach.
bool is_ready(const char* what, const std::function<tenon_status()>& query);

}  // namespace tenon::conform
