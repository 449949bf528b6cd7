// tenon-bench-growth CHECK COUNT: prints what a warm call or a cached allocation costs on the host,
// in nanoseconds, among COUNT kernels, signatures, live blocks or threads. growth_rows.py compares
// two counts.
#include <unistd.h>

#include <algorithm>
#include <barrier>
#include <cstdio>
#include <fstream>
#include <future>
#include <random>
#include <tenon/ops.hpp>

#include "tools/bench/stopwatch.hpp"

namespace tenon::bench {
namespace {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

template <class Work>
double nanoseconds(const Work& work) {
  std::vector<double> batches(101);
  for (double& batch : batches) batch = seconds_each(2000, work) * 1e9;
  return median(batches);
}

// One thread's stream, and its work.
class Caller {
 public:
  const Stream& stream() const { return stream_; }

  void call() const { check(tenon_op_call(add_.get(), stream_.get(), args_.data(), args_.size())); }

  void allocate() const {
    void* address = nullptr;
    check(tenon_memory_allocate(stream_.get(), 1 << 20, 0, &address));
    check(tenon_memory_free(address));
  }

  void check_sum() const {
    call();
    if (sum_.to_host<float>(stream_)[0] != 3) throw Error(TENON_FAILED, "the sum is wrong");
  }

 private:
  Stream stream_{Device("host:0")};
  Op add_{"add"};
  Tensor x_ = Tensor::from_host(stream_, {1}, {1.5F});
  Tensor sum_ = Tensor::empty(stream_, {1}, TENON_F32);
  std::array<tenon_arg, 3> args_ = {arg::tensor(sum_), arg::tensor(x_), arg::tensor(x_)};
};

// Sums of one float that differ only in a stride, so each has its own signature and the same work.
class Sums {
 public:
  Sums(const Caller& caller, int count) : caller_(caller), count_(count) {
    for (int i = 0; i < count; ++i) call_next();
  }

  void call_next() {
    next_ = next_ + 1 == count_ ? 0 : next_ + 1;
    view_.strides[0] = next_ + 1;
    check(tenon_op_call(add_.get(), caller_.stream().get(), args_.data(), args_.size()));
  }

  double nanoseconds_in_turn() {
    const double time = nanoseconds([&] { call_next(); });
    if (sum_.to_host<float>(caller_.stream())[0] != 3) throw Error(TENON_FAILED, "a sum is wrong");
    return time;
  }

 private:
  const Caller& caller_;
  const int count_;
  int next_ = 0;
  Op add_{"add"};
  Tensor x_ = Tensor::from_host(caller_.stream(), {1}, {1.5F});
  Tensor sum_ = Tensor::empty(caller_.stream(), {1}, TENON_F32);
  tenon_tensor view_ = *arg::tensor(x_).as.tensor;
  std::array<tenon_arg, 3> args_ = {
      arg::tensor(sum_), arg::tensor(x_), {TENON_ARG_TENSOR, 0, {.tensor = &view_}}};
};

// Each has its own operator, and has been called, so that the thread remembers a plan for it. The
// timed calls go in turn over 200 of them, spread over all, and each has a sum after it.
double among_kernels(const Caller& caller, int count) {
  constexpr int kInUse = 200;
  std::vector<Op> in_use;
  for (int i = 0; i < count; ++i) {
    const std::string name = "bench::op" + std::to_string(i);
    const Op op = Op::define({TENON_SIZED(tenon_schema), .name = name.c_str(), .version = 1});
    register_kernel(
        {TENON_SIZED(tenon_kernel), .op = name.c_str(), .op_version = 1,
         .run = [](void*, void*, const tenon_call*) -> tenon_status { return TENON_OK; }});
    op.call(caller.stream(), {});
    if (i % std::max(count / kInUse, 1) == 0) in_use.push_back(op);
  }
  Sums sums(caller, kInUse);
  size_t turn = 0;
  const auto two_calls = [&] {
    check(tenon_op_call(in_use[++turn % in_use.size()].get(), caller.stream().get(), nullptr, 0));
    sums.call_next();
  };
  return nanoseconds(two_calls) / 2;
}

// They have many sizes, and as many free blocks lie between them. Each timed step frees a block
// and allocates one of another size, in turn over 200 that are spread over all.
double among_blocks(const Caller& caller, int count) {
  std::mt19937 random(1);
  const auto some_block = [&] { return Buffer(caller.stream(), 256 * (1 + random() % 37)); };
  std::vector<Buffer> blocks(2 * static_cast<size_t>(count));
  std::ranges::generate(blocks, some_block);
  for (size_t i = 0; i < blocks.size(); i += 2) blocks[i] = Buffer();
  constexpr size_t kInUse = 200;
  size_t turn = 0;
  return nanoseconds([&] {
    Buffer& block = blocks[2 * (++turn % kInUse * count / kInUse) + 1];
    block = Buffer();
    block = some_block();
  });
}

double among_threads(int count, void (Caller::*work)() const) {
  const std::vector<Caller> callers(count);
  std::barrier ready(count);
  std::vector<std::future<double>> threads;
  threads.reserve(count);
  for (const Caller& caller : callers) {
    threads.push_back(std::async(std::launch::async, [&] {
      ready.arrive_and_wait();
      return nanoseconds([&] { (caller.*work)(); });
    }));
  }
  std::vector<double> times(count);
  std::ranges::transform(threads, times.begin(), [](auto& thread) { return thread.get(); });
  return median(times);
}

// Gives the resident KiB after so many calls and allocations.
long resident_after(const Caller& caller, int count) {
  for (int i = 0; i < count; ++i) {
    caller.call();
    caller.allocate();
  }
  long size = 0;
  long pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  return pages * getpagesize() / 1024;
}

void measure(std::string_view name, int count) {
  check(tenon_ops_register());
  const Caller caller;
  caller.check_sum();
  if (name == "kernels") {
    std::printf("%g\n", among_kernels(caller, count));
  } else if (name == "signatures") {
    std::printf("%g\n", Sums(caller, count).nanoseconds_in_turn());
  } else if (name == "blocks") {
    std::printf("%g\n", among_blocks(caller, count));
  } else if (name == "calling-threads") {
    std::printf("%g\n", among_threads(count, &Caller::call));
  } else if (name == "allocating-threads") {
    std::printf("%g\n", among_threads(count, &Caller::allocate));
  } else if (name == "memory") {
    resident_after(caller, 1000);  // Reading the figure takes memory the first time.
    const long before = resident_after(caller, 1000);
    std::printf("%ld %ld\n", resident_after(caller, count), before);
  } else {
    throw Error(TENON_INVALID_ARGUMENT, "there is no such check");
  }
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) try {
  if (argc != 3 || std::stoi(argv[2]) < 1) throw std::invalid_argument("expected CHECK COUNT");
  tenon::bench::measure(argv[1], std::stoi(argv[2]));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
