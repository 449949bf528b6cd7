// Device memory and pinned memory.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "conformance/suite/checks.hpp"
#include "conformance/suite/flight.hpp"
#include "conformance/suite/settings.hpp"
#include "conformance/suite/subject.hpp"

namespace tenon::conform {
namespace {

uintptr_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }

std::string address_text(const void* address) {
  return absl::StrCat("0x", absl::Hex(number_of(address)));
}

Mover blocking_mover(Device& device) {
  return [&device](auto... copy) { copy_now(device, copy...); };
}

void expect_aligned(const std::string& what, const void* address, uint32_t alignment) {
  expect(number_of(address) % alignment == 0, what, absl::StrCat("a multiple of ", alignment),
         address_text(address));
}

void expect_disjoint(const char* what, std::vector<std::pair<const uint8_t*, uint64_t>> ranges) {
  std::ranges::sort(ranges);
  for (size_t i = 1; i < ranges.size(); ++i) {
    const auto& [start, bytes] = ranges[i - 1];
    expect(number_of(ranges[i].first) - number_of(start) >= bytes, what,
           "ranges that do not overlap",
           absl::StrCat(bytes, " bytes at ", address_text(start), ", and ", ranges[i].second,
                        " at ", address_text(ranges[i].first)));
  }
}

template <class Allocate>
void expect_out_of_memory(const char* what, const Allocate& allocate, uint64_t bytes) {
  void* address = nullptr;
  expect_status(absl::StrCat(what, " of ", bytes, " bytes"), TENON_OUT_OF_MEMORY,
                attempt(what, [&] { return allocate(bytes, &address); }));
}

TENON_CASE(Memory, AllocationsAreAligned, .rule = "MEM-1") {
  Device& device = own_device();
  std::vector<Buffer> kept;
  for (int round = 0; round < 3; ++round) {
    for (const uint64_t bytes : transfer_sizes(device)) {
      if (round > 0 && bytes > kMiB) continue;
      expect_aligned(absl::StrCat("device.allocate of ", bytes, " bytes"),
                     kept.emplace_back(device, bytes).at(), device.info.alignment);
    }
  }
}

TENON_CASE(Memory, AllocationsAreWholeAndApart, .rule = "MEM-2", .core_rule = "MEM-9") {
  Device& device = own_device();
  const std::vector<uint64_t> sizes = transfer_sizes(device);
  std::vector<std::pair<Buffer, Bytes>> live;
  const auto check_all = [&] {
    std::vector<std::pair<const uint8_t*, uint64_t>> ranges;
    for (const auto& [buffer, content] : live) {
      ranges.insert(ranges.end(), {{buffer.at(), buffer.size()}, {content.data(), content.size()}});
    }
    expect_disjoint("live allocations, and the host's own", ranges);
    for (const auto& [buffer, content] : live) {
      expect_bytes("an allocation, after others were made, written and freed", content,
                   buffer.read());
    }
  };
  // Freeing between rounds gives a pool the chance to hand out what is still in use.
  for (int round = 0; round < 4; ++round) {
    for (const optest::Number pick :
         samples().distinct(std::ssize(sizes) - 1, std::ssize(sizes) - 1)) {
      const Bytes content = noise(sizes[static_cast<size_t>(pick)]);
      live.emplace_back(Buffer(device, content), content);
    }
    check_all();
    std::erase_if(live, [](const auto&) { return samples().whole(0, 2, 1)[0] != 0; });
  }
}

// Alone, so that both are the first allocations of their devices.
TENON_CASE(Memory, DevicesShareNoAddress, .rule = "MEM-2", .route = kAlone) {
  Device& device = own_device();
  const Buffer second(second_device(), kMiB);
  const Buffer first(device, kMiB);
  expect_disjoint("allocations on two devices", {{first.at(), kMiB}, {second.at(), kMiB}});
}

TENON_CASE(Memory, TheHostCannotBeGivenTheSameAddress, .rule = "MEM-2") {
  const Buffer buffer(own_device(), 4 * kKiB);
  const uintptr_t page = getpagesize();
  auto* wanted = reinterpret_cast<void*>(number_of(buffer.at()) / page * page);
  // The kernel takes such a hint just when nothing is there.
  void* given = mmap(wanted, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (given != MAP_FAILED) munmap(given, page);
  expect(given != wanted, "device.allocate gave " + address_text(buffer.at()),
         "an address that is reserved in the process, as those of tenon/helpers/address_map.h are",
         "one that mmap then gave to the host");
}

TENON_CASE(Memory, ACopyMovesExactlyItsBytes, .rule = "MEM-3", .core_rule = "MEM-9") {
  Device& device = own_device();
  for (const uint64_t bytes : transfer_sizes(device)) {
    expect_exact_copies(device, "device.copy", blocking_mover(device), bytes);
  }
}

TENON_CASE(Memory, ACopyTouchesNoOtherHostMemory, .rule = "MEM-3") {
  Device& device = own_device();
  expect_copies_to_stay_inside(device, "device.copy", blocking_mover(device));
}

TENON_CASE(Memory, ACopyMayStartAnywhere, .rule = "MEM-4", .core_rule = "MEM-9") {
  Device& device = own_device();
  for (const Offsets offsets : interior_offsets()) {
    for (const uint64_t bytes : {1, 64, 4099}) {
      expect_exact_copies(device, "device.copy", blocking_mover(device), bytes, offsets);
    }
  }
  expect_copies_at_the_end(device, "device.copy", blocking_mover(device));
  Bytes content = noise(8 * kKiB);
  const Buffer buffer(device, content);
  copy_now(device, buffer.at(4097), buffer.at(2), 4095, TENON_DEVICE_TO_DEVICE);
  std::memcpy(&content[4097], &content[2], 4095);
  expect_bytes("device.copy within one allocation, up to its last byte", content, buffer.read());
}

TENON_CASE(Memory, ACopyIsOverWhenItReturns, .rule = "MEM-5", .core_rule = "MEM-9") {
  Device& device = own_device();
  const std::optional<Stream> stream = stream_if_any(device);
  for (const uint64_t bytes : {4 * kKiB, 8 * kMiB, 64 * kKiB, 8 * kMiB}) {
    if (!device.has_room(4 * bytes)) continue;
    const Bytes content = noise(bytes);
    const ByteSpan tail = ByteSpan(content).last(kKiB);
    const HostBuffer host(device, content);
    const Buffer first(device, Bytes(bytes));
    const Buffer second(device, Bytes(bytes));
    const Buffer seen(device, Bytes(kKiB));
    const auto expect_stream_to_see = [&](const Buffer& buffer, const char* what) {
      if (!stream) return;
      stream->copy(seen.at(), buffer.at(bytes - kKiB), kKiB, TENON_DEVICE_TO_DEVICE);
      stream->finish();
      expect_bytes(absl::StrCat("what a stream read right after device.copy ", what), tail,
                   seen.read());
    };

    first.write(host.bytes());
    std::memset(host.at(bytes - kKiB), 0, kKiB);
    expect_stream_to_see(first, "to the device");
    expect_bytes("device.copy from a source that changed once it had returned", content,
                 first.read());

    copy_now(device, second.at(), first.at(), bytes, TENON_DEVICE_TO_DEVICE);
    expect_stream_to_see(second, "within the device");

    copy_now(device, host.at(), second.at(), bytes, TENON_DEVICE_TO_HOST);
    expect_bytes("the host's bytes right after device.copy", tail, host.bytes().last(kKiB));
  }
}

TENON_CASE(Memory, AnImpossibleSizeIsOutOfMemory, .rule = "MEM-6") {
  Device& device = own_device();
  for (const uint64_t bytes : impossible_sizes()) {
    expect_out_of_memory("device.allocate", device.tables.device.allocate, bytes);
  }
}

TENON_CASE(Memory, SizesAndOffsetsHave64Bits, .rule = "MEM-7") {
  Device& device = own_device();
  // Cut to 32 bits, this is a size that any device has.
  expect_out_of_memory("device.allocate", device.tables.device.allocate,
                       (uint64_t{1} << 56) + kMiB);
  if (!device.has_room(4 * kGiB + kMiB)) return;
  const Buffer huge = huge_buffer(device);
  std::vector<std::pair<uint64_t, Bytes>> marks;
  for (const uint64_t offset : {kKiB, 2 * kGiB + kKiB, 4 * kGiB + kKiB, huge.size() - 64}) {
    huge.write(marks.emplace_back(offset, noise(64)).second, offset);
  }
  for (const auto& [offset, mark] : marks) {
    expect_bytes(absl::StrCat("offset ", offset, " of a large allocation"), mark,
                 huge.read(offset, 64));
  }
}

TENON_CASE(Memory, ACopyMayExceed4GiB, .rule = "MEM-7", .route = kAlone) {
  Device& device = own_device();
  expect_huge_download("device.copy", huge_buffer(device), blocking_mover(device));
}

TENON_CASE(Memory, FreeGivesItBack, .rule = "MEM-8") {
  Device& device = own_device();
  for (const uint64_t bytes : {4 * kKiB, 2 * kMiB}) {
    if (!device.has_room(bytes)) continue;
    expect_no_leak(absl::StrCat("device.allocate and device.free of ", bytes, " bytes"), 64,
                   [&] { const Buffer buffer(device, bytes); });
  }
  // The device's own memory shows a leak only by running out. None of it is touched.
  const uint64_t total = device.info.memory_bytes;
  uint64_t block = std::max(total / 32, kKiB);
  while (block > kKiB && !(device.has_room(block) && Buffer::if_it_fits(device, block))) block /= 2;
  // Some drivers take a second over each. There only a part of the memory is gone through.
  const auto end = Clock::now() + std::chrono::seconds(settings().quick ? 3 : 10);
  for (uint64_t round = 1; round <= total / block + 2 && Clock::now() < end; ++round) {
    expect(Buffer::if_it_fits(device, block).has_value(),
           absl::StrCat("device.allocate of ", block, " bytes, after freeing as much ", round,
                        " times"),
           "ok", "out of memory");
  }
}

TENON_CASE(Memory, WhatIsAvailableIsInBytes, .rule = "MEM-10") {
  Device& device = own_device();
  if (!device.tables.device.available) skip("the plugin does not say what memory is available");
  uint64_t bytes = 0;
  const Answer answer =
      attempt("device.available", [&] { return device.tables.device.available(&bytes); });
  if (answer.status == TENON_UNSUPPORTED) skip("the driver does not say what memory is available");
  expect_status("device.available", TENON_OK, answer);
  // Other programs may free some meanwhile, and a driver may promise more than it has. So only a
  // figure that is tiny beside the device's size is put to the test.
  const uint64_t asked = device.info.memory_bytes / 8;
  if (bytes >= asked / 64 || !device.has_room(asked)) return;
  expect(!Buffer::if_it_fits(device, asked),
         absl::StrCat("device.available, just before ", asked, " bytes were allocated"),
         "about as many or more", absl::StrCat(bytes));
}

TENON_CASE(Pinned, TableIsWhole, .rule = "PIN-1") { expect_whole(&Tables::pinned); }

TENON_CASE(Pinned, IsAlignedHostMemory, .rule = "PIN-2") {
  Device& device = device_with(&Tables::pinned);
  std::vector<std::pair<HostBuffer, Bytes>> live;
  std::vector<std::pair<const uint8_t*, uint64_t>> ranges;
  for (const uint64_t bytes : transfer_sizes(device)) {
    const Bytes content = noise(bytes);
    const HostBuffer& host = live.emplace_back(HostBuffer(device, content), content).first;
    expect_aligned(absl::StrCat("pinned.allocate of ", bytes, " bytes"), host.at(), 64);
    ranges.emplace_back(host.at(), bytes);
  }
  expect_disjoint("live pinned allocations", ranges);
  for (const auto& [host, content] : live) {
    expect_bytes("pinned memory, after more was allocated", content, host.bytes());
    const uint64_t offset = content.size() / 3;
    const Buffer buffer(device, host.bytes().subspan(offset));
    std::memset(host.at(offset), 0, buffer.size());
    copy_now(device, host.at(offset), buffer.at(), buffer.size(), TENON_DEVICE_TO_HOST);
    expect_bytes("pinned memory, copied to the device and back", content, host.bytes());
  }
}

TENON_CASE(Pinned, AnImpossibleSizeIsOutOfMemory, .rule = "PIN-3") {
  const Device& device = device_with(&Tables::pinned);
  for (const uint64_t bytes : impossible_sizes()) {
    expect_out_of_memory("pinned.allocate", device.tables.pinned.allocate, bytes);
  }
}

TENON_CASE(Pinned, FreeGivesItBack, .rule = "PIN-4") {
  Device& device = device_with(&Tables::pinned);
  const Bytes content(64 * kKiB);
  expect_no_leak("pinned.allocate and pinned.free", 64,
                 [&] { const HostBuffer host(device, content); });
}

}  // namespace
}  // namespace tenon::conform
