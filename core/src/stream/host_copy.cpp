#include "core/src/stream/host_copy.hpp"

#include <tenon/plugin/host_threads.h>

#include <algorithm>
#include <cstring>

#include "core/src/device/device.hpp"

namespace tenon::core {
namespace {

constexpr uint64_t kPartBytes = uint64_t{512} << 10;
// A smaller copy ends before a sleeping thread has woken.
constexpr uint64_t kFewestParts = 4;

struct HostCopy {
  char* to;
  const char* from;
  uint64_t bytes;
};

void copy_part(const void* context, int32_t part) {
  const auto& [to, from, bytes] = *static_cast<const HostCopy*>(context);
  const uint64_t done = part * kPartBytes;
  std::memcpy(to + done, from + done, std::min(kPartBytes, bytes - done));
}

bool try_on_threads(const HostCopy& copy) try {
  Device& host = host_device();
  const auto* threads =
      static_cast<const tenon_host_threads_table*>(host.vendor_table(TENON_HOST_THREADS_TABLE, 1));
  if (threads == nullptr) return false;
  const auto parts = static_cast<int32_t>((copy.bytes + kPartBytes - 1) / kPartBytes);
  threads->run(host.native(), parts, copy_part, &copy);
  return true;
} catch (const Error&) {
  return false;  // The host plugin is optional.
}

}  // namespace

void copy_on_host(void* to, const void* from, uint64_t bytes) {
  const HostCopy copy{static_cast<char*>(to), static_cast<const char*>(from), bytes};
  if (bytes < kFewestParts * kPartBytes || !try_on_threads(copy)) std::memcpy(to, from, bytes);
}

}  // namespace tenon::core
