// tenon_interrupt_set_check(): a wait ends when it is asked to, and nothing is lost.
#include "work.hpp"

namespace tenon::testing {
namespace {

void interrupt_every_wait(bool on = true) {
  ok(tenon_interrupt_set_check(on ? +[](void*) -> uint32_t { return 1; } : nullptr, nullptr));
}

SIM_TEST(Interrupt, EndsEachKindOfWaitAndTheWorkGoesOn, ANY_EVENTS, "profile=npu") {
  uint32_t* word = upload(stream, {1});
  const tenon_tensor n = view(word, device, TENON_I32, {1});
  uint32_t* cached = allocate(stream, 8 * kMiB);
  sim.hold(stream, TENON_SIM_STALL_UNTIL_RESUMED);
  ok(tenon_fill(stream, word, 2, 4));
  ok(tenon_memory_free(cached));
  tenon_event* event = mark(stream);
  const tenon_memory_stats before = stats(device);

  interrupt_every_wait();
  uint32_t read = 0;
  fails(tenon_stream_synchronize(stream), TENON_INTERRUPTED, {"sim:0"});
  fails(tenon_event_synchronize(event), TENON_INTERRUPTED);
  fails(tenon_device_synchronize(device), TENON_INTERRUPTED);
  fails(tenon_copy(stream, nullptr, &read, device, word, 4), TENON_INTERRUPTED);
  fails(add(stream, n, n, n), TENON_INTERRUPTED);
  fails(tenon_memory_trim(device), TENON_INTERRUPTED);
  EXPECT_EQ(stats(device).cached_bytes, before.cached_bytes);

  interrupt_every_wait(false);
  sim.resume(stream);
  EXPECT_EQ(download(stream, word, 1), filled(1, 2));
}

SIM_TEST(Interrupt, KeepsAFaultForTheNextWait) {
  const tenon_tensor out = upload_tensor(stream, {0});
  sim.hold(stream, TENON_SIM_STALL_UNTIL_RESUMED);
  ok(call(faulting_op("sim"), stream, {arg(out)}));
  interrupt_every_wait();
  fails(tenon_stream_synchronize(stream), TENON_INTERRUPTED);
  interrupt_every_wait(false);
  sim.resume(stream);
  fails(tenon_stream_synchronize(stream), TENON_KERNEL_FAULT);
}

SIM_TEST(Interrupt, AThreadThatSaysNoWorksAsAnyOther, ASYNC_SIMS, "thread_safe=off") {
  ok(tenon_interrupt_set_check([](void*) -> uint32_t { return 0; }, nullptr));
  sim.hold(stream);
  sync(stream);
  EXPECT_EQ(sim.blocks(), 1);
  const Program program(device);
  uint32_t* memory = allocate(stream, 4 * uint64_t{kBlock});
  ok(program.iota(stream, memory, 3, kBlock));
  EXPECT_EQ(download(stream, memory, kBlock), counting(3, kBlock));
  const tenon_program_source wrong = source_of("no such line");
  tenon_program* unused = nullptr;
  fails(tenon_program_create(device, &wrong, &unused), TENON_INVALID_ARGUMENT, {"build"});
}

STARTUP_TEST(Interrupt, EndsTheWaitForACompilerAndThePluginStaysLocked) {
  setenv("QUIRK", "slow compiler", 1);
  ok(init({.plugin_path = plugin_file("quirky").c_str()}));
  tenon_device* quirky = device_named("quirky:0");
  const tenon_program_source source = source_of("text");
  tenon_program* program = nullptr;
  tenon_stream* spare = new_stream(quirky);
  interrupt_every_wait();
  fails(tenon_program_create(quirky, &source, &program), TENON_INTERRUPTED, {"build a program"});
  interrupt_every_wait(false);
  ok(tenon_stream_release(spare));
  EXPECT_EQ(std::getenv("QUIRKY_destroy"), nullptr) << "clean-up does not wait for the compiler";
  // The plugin refuses this while its compiler runs.
  ok(tenon_memory_free(allocate(result_of(tenon_stream_default, quirky), 4)));
  ok(tenon_device_synchronize(quirky));
  EXPECT_NE(std::getenv("QUIRKY_destroy"), nullptr);
}

}  // namespace
}  // namespace tenon::testing
