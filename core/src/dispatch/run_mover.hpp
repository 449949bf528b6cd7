// One launch in place of a copy for each run of a tensor with gaps.
#pragma once

#include "core/src/program/program.hpp"
#include "core/src/stream/stream.hpp"

namespace tenon::core {

class RunMover {
 public:
  // Null on the host, which copies runs cheaply, and on a device that builds no portable source.
  // The first call for a device builds the kernel.
  static const RunMover* of(Device& device);

  // Each queues a move between `tensor` and `packed`, a copy of it on the same device that is laid
  // out by ByteRuns::packed() with no gap.
  void gather(Stream& stream, const tenon_tensor& packed, const tenon_tensor& tensor) const {
    move(stream, packed, tensor, true);
  }
  void scatter(Stream& stream, const tenon_tensor& packed, const tenon_tensor& tensor) const {
    move(stream, packed, tensor, false);
  }

  explicit RunMover(Device& device);

 private:
  void move(Stream& stream, const tenon_tensor& packed, const tenon_tensor& tensor,
            bool gathers) const;

  std::shared_ptr<Program> program_;
  const Function* function_;
};

}  // namespace tenon::core
