// The copy of one operand that a staged call runs on, and the ways there and back.
//
// Time and memory follow the elements and not their span: wide gaps are squeezed out of the copy.
// Only the elements of an output are written back, so its gaps stay as they are.
#pragma once

#include "core/src/dispatch/frame.hpp"
#include "core/src/dispatch/run_mover.hpp"

namespace tenon::core {

// Room for `bytes`, starting at an address that is aligned as `like` is.
uintptr_t place(Scratch& scratch, uint64_t bytes, uintptr_t like);

class StandIn {
 public:
  // Lays out the operand's tensor in `staged`, which is a copy of `args`.
  StandIn(Stream& stream, const Operand& operand, Args args, OwnedArgs& staged);

  const Operand& operand() const { return operand_; }
  // Whether its strides differ from the operand's.
  bool squeezed() const { return squeezed_; }

  // One of these gives it an address. The second is for one that is not squeezed.
  void place_in(Scratch& scratch);
  void place_shifted(int64_t shift) { copy_.address = offset_by(original_.address, shift); }

  // The first of each pair does nothing unless the old contents matter, and the second unless the
  // operand is written.

  // For a copy on the device. They queue the work.
  void read_on_device() const;
  void write_from_device() const;

  // For a copy on the host, when the stream is idle. They have finished when they return.
  void read_to_host() const;
  void write_from_host(Scratch& host_scratch) const;

 private:
  bool is_read() const;
  void queue_runs(const RunLoops& runs, bool to_copy, tenon_copy_kind kind) const;
  void transfer_runs(const RunLoops& runs, bool to_host) const;
  // Each is false if it did nothing.
  bool transfer_by_kernel(bool to_host) const;
  bool write_with_gaps(Scratch& host_scratch) const;

  Stream& stream_;
  const Operand& operand_;
  const tenon_tensor& original_;
  tenon_tensor& copy_;
  const RunMover* mover_ = nullptr;  // Set if it has so many runs that a kernel moves them.
  int64_t max_gap_;                  // The copy keeps gaps of up to so many bytes.
  bool squeezed_;
};

}  // namespace tenon::core
