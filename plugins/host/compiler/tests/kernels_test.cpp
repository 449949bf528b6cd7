// What the host makes of a kernel, beyond what the conformance suite asks of every device.
#include <gmock/gmock.h>

#include <cfloat>
#include <cmath>
#include <tenon/tenon.hpp>
#include <thread>

#include "tests/support/refusals.hpp"

extern "C" void note_two_blocks_of_three(uint32_t* notes);

namespace tenon::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

Program on_host(const std::string& source) { return {Device("host"), source}; }

// Runs `k`, whose one parameter is an address.
template <class T>
std::vector<T> after_launch(const Program& program, std::vector<T> values, const Launch& launch) {
  program.function<T*>("k")(Stream(Device("host")), launch, values.data());
  return values;
}

constexpr const char* kSumOfBlock = R"(
TN_KERNEL(1024) void k(TN_GLOBAL tn_i32* sums) {
  TN_SHARED tn_i32 part[1024];
  const tn_u32 me = (tn_thread_id(2) * 8 + tn_thread_id(1)) * 16 + tn_thread_id(0);
  part[me] = me;
  for (tn_u32 half_way = 512; half_way > 0; half_way /= 2) {
    tn_barrier();
    if (me < half_way) part[me] += part[me + half_way];
  }
  if (tn_thread_id(0) + tn_thread_id(1) + tn_thread_id(2) == 0) sums[tn_block_id(1)] = part[0];
})";

bool sums_blocks(const Program& program) {
  const auto sums = after_launch(program, std::vector(9, 0), {.grid = {1, 9}, .block = {16, 8, 8}});
  return sums == std::vector(9, 1023 * 512);
}

TEST(HostKernels, AreFoundHoweverTheirHeadsAreSpelled) {
  const Program program = on_host(R"(
    typedef struct { tn_u8 a; tn_f64 b; } Pair;
    #define DEFINE(name, T) TN_KERNEL(1 << (1)) void name##_##T(TN_GLOBAL T* y) { *y = ')'; }
    DEFINE(put, tn_i32)
    #if 0
    TN_KERNEL(1) void hidden(Unknown x) {}
    #endif
    TN_KERNEL(1) void none(void);
    TN_KERNEL(1) void none(void) { (void) "tn_kernel_follows \" {"; }
    int random(void) { return 1000; }  // The C library has one too.
    TN_KERNEL(1) __attribute__((cold)) void mixed(TN_GLOBAL tn_f64 y[], /* , */ const Pair pair,
        const TN_GLOBAL tn_f64* const restrict x, unsigned
        #line 500
        short count __attribute__((unused))) {
      y[0] = pair.a + pair.b + *x + count + random();
    })");
  struct Pair {
    uint8_t a;
    double b;
  };
  const Stream stream(Device("host"));
  double value = 0.5;
  program.function<double*, Pair, double*, uint16_t>("mixed")(stream, {.grid = 1, .block = 1},
                                                              &value, {1, 20}, &value, 300);
  EXPECT_EQ(value, 1321.5);
  program.function<>("none")(stream, {.grid = 1, .block = 1});
  int32_t letter = 0;
  const auto put = program.function<int32_t*>("put_tn_i32");
  put(stream, {.grid = 1, .block = 2}, &letter);
  EXPECT_EQ(letter, ')');
  EXPECT_REFUSED(put(stream, {.grid = 1, .block = 3}, &letter), "1 to 2 threads");
  refusal([&] { program.function<>("hidden"); }, TENON_NOT_FOUND);
  EXPECT_REFUSED(program.function<>("put_tn_i32"), "the 1 parameters");
  EXPECT_REFUSED(program.function<int32_t>("put_tn_i32"), "not a value of 4 bytes");
}

TEST(HostKernels, BlocksOfSeveralCallersKeepApart) {
  const Program program = on_host(kSumOfBlock);
  std::vector<std::jthread> callers(3);
  for (auto& caller : callers) caller = std::jthread([&] { EXPECT_TRUE(sums_blocks(program)); });
}

TEST(HostKernels, ThreadsThatHaveReturnedHoldUpNoBarrier) {
  const Program program = on_host(R"(
    TN_KERNEL(8) void k(TN_GLOBAL tn_i32* y) {
      const tn_i32 me = tn_thread_id(0), mine = ++y[me];
      if (me % 3 == 0) return;
      tn_barrier();
      if (me == 1) return;
      tn_barrier();
      y[me] = 10 * mine + tn_thread_id(0);
    })");
  EXPECT_THAT(after_launch(program, std::vector(7, 0), {.grid = 1, .block = 7}),
              ElementsAre(1, 1, 12, 1, 14, 15, 1));
}

TEST(HostKernels, AnyProcessorCanSwitchAtABarrier) {
  std::array<uint32_t, 12> notes{};
  note_two_blocks_of_three(notes.data());
  EXPECT_THAT(notes, ElementsAre(10, 11, 12, 10, 11, 12, 20, 21, 22, 20, 21, 22));
}

