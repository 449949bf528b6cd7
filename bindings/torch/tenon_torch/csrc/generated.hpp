// The kernels that _inductor/ writes for torch.compile.
//
// They are launched by an operator of Tenon's, since only that can report a fault. A kernel's
// parameters are an address for each tensor, 64 bits for each number, and the fault word and code.
#pragma once

#include <span>
#include <string>

#include "operands.hpp"

namespace tenon::bridge {

struct KernelForm {
  std::string name;
  int64_t tensors, numbers, threads;
  bool may_fault;
  bool needs_alignment;  // Of each tensor, to 16 bytes.
};

// The source may name the standard dtypes: BF16. Gives a number for the kernel, or 0 if its
// function allows fewer threads than the form has. Any thread may call.
int64_t build_kernel(c10::DeviceIndex index, const std::string& source, const KernelForm& form);
void release_kernel(int64_t kernel);

// On the current stream of its device. An input on the CPU is a number, whose bits go before the
// `numbers`. False, with nothing queued, if a tensor is not aligned as the kernel needs.
bool launch_kernel(int64_t kernel, int64_t blocks, std::span<const IValue> outputs,
                   std::span<const IValue> inputs, std::span<const IValue> numbers);

}  // namespace tenon::bridge
