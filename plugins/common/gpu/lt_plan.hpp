// All that cuBLASLt or hipBLASLt needs for the products of one signature, but for the addresses.
// `Lt` is the library's symbol table, with its constants. plugins/cuda/cublaslt.cpp has one.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "plugins/common/gemm.hpp"
#include "plugins/common/gpu/library.hpp"

namespace tenon::plugin::gpu {

template <class Lt>
class LtPlan {
 public:
  template <class Api>
  LtPlan(Library<Api, Lt>& library, const Gemm& gemm, uint32_t options)
      : handle_(library.handle()),
        lt_(library.symbols()),
        gemm_(gemm),
        addresses_(list_addresses()),
        operation_(describe_operation(options)),
        a_(describe(gemm.a)),
        b_(describe(gemm.b)),
        c_(describe(addend())),
        d_(describe(gemm.d)),
        choice_(choose_algorithm()) {}

  uint64_t workspace_bytes() const { return choice_.workspaceSize; }

  Lt::Status run(const tenon_call& call, auto stream, void* workspace) {
    const std::lock_guard lock(mutex_);
    for (const auto& [name, vector] : addresses_) {
      set<const void*>(lt_.set_operation, operation_, name, address_of(vector, call));
    }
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
  // Vectors whose addresses are attributes of the operation.
  using Addresses = std::vector<std::pair<std::decay_t<decltype(Lt::kBiasAddress)>, Gemm::Matrix>>;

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

  Addresses list_addresses() const {
    Addresses addresses = Lt::scale_addresses(gemm_);
    if (gemm_.bias == Gemm::Bias::kVector) addresses.emplace_back(Lt::kBiasAddress, gemm_.c);
    return addresses;
  }

  // C has to be there even if beta is 0, which leaves it unread.
  const Gemm::Matrix& addend() const {
    return gemm_.bias == Gemm::Bias::kMatrix ? gemm_.c : gemm_.d;
  }

  const void* scalar(int value) const {
    static constexpr std::array<float, 2> kFloats = {0, 1};
    static constexpr std::array<double, 2> kDoubles = {0, 1};
    static constexpr std::array<int32_t, 2> kIntegers = {0, 1};
    switch (gemm_.sum_dtype()) {
      case TENON_F64: return &kDoubles[value];
      case TENON_I32: return &kIntegers[value];
      default: return &kFloats[value];
    }
  }

  const void* beta() const { return scalar(gemm_.bias == Gemm::Bias::kMatrix ? 1 : 0); }

  Operation describe_operation(uint32_t options) const {
    auto operation = create(lt_.create_operation, lt_.destroy_operation,
                            Lt::compute_type(gemm_, options), Lt::data_type(gemm_.sum_dtype()));
    const auto op = [](const Gemm::Matrix& of) {
      return of.transposed ? Lt::kTransposed : Lt::kPlain;
    };
    set<int32_t>(lt_.set_operation, operation, Lt::kOpOfA, op(gemm_.a));
    set<int32_t>(lt_.set_operation, operation, Lt::kOpOfB, op(gemm_.b));
    if (gemm_.bias == Gemm::Bias::kVector) {
      set<uint32_t>(lt_.set_operation, operation, Lt::kEpilogue, Lt::kAddBias);
    }
    for (const auto& [name, value] : Lt::further_settings(gemm_)) {
      set<int32_t>(lt_.set_operation, operation, name, value);
    }
    // The heuristic reads only the alignment, and must not count on more than the signature's.
    for (const auto& [name, vector] : addresses_) {
      set<uintptr_t>(lt_.set_operation, operation, name, uintptr_t{4096} + vector.alignment);
    }
    return operation;
  }

  Layout describe(const Gemm::Matrix& matrix) const {
    auto layout = create(lt_.create_layout, lt_.destroy_layout, Lt::data_type(matrix.dtype),
                         matrix.rows, matrix.columns, matrix.leading);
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

  Lt::Handle handle_;
  const Lt& lt_;
  Gemm gemm_;
  Addresses addresses_;
  std::mutex mutex_;  // The operation holds those during a call.
  Operation operation_;
  Layout a_, b_, c_, d_;
  Lt::Choice choice_;
};

}  // namespace tenon::plugin::gpu
