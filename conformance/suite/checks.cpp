#include "conformance/suite/checks.hpp"

#include <absl/strings/str_join.h>

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <fstream>
#include <thread>

#include "conformance/suite/flight.hpp"
#include "conformance/suite/settings.hpp"

namespace tenon::conform {
namespace {

constexpr uint64_t kGuardBytes = 320;

struct Holding {
  const char* unit;
  int64_t amount;
  double least_leak;  // For each round. Anything that is kept at all costs more.
};

std::array<Holding, 3> holdings(double least_heap_leak) {
  const struct mallinfo2 heap = mallinfo2();
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return {{{"bytes of heap", static_cast<int64_t>(heap.uordblks + heap.hblkhd), least_heap_leak},
           {"bytes of address space", pages * getpagesize(), 2048},
           {"open files", std::ssize(proc_entries("/proc/self/fd")), 0.5}}};
}

// Gigabytes of host addresses, all but the first piece of which are the same few pages.
uint8_t* map_bottomless(uint64_t bytes, uint64_t piece) {
  const uint64_t pieces = bytes / piece + 1;
  const int access = PROT_READ | PROT_WRITE;
  void* start =
      mmap(nullptr, pieces * piece, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  const int file = memfd_create("bottomless", MFD_CLOEXEC);
  bool mapped = start != MAP_FAILED && ftruncate(file, static_cast<off_t>(piece)) == 0;
  for (uint64_t i = 1; mapped && i < pieces; ++i) {
    mapped = mmap(static_cast<char*>(start) + i * piece, piece, access, MAP_SHARED | MAP_FIXED,
                  file, 0) != MAP_FAILED;
  }
  close(file);
  if (!mapped) skip("this process cannot reserve 4 GiB of addresses");
  return static_cast<uint8_t*>(start);
}

// A page between two that cannot be touched.
std::shared_ptr<uint8_t> fenced_page() {
  const size_t page = getpagesize();
  auto* all =
      static_cast<uint8_t*>(mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (all == MAP_FAILED || mprotect(all + page, page, PROT_READ | PROT_WRITE) != 0) {
    throw std::bad_alloc();
  }
  return {all + page, [=](uint8_t*) { munmap(all, 3 * page); }};
}

}  // namespace

std::vector<uint64_t> transfer_sizes(const Device& device) {
  std::vector<uint64_t> sizes = {1,  2,   3,   4,   5,    7,    8,    15,    16,    17,   63,
                                 64, 255, 256, 257, 4095, 4096, 4097, 65536, 65537, kMiB, kMiB + 3};
  for (const optest::Number size : samples().whole(1, 200000, 4)) {
    sizes.push_back(static_cast<uint64_t>(size));
  }
  sizes.push_back((settings().quick ? 4 : 16) * kMiB + 4099);
  std::erase_if(sizes, [&](uint64_t size) { return !device.has_room(2 * size); });
  return sizes;
}

std::vector<Offsets> interior_offsets() {
  std::vector<Offsets> offsets = {{1, 0}, {0, 1}, {4, 8}, {3, 7}, {256, 512}, {4099, 70001}};
  for (int i = 0; i < 4; ++i) {
    const optest::Numbers pair = samples().whole(0, 9000, 2);
    offsets.push_back({static_cast<uint64_t>(pair[0]), static_cast<uint64_t>(pair[1])});
  }
  return offsets;
}

void expect_exact_copies(Device& device, const char* what, const Mover& move, uint64_t bytes,
                         Offsets offsets) {
  const Bytes source = noise(offsets.from + bytes + kGuardBytes);
  Bytes before = noise(offsets.to + bytes + kGuardBytes);
  // So that a byte too few, or a few too many, cannot be right by chance.
  for (const uint64_t at : {uint64_t{0}, bytes - 1, bytes, bytes + 1}) {
    before[offsets.to + at] = ~source[offsets.from + at];
  }
  Bytes after = before;
  std::memcpy(&after[offsets.to], &source[offsets.from], bytes);
  const auto name = [&](const char* kind) {
    return absl::StrCat(what, " of ", bytes, " bytes ", kind, ", from offset ", offsets.from,
                        " to offset ", offsets.to);
  };

  const Buffer from(device, source);
  Bytes host = before;
  move(&host[offsets.to], from.at(offsets.from), bytes, TENON_DEVICE_TO_HOST);
  expect_bytes(name("to the host"), after, host);

  const Buffer to(device, before);
  move(to.at(offsets.to), &source[offsets.from], bytes, TENON_HOST_TO_DEVICE);
  expect_bytes(name("to the device"), after, to.read());

  to.write(before);
  move(to.at(offsets.to), from.at(offsets.from), bytes, TENON_DEVICE_TO_DEVICE);
  expect_bytes(name("within the device"), after, to.read());
  expect_bytes("the source of " + name("within the device"), source, from.read());
}

void expect_copies_to_stay_inside(Device& device, const char* what, const Mover& move) {
  const uint64_t page = getpagesize();
  const auto source = fenced_page();
  const auto landing = fenced_page();
  std::ranges::copy(noise(page), source.get());
  mprotect(source.get(), page, PROT_READ);
  const Buffer buffer(device, page);
  for (const uint64_t bytes : {1, 3, 61, 1001}) {
    for (const uint64_t at : {uint64_t{0}, page - bytes}) {
      const std::string name =
          absl::StrCat(what, " of ", bytes, " bytes from read-only host memory and back, right ",
                       at == 0 ? "after" : "before", " an unmapped page");
      const LongStep copying(name);
      move(buffer.at(), source.get() + at, bytes, TENON_HOST_TO_DEVICE);
      move(landing.get() + at, buffer.at(), bytes, TENON_DEVICE_TO_HOST);
      expect_bytes(name, {source.get() + at, bytes}, {landing.get() + at, bytes});
    }
  }
}

void expect_copies_at_the_end(Device& device, const char* what, const Mover& move) {
  for (const uint64_t size : {2, 4096, 4099}) {
    const Buffer first(device, Bytes(size));
    const Buffer second(device, Bytes(size));
    const std::string name = absl::StrCat(what, " of the last byte of ", size);
    const LongStep copying(name);
    const uint8_t sent = 0x9c;
    uint8_t back = 0;
    move(first.at(size - 1), &sent, 1, TENON_HOST_TO_DEVICE);
    move(second.at(size - 1), first.at(size - 1), 1, TENON_DEVICE_TO_DEVICE);
    move(&back, second.at(size - 1), 1, TENON_DEVICE_TO_HOST);
    expect_bytes(name, {&sent, 1}, {&back, 1});
  }
}

void expect_round_trip(Device& device, const std::string& what) {
  const Bytes content = noise(4 * kKiB);
  expect_bytes(what, content, Buffer(device, content).read());
}

void use_the_tables(Device& device, const std::string& what) {
  expect_round_trip(device, what);
  if (!device.tables.stream.create) return;
  const Parcel parcel(device);
  const Stream stream(device);
  stream.fill(parcel.middle.at(), 0xee, parcel.middle.size());
  parcel.produce(stream);
  if (device.tables.graph.begin) {
    const Graph graph(stream, [&] { parcel.consume(stream); });
    graph.launch(stream);
    stream.finish();
  } else {
    parcel.consume(stream);
  }
  parcel.deliver(stream);
  if (device.tables.event.create) {
    const Event event(device);
    event.record(stream);
    event.hold(stream);
    event.complete();
    event.synchronize();
    stream.finish();
  }
  stream.finish();
  parcel.expect_consumed(what);
  parcel.expect_delivered(what);
}

std::vector<uint64_t> impossible_sizes() {
  return {UINT64_MAX, UINT64_MAX - 7, UINT64_MAX - 4095, uint64_t{1} << 63,
          (uint64_t{1} << 60) + 4096};
}

void expect_no_leak(const std::string& what, int rounds, const std::function<void()>& cycle,
                    double least_bytes) {
  constexpr int kMostWindows = 6;
  const auto repeat = [&] {
    const LongStep repeating(what + ", many times over");
    for (int round = 0; round < rounds; ++round) cycle();
  };
  repeat();
  std::array<double, 3> least_growth = {1e300, 1e300, 1e300};
  std::vector<std::string> leaks;
  for (int window = 0; window < kMostWindows; ++window) {
    const auto before = holdings(least_bytes);
    repeat();
    const auto after = holdings(least_bytes);
    leaks.clear();
    for (size_t i = 0; i < after.size(); ++i) {
      const double growth = static_cast<double>(after[i].amount - before[i].amount) / rounds;
      least_growth[i] = std::min(least_growth[i], growth);
      if (least_growth[i] < after[i].least_leak) continue;
      leaks.push_back(absl::StrCat(least_growth[i], " ", after[i].unit));
    }
    if (leaks.empty()) return;
  }
  breach(absl::StrCat(what, ", ", (kMostWindows + 1) * rounds, " times"),
         "a process that stops growing", absl::StrJoin(leaks, " and ") + " more each time");
}

Buffer huge_buffer(Device& device) {
  constexpr uint64_t kHugeBytes = 4 * kGiB + 64 * kKiB;
  std::optional<Buffer> huge;
  if (device.has_room(kHugeBytes)) huge = Buffer::if_it_fits(device, kHugeBytes);
  if (!huge) skip("the device has no room for an allocation of more than 4 GiB");
  return *huge;
}

void expect_huge_download(const char* what, const Buffer& huge, const Mover& move) {
  // A size cut to 32 bits stops short of this place, and a right copy soon gets there.
  constexpr uint64_t kMarkAt = kMiB;
  const Bytes mark = noise(64);
  huge.write(mark, kMarkAt);
  uint8_t* host = map_bottomless(huge.size(), 16 * kMiB);
  static std::atomic<bool> returned = false;
  std::thread([=] {
    move(host, huge.at(), huge.size(), TENON_DEVICE_TO_HOST);
    returned = true;
  }).detach();
  new Buffer(huge);  // It stays in use until the process ends.
  const ByteSpan landed(host + kMarkAt, mark.size());
  while (!returned && !std::ranges::equal(mark, landed))
    std::this_thread::sleep_for(milliseconds(1));
  expect_bytes(absl::StrCat(what, " of ", huge.size(), " bytes, at offset ", kMarkAt), mark,
               landed);
}

std::vector<std::string> proc_entries(const char* folder) {
  std::vector<std::string> entries;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::error_code no_link;
    const std::filesystem::path target = std::filesystem::read_symlink(entry, no_link);
    entries.push_back(no_link ? entry.path().filename() : target);
  }
  return entries;
}

}  // namespace tenon::conform