TEST(HostKernels, ArraysMayBeLargerThanAThreadsStackUpToALimit) {
  const auto with = [](const std::string& own, const std::string& shared) {
    return on_host("#define OWN " + own + "\n#define SHARED " + shared + R"(
      TN_KERNEL(2) void k(TN_GLOBAL tn_i32* y) {
        TN_SHARED volatile tn_i32 ours[SHARED];
        volatile tn_i32 mine[OWN];
        const tn_i32 me = tn_thread_id(0);
        for (tn_i32 i = 0; i < OWN; i += 1024) mine[i] = me + 1;
        ours[(SHARED - 1) * me] = me;
        tn_barrier();
        for (tn_i32 i = 0; i < OWN; i += 1024) y[me] += mine[i];
        y[me] += ours[(SHARED - 1) * (1 - me)];
      })");
  };
  EXPECT_THAT(after_launch(with("(3 << 20)", "(3 << 20)"), std::vector(2, 0), {1, 2}),
              ElementsAre(3073, 6144));
  EXPECT_REFUSED(with("(1 << 26)", "2"), "a thread's own variables: expected at most");
  EXPECT_REFUSED(with("2", "(1 << 26)"), "TN_SHARED memory: expected at most");
  EXPECT_REFUSED(with("y[0]", "2"), "vla");
}

TEST(HostKernels, AtomicsAreOneStepForAllOfALongGrid) {
  const Program program = on_host(R"(
    TN_KERNEL(1) void k(TN_GLOBAL tn_u32* y) {
      tn_atomic_max(y, tn_block_id(0));
      if (tn_block_id(0) % 16 != 0) return;
      for (tn_u32 seen = 0, was; (was = tn_atomic_compare_exchange(y + 1, seen, seen + 1)) != seen;)
        seen = was;
    })");
  EXPECT_THAT(after_launch(program, std::vector(2, 0U), {.grid = (1 << 20) + 16, .block = 1}),
              ElementsAre((1 << 20) + 15, (1 << 16) + 1));
}

TEST(HostKernels, ExpIsWithinOneUnitInTheLastPlaceOverItsRange) {
  const Program program = on_host(R"(
    TN_KERNEL(256) void k(TN_GLOBAL tn_f32* y) {
      const tn_u32 i = tn_block_id(0) * tn_block_size(0) + tn_thread_id(0);
      y[i] = exp(y[i]);
    })");
  std::vector<float> x(1 << 16);
  for (uint32_t i = 0; i < x.size(); ++i) {
    x[i] = i % 2 == 0 ? std::bit_cast<float>(i << 16) : static_cast<float>(i) / 300 - 110;
  }
  const std::vector<float> y = after_launch(program, x, {.grid = 256, .block = 256});
  for (size_t i = 0; i < x.size(); ++i) {
    const auto exact = static_cast<float>(std::exp(double{x[i]}));
    ASSERT_TRUE(std::isnan(exact) ? std::isnan(y[i])
                                  : y[i] == exact || std::abs(std::bit_cast<int32_t>(y[i]) -
                                                              std::bit_cast<int32_t>(exact)) < 2)
        << "exp(" << x[i] << ") is " << y[i];
  }
}

TEST(HostKernels, EachProgramRunsItsOwnCodeWithItsOwnOptions) {
  const char* source = "TN_KERNEL(1) void k(TN_GLOBAL tn_i32* y) { *y = (size_t)sizeof(TEXT); }";
  const Program first(Device("host"), source, TENON_PROGRAM_PORTABLE, {"-DTEXT=\"$HOME; `a`\""});
  const Program second(Device("host"), source, TENON_PROGRAM_NATIVE,
                       {"-DTEXT=char", "-ffast-math"});
  EXPECT_THAT(after_launch(first, std::vector(1, 0), {1, 1}), Each(11));
  EXPECT_THAT(after_launch(second, std::vector(1, 0), {1, 1}), Each(1));
  const volatile float least = FLT_MIN;
  EXPECT_NE(std::bit_cast<uint32_t>(least / 2), 0U) << "subnormals are flushed";
}

TEST(HostKernels, SourceMayIncludeTheCLibrarysHeaders) {
  const Program program(Device("host"), R"(
    #include <math.h>
    #include <stdbool.h>
    #include <stdint.h>
    #include <stdlib.h>
    TN_KERNEL(1) void k(int32_t* y) { *y = ldexpf(sqrt(9.0F), abs(*y)) + isnan(NAN); })",
                        TENON_PROGRAM_NATIVE, {"-Werror"});
  EXPECT_THAT(after_launch(program, std::vector(1, -2), {1, 1}), Each(13));
}

TEST(HostKernels, TheLogIsOfTheUsersTextAlone) {
  const std::string log = refusal([] { on_host("\nTN_KERNEL(1) void k(Unknown x) {"); });
  EXPECT_THAT(log, ::testing::HasSubstr("<source>:2:"));
  EXPECT_THAT(log, ::testing::Not(::testing::HasSubstr("<entry")));
}

TEST(HostKernels, SourceMayBeAsAnEditorOnWindowsSavesIt) {
  const Program program =
      on_host("\ufeffTN_KERNEL(1) void k(TN_GLOBAL\r\ntn_i32* y) { *y = 1; }\r\n");
  EXPECT_THAT(after_launch(program, std::vector(1, 0), {1, 1}), Each(1));
}

TEST(HostKernels, ABinaryThatIsCutShortIsRefused) {
  const std::string binary = Program::compile(Device("host"), kSumOfBlock);
  EXPECT_REFUSED(Program(Device("host"), binary.substr(0, 5000), TENON_PROGRAM_BINARY),
                 "not a whole binary");
}

}  // namespace
}  // namespace tenon::testing
