// Programs and their disk cache, in the simulator's language.
#include <fstream>
#include <tenon/helpers/guard.hpp>

#include "tests/support/paths.hpp"
#include "work.hpp"

namespace tenon::testing {
namespace {

namespace fs = std::filesystem;

const Words kIota = counting(3, kBlock);
const Words kScale = Words(kBlock, 6);

// Builds a program, and runs its `f(x, 3)` on twos.
Words build_and_run(tenon_stream* stream, tenon_program_source source,
                    const char* option = nullptr) {
  source.options = &option;
  source.option_count = option == nullptr ? 0 : 1;
  tenon_program* program = nullptr;
  tenon_function* function = nullptr;
  ok(tenon_program_create(result_of(tenon_stream_device, stream), &source, &program));
  ok(tenon_program_function(program, "f", kAddressAndWord, 2, &function));
  void* x = upload(stream, Words(kBlock, 2));
  uint32_t three = 3;
  void* const args[] = {&x, &three};
  const auto config = grid_of(kBlock);
  ok(tenon_launch(stream, function, &config, args));
  ok(tenon_program_release(program));
  return download(stream, x, kBlock);
}

SIM_TEST(Program, NativeSourceAndBinariesLoadAndNeedNoTerminator) {
  EXPECT_STREQ(result_of(tenon_device_language, device), "sim");
  EXPECT_EQ(build_and_run(stream, source_of(std::string_view("f = iota and more", 8))), kIota);
  const uint64_t compiled = sim.calls("compiler.compile");
  EXPECT_EQ(build_and_run(stream, source_of("sim binary\nf = scale", TENON_PROGRAM_BINARY)),
            kScale);
  EXPECT_EQ(sim.calls("compiler.compile"), compiled);
}

SIM_TEST(Program, WhatDoesNotBuildIsRefusedWithTheCompilersLog) {
  tenon_program* program = nullptr;
  const auto create = [&](const tenon_program_source& source) {
    return tenon_program_create(device, &source, &program);
  };
  for (int i = 0; i < 2; ++i) {
    fails(create(source_of("f = iota\ng = nonsense")), TENON_INVALID_ARGUMENT,
          {"line 2", "nonsense"});
  }
  fails(create(source_of("junk", TENON_PROGRAM_BINARY)), TENON_INVALID_ARGUMENT,
        {"not a sim binary"});
  fails(create(source_of("f", TENON_PROGRAM_PORTABLE)), TENON_UNSUPPORTED, {"sim:0"});
  refused(create(source_of("f = iota", 3)), {"format"});
  refused(create(source_of("", TENON_PROGRAM_BINARY)), {"source"});
  refused(create(source_of(std::string_view("f = iota\0junk", 13))), {"source"});
  auto source = source_of("f = iota");
  source.bytes = TENON_MAX_PROGRAM_BYTES + 1;
  refused(create(source), {"bytes"});
  source = source_of("f = iota");
  source.option_count = 1;
  refused(create(source), {"options"});
  EXPECT_EQ(program, nullptr);
}

SIM_TEST(Program, KindsAndArgumentsAreOnlyBorrowed, "lazy=on", "stream=off") {
  Program program(device);
  std::vector<tenon_value_kind> kinds = {TENON_VALUE_ADDRESS, TENON_VALUE_BYTES(4)};
  ok(tenon_program_function(program.handle, "iota", kinds.data(), 2, &program.iota_function));
  kinds.assign(2, 99);
  uint32_t* memory = allocate(stream, kKiB);
  ok(program.iota(stream, memory, 3, kBlock));
  EXPECT_EQ(download(stream, memory, kBlock), kIota);
}

SIM_TEST(Program, IsUnloadedOnlyOnceItsLaunchesHaveRunOnEveryStream, ANY_EVENTS) {
  const Program program(device);
  tenon_stream* other = new_stream(device);
  uint32_t* memory = allocate(other, kKiB);
  sim.hold(other);
  ok(program.iota(other, memory, 3, kBlock));
  ok(tenon_stream_release(other));
  ok(tenon_program_release(program.handle));
  sync(stream);
  EXPECT_EQ(sim.blocks(), 0);
  refused(program.iota(stream, memory, 4, kBlock), {"function"});
  ok(tenon_device_synchronize(device));
  EXPECT_EQ(download(stream, memory, kBlock), kIota);
  EXPECT_EQ(sim.counters().modules, 0);
}

SIM_TEST(Program, ALaunchIsHeldToTheLimitsAndAnEmptyGridDoesNothing) {
  const Program program(device);
  void* memory = allocate(stream, kKiB);
  uint32_t start = 0;
  void* args[] = {&memory, &start};
  const auto launch = [&](tenon_launch_config launch_config) {
    launch_config.size = sizeof(launch_config);
    return tenon_launch(stream, program.iota_function, &launch_config, args);
  };
  ok(launch({.grid = {0, 1, 1}, .block = {1, 1, 1}}));
  ok(launch({.grid = {1, 1, 0}, .block = {1, 1, 1}}));
  refused(launch({.grid = {1U << 31, 1, 1}, .block = {1, 1, 1}}), {"grid"});
  refused(launch({.grid = {1, 65536, 1}, .block = {1, 1, 1}}), {"grid"});
  refused(launch({.grid = {1, 1, 1}, .block = {0, 1, 1}}), {"block"});
  refused(launch({.grid = {1, 1, 1}, .block = {16, 17, 1}}), {"block", "256"});
  refused(launch({.grid = {1, 1, 1}, .block = {1U << 31, 1U << 31, 4}}), {"block"});
  fails(launch({.flags = 1U << 15, .grid = {1, 1, 1}, .block = {1, 1, 1}}), TENON_UNSUPPORTED);
  args[1] = nullptr;
  refused(launch({.grid = {1, 1, 1}, .block = {1, 1, 1}}), {"args"});
  EXPECT_EQ(sim.calls("compiler.launch"), 0);
  args[1] = &start;
  ok(launch({.flags = TENON_LAUNCH_DEPENDENT | 1U << 31, .grid = {1, 1, 1}, .block = {16, 16, 1}}));

  tenon_function* function = nullptr;
  const std::vector<tenon_value_kind> many(TENON_MAX_FUNCTION_PARAMS + 1, TENON_VALUE_ADDRESS);
  const tenon_value_kind large[] = {UINT32_MAX, 2};
  refused(tenon_program_function(program.handle, "iota", many.data(), many.size(), &function),
          {"256"});
  refused(tenon_program_function(program.handle, "iota", large, 2, &function), {"4096"});
}

STARTUP_TEST(Cache, IsKeyedOnSourceOptionsAndCompiler, "devices=3,2.compiler_version=2") {
  const TempDir cache;
  start({.cache_dir = cache.path().c_str()});
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(build_and_run(stream, source_of("f = iota")), kIota);
    EXPECT_EQ(build_and_run(stream, source_of("f = scale")), kScale);
    EXPECT_EQ(build_and_run(stream, source_of("f = F"), "-DF=iota"), kIota);
    EXPECT_EQ(build_and_run(stream, source_of("f = F"), "-DF=scale"), kScale);
  }
  EXPECT_EQ(sim.calls("compiler.compile"), 4);
  for (const auto& [other, compiles] : {std::pair("sim:1", 0), std::pair("sim:2", 1)}) {
    EXPECT_EQ(build_and_run(new_stream(device_named(other)), source_of("f = iota")), kIota);
    EXPECT_EQ(Sim(device_named(other)).calls("compiler.compile"), compiles);
  }
}

// To the simulator's compiler a directive is a comment, so these count its builds.
struct HeaderTrial {
  explicit HeaderTrial(Rig& started) : rig(started) {
    rig.start({.cache_dir = (folder.path() / ".cache").c_str()});
    fs::current_path(folder.path());
  }

