#include "thread_pool.hpp"

#include <gtest/gtest.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <stdexcept>
#include <thread>
#include <vector>

#include "tests/support/process.hpp"
#include "workspace.hpp"

namespace tenon::host {
namespace {

template <class Body>
void run(ThreadPool& pool, int32_t parts, const Body& body) {
  pool.run(
      parts, [](const void* context, int32_t part) { (*static_cast<const Body*>(context))(part); },
      &body);
}

// The counts are not atomic: what a part wrote must be visible once `run` returns.
bool runs_each_part_once(ThreadPool& pool, int32_t parts) {
  std::vector<int> counts(parts);
  run(pool, parts, [&](int32_t part) { ++counts[part]; });
  return counts == std::vector<int>(parts, 1);
}

TEST(ThreadPool, EachPartRunsOnce) {
  for (const int32_t threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int32_t job = 0; job < 2000; ++job) ASSERT_TRUE(runs_each_part_once(pool, job % 40));
  }
}

TEST(ThreadPool, SleepingWorkersAllWakeForAJob) {
  ThreadPool pool(4);
  for (int job = 0; job < 5; ++job) {
    std::latch together(4);
    run(pool, 4, [&](int32_t) { together.arrive_and_wait(); });
    EXPECT_TRUE(together.try_wait());
    usleep(5000);
  }
}

TEST(ThreadPool, SeveralThreadsMayCallAtOnce) {
  ThreadPool pool(3);
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int32_t job = 0; job < 1000; ++job) ASSERT_TRUE(runs_each_part_once(pool, job % 17));
    });
  }
}

TEST(ThreadPool, APartMayStartAJob) {
  ThreadPool pool(3);
  run(pool, 6, [&](int32_t) { EXPECT_TRUE(runs_each_part_once(pool, 9)); });
}

TEST(ThreadPool, AWorkersExceptionReachesTheCallerAndThePoolGoesOn) {
  ThreadPool pool(2);
  std::latch together(2);
  const auto throw_on_worker = [&, caller = std::this_thread::get_id()](int32_t) {
    together.arrive_and_wait();
    if (std::this_thread::get_id() != caller) throw std::range_error("from a worker");
  };
  EXPECT_THROW(run(pool, 2, throw_on_worker), std::range_error);
  EXPECT_TRUE(runs_each_part_once(pool, 8));
}

TEST(ThreadPool, WorkersLeaveSignalsToTheProgramsThreads) {
  ThreadPool pool(2);
  std::latch together(2);
  run(pool, 2, [&, caller = std::this_thread::get_id()](int32_t) {
    together.arrive_and_wait();
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    EXPECT_EQ(sigismember(&blocked, SIGUSR1) == 1, std::this_thread::get_id() != caller);
  });
}

TEST(ThreadPool, AForkedChildRunsItsJobsAlone) {
  ThreadPool pool(3);
  ASSERT_TRUE(runs_each_part_once(pool, 8));
  const int code = testing::code_of_fork([&] {
    std::atomic<int> sum = 0;
    run(pool, 5, [&](int32_t part) { sum += part; });
    return sum.load();
  });
  EXPECT_EQ(code, 10);
}

TEST(ParallelFor, RangesCoverEveryStepOnceEvenPast32Bits) {
  for (const int64_t count : {int64_t{0}, int64_t{1}, int64_t{1000}, (int64_t{1} << 33) + 5}) {
    for (const int64_t cost : {int64_t{0}, int64_t{1}, int64_t{999}, int64_t{1} << 40}) {
      // Ranges that meet end to end leave just the outer two bounds in these.
      std::atomic<int64_t> steps = 0;
      std::atomic<int64_t> bounds = 0;
      parallel_for(count, cost, [&](int64_t begin, int64_t end) {
        steps += end - begin;
        bounds ^= begin ^ end;
      });
      EXPECT_EQ(steps, count);
      EXPECT_EQ(bounds, count);
    }
  }
}

TEST(Workspace, MemoryIsAlignedAndReusedInStackOrder) {
  Workspace outer;
  const char* held = outer.take<char>(3);
  const char* first = Workspace().take<char>(100);
  EXPECT_EQ(first, held + 64);
  EXPECT_EQ(Workspace().take<char>(7), first);
  EXPECT_THROW(outer.take<double>(int64_t{1} << 30), std::runtime_error);
}

}  // namespace
}  // namespace tenon::host
