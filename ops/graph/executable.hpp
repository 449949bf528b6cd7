// A Schedule made ready for one device: what the core keeps for each signature.
#pragma once

#include <memory>
#include <variant>

#include "ops/codegen/prepared.hpp"
#include "ops/graph/stage_call.hpp"
#include "ops/graph/tiles.hpp"

namespace tenon::ops::fusion {

// Declines a call on a device that builds no portable kernels, unless that has a kernel of its own
// for each stage. The core then takes the whole fusion to the host in one trip.
void require_kernels(const Schedule& schedule, const Memory& memory, const tenon_call& call);

class Executable {
 public:
  // Builds the kernels. It declines by throwing an Error.
  Executable(Schedule schedule, const tenon_call& call);

  // Any number of threads may call. It allocates on the heap only to save an input from an output.
  void run(const tenon_call& call) const;

 private:
  bool overwrites(const Run& run, size_t input) const;
  void run_stages(const tenon_call& call, const Run& run) const;

  Schedule schedule_;
  std::vector<std::variant<tenon_op*, std::unique_ptr<TiledLoop>, portable::Prepared>> stages_;
  int64_t work_bytes_ = 0;  // Which all tiled loops share.
};

}  // namespace tenon::ops::fusion