  static void save(const fs::path& file, const std::string& text) {
    fs::create_directories(fs::absolute(file).parent_path());
    std::ofstream(file) << text;
  }

  // How many of two builds reach the compiler.
  uint64_t compiles(const std::string& directives) const {
    const uint64_t before = rig.sim.calls("compiler.compile");
    const std::string text = directives + "\nf = iota";
    for (int i = 0; i < 2; ++i) EXPECT_EQ(build_and_run(rig.stream, source_of(text)), kIota);
    return rig.sim.calls("compiler.compile") - before;
  }

  Rig& rig;
  TempDir folder;
};

STARTUP_TEST(Cache, AHeaderThatChangesAppearsOrGoesIsAMiss) {
  const HeaderTrial trial(*this);
  const std::string source = "#include \"sub/k.h\"";
  trial.save("sub/k.h",
             "\ufeff/* a */ # /* b */ inc\\\r\nlude \"deep.h\"\n#if __has_include(<maybe.h>)");
  trial.save("sub/deep.h", "#include \"../sub/k.h\"\n#include <toolkit.h>\n1");
  EXPECT_EQ(trial.compiles(source), 1);
  trial.save("unrelated.h", "");
  EXPECT_EQ(trial.compiles(source), 0);
  for (const char* file : {"maybe.h", "toolkit.h", "sub/deep.h", "sub/k.h"}) {
    trial.save(file, "2");
    EXPECT_EQ(trial.compiles(source), 1) << file;
  }
  fs::current_path("sub");
  EXPECT_EQ(trial.compiles(source), 1);
}

STARTUP_TEST(Cache, ABuildWhoseHeadersCannotBeToldIsNeverCached) {
  const HeaderTrial trial(*this);
  trial.save("computed.h", "#include HEADER");
  for (const char* source : {"#include HEADER", "#include <computed.h>", "#if __has_include(H)"}) {
    EXPECT_EQ(trial.compiles(source), 2) << source;
  }
  EXPECT_EQ(trial.compiles("#include <toolkit.h> // No #include HEADER\n#ifdef __has_include"), 1);
}

STARTUP_TEST(Cache, AFolderThatAVariableAddsIsSearchedToo) {
  const HeaderTrial trial(*this);
  int edits = 0;
  for (const auto& [name, value] :
       {std::pair("CPATH", "a:my dir"), {"ACME_BUILD_OPTIONS", "-I 'my dir'"}}) {
    setenv(name, value, 1);
    for (int i = 0; i < 2; ++i) {
      trial.save("my dir/k.h", std::to_string(++edits));
      EXPECT_EQ(trial.compiles("#include <k.h>"), 1) << name;
    }
    unsetenv(name);
  }
}

// It fails to build, after the cache has been asked, so its message has the source as it was sent.
STARTUP_TEST(Cache, EachSpellingOfAnIncludeOptionIsFollowed) {
  const TempDir folder;
  start();
  ok(tenon_plugin_load(plugin_file("quirky").c_str()));
  fs::current_path(folder.path());
  using Options = std::vector<const char*>;
  const auto sent = [&](const char* text, const Options& options) {
    tenon_program_source source = source_of(text, TENON_PROGRAM_PORTABLE);
    source.options = options.data();
    source.option_count = options.size();
    tenon_program* program = nullptr;
    fails(tenon_program_create(device_named("quirky"), &source, &program), TENON_INVALID_ARGUMENT);
    return std::string(tenon_last_error());
  };
  const auto expect_followed = [&](const char* text, const Options& options) {
    HeaderTrial::save("in c/k.h", "1");
    const std::string before = sent(text, options);
    EXPECT_EQ(sent(text, options), before) << options.back();
    HeaderTrial::save("in c/k.h", "22");
    EXPECT_NE(sent(text, options), before) << options.back();
  };
  fs::create_directory_symlink("in c", "inc");
  for (const Options& options : std::vector<Options>{{"-Iinc"},
                                                     {"-I", "in c"},
                                                     {"-I inc"},
                                                     {"-DX=1 -I \"in c\" -w"},
                                                     {"-I=inc"},
                                                     {"--include-path=in c"},
                                                     {"--include-path", "none,inc"},
                                                     {"-isystem", "inc"},
                                                     {"-iquoteinc"},
                                                     {"-Wp,-I,inc"},
                                                     {"-Xclang", "-I", "-Xclang", "inc"}}) {
    expect_followed("#include <k.h>", options);
  }
  for (const Options& options : std::vector<Options>{{"-include", "inc/k.h"},
                                                     {"-Iinc -include k.h"},
                                                     {"--pre-include=in c/k.h"},
                                                     {"-imacros", "inc/k.h"}}) {
    expect_followed("BODY", options);
  }
  expect_followed("#include <toolkit.h>", {"-Iinc"});  // That may include a k.h.
  for (const Options& options : std::vector<Options>{
           {"@inc/k.h"}, {"--options-file=inc/k.h"}, {"-include-pch", "inc/k.h"}}) {
    EXPECT_NE(sent("BODY", options), sent("BODY", options)) << options[0];
  }
}

STARTUP_TEST(Cache, SixteenProcessesFillAnEmptyOneAtOnce) {
  const TempDir cache;
  if (child_role() == 0) {
    setenv("TENON_CACHE_DIR", cache.path().c_str(), 1);
    run_again(config, 1, 16);
  }
  start();
  EXPECT_EQ(build_and_run(stream, source_of("f = iota")), kIota);
  EXPECT_LE(sim.calls("compiler.compile"), child_role());
}

STARTUP_TEST(Cache, ADamagedEntryOrOneThatDoesNotLoadIsAMiss) {
  const TempDir cache;
  start({.cache_dir = cache.path().c_str()});
  const auto damage = [&](const std::function<void(const fs::path&)>& edit) {
    const uint64_t before = sim.calls("compiler.compile");
    for (const auto& entry : fs::recursive_directory_iterator(cache.path())) {
      if (entry.is_regular_file()) edit(entry.path());
    }
    for (int i = 0; i < 2; ++i) EXPECT_EQ(build_and_run(stream, source_of("f = iota")), kIota);
    EXPECT_EQ(sim.calls("compiler.compile"), before + 1);
  };
  damage([](const fs::path&) {});
  damage([](const fs::path& path) { fs::resize_file(path, fs::file_size(path) / 2); });
  damage([](const fs::path& path) { fs::resize_file(path, 0); });
  damage([](const fs::path& path) { std::ofstream(path, std::ios::app) << "f = scale\n"; });
  damage([&](const fs::path&) { sim.fail("compiler.load"); });
}

STARTUP_TEST(Cache, AFolderThatCannotBeWrittenFailsNoCall) {
  const TempDir folder;
  if (child_role() == 0) {
    // Permissions do not bind root, so there is also a folder that no user can make.
    std::ofstream(folder.path() / "file") << "in the way";
    fs::create_directory(folder.path() / "read_only");
    fs::permissions(folder.path() / "read_only", fs::perms::owner_read | fs::perms::owner_exec);
    for (const char* name : {"file/cache", "read_only"}) {
      setenv("TENON_CACHE_DIR", (folder.path() / name).c_str(), 1);
      run_again(config, 1);
    }
    return;
  }
  start({.log = "error"});
  for (int i = 0; i < 2; ++i) EXPECT_EQ(build_and_run(stream, source_of("f = iota")), kIota);
}

SIM_TEST(Program, ItsBinaryLoadsWhetherItWasBuiltOrCached) {
  const tenon_program_source source = source_of("f = scale");
  for (int i = 0; i < 2; ++i) {
    std::string binary;
    ok(tenon_program_compile(device, &source, append_to_string, &binary));
    EXPECT_EQ(build_and_run(stream, source_of(binary, TENON_PROGRAM_BINARY)), kScale);
  }
  refused(tenon_program_compile(device, &source, nullptr, nullptr), {"write"});
}

STARTUP_TEST(Program, DependentLaunchesStartAsTheSettingSaysAndAreSwitchedPerDevice) {
  refused(init({.dependent_launch = "maybe"}), {"TENON_DEPENDENT_LAUNCH", "maybe"});
  setenv("TENON_DEPENDENT_LAUNCH", "off", 1);
  start();
  EXPECT_EQ(result_of(tenon_device_dependent_launch, device), 0U);
  ok(tenon_device_set_dependent_launch(device, 7));
  EXPECT_EQ(result_of(tenon_device_dependent_launch, device), 1U);
  EXPECT_EQ(result_of(tenon_device_dependent_launch, device_named("sim:1")), 0U);
}

}  // namespace
}  // namespace tenon::testing
