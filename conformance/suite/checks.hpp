// Checks that the cases of several tables share.
#pragma once

#include "conformance/suite/objects.hpp"

namespace tenon::conform {

// Sizes around the widths of words, vectors, pages and staging buffers, and some seeded ones.
std::vector<uint64_t> transfer_sizes(const Device& device);

struct Offsets {
  uint64_t to = 0;
  uint64_t from = 0;
};
// Seeded places inside an allocation, most of them unaligned.
std::vector<Offsets> interior_offsets();

// Copies and waits.
using Mover = std::function<void(void* to, const void* from, uint64_t bytes, tenon_copy_kind kind)>;

// Holds a copy of each kind to the very bytes asked for, with those around them and the source left
// alone.
void expect_exact_copies(Device& device, const char* what, const Mover& move, uint64_t bytes,
                         Offsets offsets = {});

// Copies from and to host memory that begins or ends at an unmapped page. The source is read-only,
// as a mapped file of weights is.
void expect_copies_to_stay_inside(Device& device, const char* what, const Mover& move);

// Copies that end where their allocations do.
void expect_copies_at_the_end(Device& device, const char* what, const Mover& move);

// Uploads and downloads fresh bytes.
void expect_round_trip(Device& device, const std::string& what);

// Uses each table that moves data once, on the calling thread.
void use_the_tables(Device& device, const std::string& what);

// Sizes that no device has, and that wrap to small ones when they are rounded up or cut short.
std::vector<uint64_t> impossible_sizes();

// `cycle` makes something and frees it. It is a breach if the process keeps growing as that
// repeats, in heap, address space or open files. A cache that stops growing is none.
// Less heap than `least_bytes` for each cycle is taken for a driver's own bookkeeping. The smallest
// block of malloc is more than the default.
void expect_no_leak(const std::string& what, int rounds, const std::function<void()>& cycle,
                    double least_bytes = 24);

// An allocation a little over 4 GiB, or else it skips the case.
Buffer huge_buffer(Device& device);

// Holds a copy of that whole buffer to the host to its 64-bit size. It does not wait for the copy,
// so it is the last act of a case that runs alone.
void expect_huge_download(const char* what, const Buffer& huge, const Mover& move);

// The entries of a folder of /proc, each as its link's target if it is a link.
std::vector<std::string> proc_entries(const char* folder);

}  // namespace tenon::conform
