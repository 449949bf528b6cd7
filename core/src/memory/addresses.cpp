#include "core/src/memory/addresses.hpp"

#include <map>

#include "core/src/base/checks.hpp"
#include "core/src/base/process.hpp"

namespace tenon::core {
namespace {

std::map<uintptr_t, Region>& regions() {
  static auto* const all = new std::map<uintptr_t, Region>;
  return *all;
}

// The last region that has a byte in [first, last].
Region intersecting(uintptr_t first, uintptr_t last) {
  auto after = regions().upper_bound(last);
  if (after == regions().begin()) return {};
  const Region& region = (--after)->second;
  return region.address + (region.bytes - 1) >= first ? region : Region{};
}

}  // namespace

Region add_region(const Region& region) {
  const std::lock_guard lock(table_mutex());
  const Region other = intersecting(region.address, region.address + (region.bytes - 1));
  if (other.device == nullptr) regions().emplace(region.address, region);
  return other;
}

bool remove_region(uintptr_t address) {
  const std::lock_guard lock(table_mutex());
  return regions().erase(address) != 0;
}

Region region_around(const void* address) {
  const std::lock_guard lock(table_mutex());
  return intersecting(number_of(address), number_of(address));
}

}  // namespace tenon::core
