// All that cuBLASLt or hipBLASLt needs for the products of one signature, but for the addresses.
// `Lt` is the library's symbol table, with its constants. plugins/cuda/kernels.cpp has one.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <tenon/helpers/guard.hpp>

#include "plugins/common/gemm.hpp"

namespace tenon::plugin::gpu {

template <class Lt>
std::string describe_lt_failure(const Lt& lt, typename Lt::Status code, const char* doing) {
  return std::string(doing) + " in " + Lt::kName + " failed with " + lt.status_name(code);
}

// Planning has no effect, so whatever goes wrong in it declines the call.
template <class Lt>
void check_plan(const Lt& lt, typename Lt::Status code, const char* doing) {
  if (code != Lt::kSuccess) throw Error(TENON_DECLINED, describe_lt_failure(lt, code, doing));
}

template <class Lt>
class LtPlan {
 public:
  LtPlan(const Lt& lt, Lt::Handle handle, const Gemm& gemm, bool allows_tf32)
      : lt_(lt),
        handle_(handle),
        gemm_(gemm),
        operation_(describe_operation(allows_tf32)),
        a_(describe(gemm.a, gemm.input_dtype)),
        b_(describe(gemm.b, gemm.input_dtype)),
        c_(describe(addend(), gemm.output_dtype)),
        d_(describe(gemm.d, gemm.output_dtype)),
        choice_(choose_algorithm()) {}

  uint64_t workspace_bytes() const { return choice_.workspaceSize; }

  Lt::Status run(const tenon_call& call, auto stream, void* workspace) {
    const std::lock_guard lock(mutex_);
    if (gemm_.bias == Gemm::Bias::kVector) set_bias(operation_, address_of(gemm_.c, call));
    return lt_.matmul(handle_, operation_.get(), scalar(1), address_of(gemm_.a, call), a_.get(),
                      address_of(gemm_.b, call), b_.get(), beta(), address_of(addend(), call),
                      c_.get(), address_of(gemm_.d, call), d_.get(), &choice_.algo, workspace,
                      choice_.workspaceSize, stream);
  }

 private:
  using Status = Lt::Status;

  template <class Handle>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Status (*)(Handle)>;
  using Operation = Owned<typename Lt::Operation>;
  using Layout = Owned<typename Lt::Layout>;

  template <class Handle>
  Owned<Handle> create(auto function, Status (*destroy)(Handle), auto... args) const {
    Handle handle = nullptr;
    check_plan(lt_, function(&handle, args...), "making a descriptor");
    return {handle, destroy};
  }

  template <class T>
  void set(auto function, const auto& object, auto name, std::type_identity_t<T> value) const {
    check_plan(lt_, function(object.get(), name, static_cast<const void*>(&value), sizeof(value)),
               "setting an attribute");
  }

  static auto data_type(tenon_dtype dtype) {
    switch (dtype) {
      case TENON_F16: return Lt::kF16;
      case TENON_BF16: return Lt::kBf16;
      case TENON_F32: return Lt::kF32;
      default: return Lt::kF64;
    }
  }

  bool is_double() const { return gemm_.input_dtype == TENON_F64; }

  // C has to be there even if beta is 0, which leaves it unread.
  const Gemm::Matrix& addend() const {
    return gemm_.bias == Gemm::Bias::kMatrix ? gemm_.c : gemm_.d;
  }

  const void* scalar(int value) const {
    static constexpr std::array<float, 2> kFloats = {0, 1};
    static constexpr std::array<double, 2> kDoubles = {0, 1};
    return is_double() ? static_cast<const void*>(&kDoubles[value]) : &kFloats[value];
  }

  const void* beta() const { return scalar(gemm_.bias == Gemm::Bias::kMatrix ? 1 : 0); }

  void set_bias(const Operation& operation, const void* address) const {
    set<const void*>(lt_.set_operation, operation, Lt::kBiasAddress, address);
  }

  // Computing in plain f32 accumulates halves in f32, and keeps f32 out of TF32.
  auto compute_type(bool allows_tf32) const {
    if (is_double()) return Lt::kComputeF64;
    return allows_tf32 && gemm_.input_dtype == TENON_F32 ? Lt::kComputeTf32 : Lt::kComputeF32;
  }

  Operation describe_operation(bool allows_tf32) const {
    auto operation = create(lt_.create_operation, lt_.destroy_operation, compute_type(allows_tf32),
                            is_double() ? Lt::kF64 : Lt::kF32);
    const auto op = [](const Gemm::Matrix& of) {
      return of.transposed ? Lt::kTransposed : Lt::kPlain;
    };
    set<int32_t>(lt_.set_operation, operation, Lt::kOpOfA, op(gemm_.a));
    set<int32_t>(lt_.set_operation, operation, Lt::kOpOfB, op(gemm_.b));
    if (gemm_.bias == Gemm::Bias::kVector) {
      set<uint32_t>(lt_.set_operation, operation, Lt::kEpilogue, Lt::kAddBias);
      // The heuristic reads only the alignment, and must not count on more than the signature's.
      set_bias(operation, reinterpret_cast<const void*>(uintptr_t{4096} + gemm_.c.alignment));
    }
    return operation;
  }

  Layout describe(const Gemm::Matrix& matrix, tenon_dtype dtype) const {
    auto layout = create(lt_.create_layout, lt_.destroy_layout, data_type(dtype), matrix.rows,
                         matrix.columns, matrix.leading);
    set<int32_t>(lt_.set_layout, layout, Lt::kBatches, static_cast<int32_t>(gemm_.batches));
    set<int64_t>(lt_.set_layout, layout, Lt::kBatchStride, matrix.batch_stride);
    return layout;
  }

  Lt::Choice choose_algorithm() const {
    const auto limits = create(lt_.create_limits, lt_.destroy_limits);
    set<uint64_t>(lt_.set_limit, limits, Lt::kWorkspaceLimit, Lt::kMostWorkspace);
    for (const auto& [name, value] : Lt::further_limits(gemm_, addend())) {
      set<uint32_t>(lt_.set_limit, limits, name, value);
    }
    typename Lt::Choice choice{};
    int found = 0;
    check_plan(lt_,
               lt_.choose(handle_, operation_.get(), a_.get(), b_.get(), c_.get(), d_.get(),
                          limits.get(), 1, &choice, &found),
               "choosing an algorithm");
    if (found == 0) {
      throw Error(TENON_DECLINED, std::string(Lt::kName) + " has no algorithm for these operands");
    }
    check_plan(lt_,
               lt_.confirm(choice, handle_, operation_.get(), scalar(1), a_.get(), b_.get(), beta(),
                           c_.get(), d_.get()),
               "checking the algorithm");
    return choice;
  }

  const Lt& lt_;
  Lt::Handle handle_;
  Gemm gemm_;
  std::mutex mutex_;  // The operation holds the address of a bias vector during a call.
  Operation operation_;
  Layout a_, b_, c_, d_;
  Lt::Choice choice_;
};

}  // namespace tenon::plugin::gpu
