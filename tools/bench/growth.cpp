// tenon-bench-growth CHECK COUNT: prints what a warm call or a cached allocation costs on the host,
// in nanoseconds, among COUNT kernels, live blocks or threads. growth_rows.py compares two counts.
#include <unistd.h>

#include <algorithm>
#include <barrier>
#include <cstdio>
#include <fstream>
#include <future>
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

// Each has its own operator, and has been called, so that the thread remembers a plan for it.
double among_kernels(const Caller& caller, int count) {
  for (int i = 0; i < count; ++i) {
    const std::string name = "bench::op" + std::to_string(i);
    const Op op = Op::define({TENON_SIZED(tenon_schema), .name = name.c_str(), .version = 1});
    register_kernel(
        {TENON_SIZED(tenon_kernel), .op = name.c_str(), .op_version = 1,
         .run = [](void*, void*, const tenon_call*) -> tenon_status { return TENON_OK; }});
    op.call(caller.stream(), {});
  }
  return nanoseconds([&] { caller.call(); });
}

// They have many sizes, and as many free blocks lie between them.
double among_blocks(const Caller& caller, int count) {
  std::vector<Buffer> blocks(2 * static_cast<size_t>(count));
  for (size_t i = 0; i < blocks.size(); ++i)
    blocks[i] = Buffer(caller.stream(), 256 * (1 + i % 37));
  for (size_t i = 0; i < blocks.size(); i += 2) blocks[i] = Buffer();
  return nanoseconds([&] { caller.allocate(); });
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
