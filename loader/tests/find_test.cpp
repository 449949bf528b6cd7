// Where plugins are found, which of them wins, and manifests.
#include <sys/stat.h>

#include <tenon/helpers/guard.hpp>

#include "loader/discovery.hpp"
#include "loader/manifest.hpp"
#include "loader/tests/sandbox.hpp"

namespace tenon::loader {
namespace {

using namespace std::string_literals;

class Find : public Sandbox {
 protected:
  std::vector<std::string> places() {
    std::vector<std::string> lines;
    for (const Location& place : discover(options_).searched) {
      lines.push_back(place.origin + " " + place.path.string());
    }
    return lines;
  }

  Error refusal(const fs::path& path) {
    try {
      loader().load(path);
    } catch (const Error& error) {
      return error;
    }
    return {TENON_OK, "it was loaded"};
  }
};

TEST_F(Find, ThePathComesFirstAndTheSystemsFoldersLast) {
  const ScopedVariable data("XDG_DATA_HOME", "/data");
  options_ = {.plugin_path = {"/b", "/a"}, .library_dir = "/opt/lib"};
  EXPECT_THAT(places(),
              ElementsAre("TENON_PLUGIN_PATH /b", "TENON_PLUGIN_PATH /a",
                          "user /data/tenon/plugins", "beside the library /opt/lib/tenon/plugins",
                          "system /usr/local/lib/tenon/plugins", "system /usr/lib/tenon/plugins"));
}

TEST_F(Find, TheAdministratorsPluginsComeBeforeThoseOfAPackagedTenon) {
  const ScopedVariable data("XDG_DATA_HOME", "/data");
  options_ = {.library_dir = "/usr/lib"};
  EXPECT_THAT(places(),
              ElementsAre("user /data/tenon/plugins", "system /usr/local/lib/tenon/plugins",
                          "system /usr/lib/tenon/plugins"));
}

TEST_F(Find, NothingEmptyOrRelativeMeansTheWorkingDirectory) {
  options_ = {.plugin_path = {""}};
  const ScopedVariable data("XDG_DATA_HOME", "data");
  {
    const ScopedVariable home("HOME", "/home/ada");
    EXPECT_EQ(places().at(0), "user /home/ada/.local/share/tenon/plugins");
  }
  const ScopedVariable home("HOME", "");
  EXPECT_THAT(places(),
              ElementsAre("system /usr/local/lib/tenon/plugins", "system /usr/lib/tenon/plugins"));
}

TEST_F(Find, ARelativePathKeepsItsMeaningAfterAChangeOfDirectory) {
  add("acme");
  const fs::path before = fs::current_path();
  fs::current_path(root_);
  options_.plugin_path = {"plugins"};
  search();
  fs::current_path(before);
  start("acme");
  EXPECT_EQ(plugin("acme").devices.size(), 1U);
}

TEST_F(Find, FindingStartsNoDriverAndStartingOneStartsNoOther) {
  add("a");
  add("b");
  search();
  EXPECT_THAT(take_events(), AllOf(HasSubstr("here b entry"), Not(HasSubstr("count"))));
  start("b");
  EXPECT_THAT(take_events(), AllOf(HasSubstr("here b count"), Not(HasSubstr("a count"))));
  EXPECT_FALSE(plugin("a").started);
}

TEST_F(Find, OneLibraryByManyRoutesIsLoadedOnce) {
  const fs::path library = add("acme");
  write_text(folder_ / "acme.json", R"({"name": "acme", "library": "libtenon_acme.so"})");
  fs::create_directory(root_ / "more");
  fs::create_symlink(library, root_ / "more/libtenon_soft.so");
  fs::create_hard_link(library, root_ / "more/libtenon_hard.so");
  fs::create_directory_symlink(folder_, root_ / "alias");
  options_.plugin_path = {folder_, root_ / "more", root_ / "alias", library};
  search();
  EXPECT_EQ(&loader().load(root_ / "more/libtenon_soft.so"), &plugin("acme"));

  EXPECT_THAT(states(), ElementsAre("acme loaded"));
  const std::string events = take_events();
  EXPECT_EQ(events.find("here acme entry"), events.rfind("here acme entry"));
  EXPECT_THAT(plugin("acme").notes, Contains(HasSubstr("libtenon_hard.so")));
  EXPECT_THAT(loader().searched().at(2).note, HasSubstr("already searched"));
}

TEST_F(Find, ALaterRouteCanNameAPluginOutright) {
  const fs::path library = add("acme");
  search();
  EXPECT_FALSE(plugin("acme").named_outright);
  options_.plugin_path.push_back(library);
  search();
  EXPECT_TRUE(plugin("acme").named_outright);
}

TEST_F(Find, WhatIsNoPluginIsNotedAndNeverOpened) {
  add("good");
  write_plugin(folder_ / "libother.so", "name=other");
  write_plugin(folder_ / "libtenon_old.so.bak", "name=old");
  write_text(folder_ / "._good.json", "resource fork");
  fs::create_directory(folder_ / "libtenon_folder.so");
  fs::create_symlink("nowhere", folder_ / "libtenon_dangling.so");
  fs::create_symlink("libtenon_loop.so", folder_ / "libtenon_loop.so");
  ASSERT_EQ(mkfifo((folder_ / "libtenon_pipe.so").c_str(), 0600), 0);
  ASSERT_EQ(mkfifo((folder_ / "tube.json").c_str(), 0600), 0);
  search();
  EXPECT_THAT(states(), ElementsAre("._good.json ignored", "tube ignored", "libother.so ignored",
                                    "dangling ignored", "folder ignored", "good loaded",
                                    "loop ignored", "libtenon_old.so.bak ignored", "pipe ignored"));
  EXPECT_THAT(take_events(), AllOf(Not(HasSubstr("other")), Not(HasSubstr("old"))));
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(Find, APlaceThatCannotBeSearchedIsNoted) {
  fs::create_symlink("loop", root_ / "loop");
  options_.plugin_path = {root_ / "absent", root_ / "loop", root_ / "libtenon_typo.so"};
  search();
  EXPECT_EQ(loader().searched().at(0).note, "does not exist");
  EXPECT_THAT(loader().searched().at(1).note, HasSubstr("cannot be read: Too many levels"));
  EXPECT_THAT(states(), ElementsAre("typo rejected"));
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("No such file")));
}

TEST_F(Find, PathsAreBytes) {
  const fs::path odd = root_ / "caf\xe9 \xff\n\"$(x)\" --";
  const fs::path library = write_plugin(odd / "libtenon_\xfe.so", "name=acme");
  options_.plugin_path = {odd};
  options_.cache_dir = root_ / "\xff";
  EXPECT_TRUE(probes());
  EXPECT_FALSE(probes());
  EXPECT_EQ(plugin("acme").path, library);
  EXPECT_EQ(plugin("acme").devices.size(), 1U);
}

TEST_F(Find, TheFirstOfANameWinsAndTheRestNeverRun) {
  const fs::path first = write_plugin(root_ / "anything.bin", "name=acme");
  options_.plugin_path = {first, folder_, root_ / "more"};
  add("acme");
  write_plugin(root_ / "more/libtenon_acme.so", "name=third");
  write_plugin(root_ / "more/libtenon_copy.so", "name=acme");
  search();
  EXPECT_THAT(states(),
              ElementsAre("acme loaded", "acme shadowed", "acme shadowed", "acme shadowed"));
  EXPECT_THAT(loader().plugins().at(1)->reason, HasSubstr(first.string()));
  const std::string events = take_events();
  EXPECT_THAT(events, Not(HasSubstr("third")));
  EXPECT_EQ(events.find("here acme load"), events.rfind("here acme load"));
}

TEST_F(Find, ABrokenPluginShadowsNothing) {
  add("acme", "load:illegal");
  const fs::path second = write_plugin(root_ / "more/libtenon_acme.so", "name=acme");
  options_.plugin_path.push_back(root_ / "more");
  search();
  EXPECT_THAT(states(), ElementsAre("acme crashed", "acme loaded"));
  EXPECT_EQ(plugin("acme").path, second);
}

TEST_F(Find, ADisabledPluginNeverRunsInThisProcess) {
  add("acme");
  add("good");
  options_.plugin_path.push_back(write_plugin(root_ / "unnamed.so", "name=secret"));
  options_.disabled = {"acme", "secret"};
  search_and_start();
  EXPECT_THAT(states(), ElementsAre("acme disabled", "good loaded", "secret disabled"));
  EXPECT_THAT(take_events(), AllOf(Not(HasSubstr("acme")), Not(HasSubstr("here secret"))));
}

TEST_F(Find, LoadingByPathAddsAPluginOnce) {
  const fs::path library = write_plugin(folder_ / "libvendor.so", "name=late");
  search();
  EXPECT_THAT(states(), ElementsAre("libvendor.so ignored"));
  Plugin& late = loader().load(library);
  start("late");
  EXPECT_EQ(&loader().load(library), &late);
  EXPECT_THAT(states(), ElementsAre("late loaded"));
  EXPECT_EQ(late.devices.size(), 1U);
  EXPECT_EQ(loader().searched().size(), 2U);
  EXPECT_EQ(loader().searched().back().origin, "loaded");
}

TEST_F(Find, LoadingByPathSaysWhyNotAndCanBeTriedAgain) {
  add("acme");
  search();
  const fs::path path = root_ / "libtenon_late.so";
  EXPECT_EQ(refusal(path).status(), TENON_NOT_FOUND);
  EXPECT_EQ(refusal("").status(), TENON_NOT_FOUND);
  EXPECT_THAT(refusal(folder_).what(), HasSubstr("a folder"));
  EXPECT_THAT(refusal(write_plugin(path, "name=late entry:fault")).what(), HasSubstr("SIGSEGV"));
  EXPECT_EQ(refusal(write_plugin(path, "name=acme")).status(), TENON_ALREADY_EXISTS);
  EXPECT_EQ(loader().load(write_plugin(path, "name=late")).state, State::kLoaded);
  EXPECT_EQ(loader().plugins().size(), 4U);
}

TEST_F(Find, AManifestNamesAnyLibraryRelativeToItself) {
  const fs::path library = write_plugin(root_ / "vendor/lib/libx.so.1", "name=acme");
  write_text(root_ / "vendor/acme.json", R"({"name": "acme", "library": "./lib/libx.so.1"})");
  fs::create_symlink(root_ / "vendor/acme.json", folder_ / "acme.json");
  write_plugin(folder_ / "liby.so", "name=beside");
  write_text(folder_ / "Y.JSON", R"({"library": "liby.so"})");
  search();
  EXPECT_THAT(states(), ElementsAre("beside loaded", "acme loaded"));
  EXPECT_EQ(plugin("acme").path, library);
  EXPECT_EQ(plugin("acme").manifest, folder_ / "acme.json");
}

TEST_F(Find, ABadManifestCostsOnlyItself) {
  write_text(folder_ / "a.json", "{\n\"name\": \"a\"\n\"library\": \"x\"}");
  write_text(folder_ / "b.json", R"({"name": "b", "library": "gone.so"})");
  write_text(folder_ / "c.json", R"({"name": "c", "library": "../libc.so"})");
  write_plugin(root_ / "libc.so", "name=other");
  fs::resize_file(write_text(folder_ / "d.json", "{"), uint64_t{1} << 32);
  add("good");
  search();
  EXPECT_THAT(states(),
              ElementsAre("a rejected", "b rejected", "c rejected", "d rejected", "good loaded"));
  EXPECT_THAT(plugin("a").reason, HasSubstr((folder_ / "a.json:3: not valid JSON").string()));
  EXPECT_THAT(plugin("b").reason, HasSubstr("gone.so: cannot be read: No such file"));
  EXPECT_THAT(plugin("c").reason, HasSubstr("calls it \"c\", and it calls itself \"other\""));
  EXPECT_THAT(plugin("d").reason, HasSubstr("d.json: expected at most 1048576 bytes"));
}

std::string read_as(const std::string& text) {
  try {
    const Manifest manifest = parse_manifest(text);
    return manifest.name + " in " + manifest.library;
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(ManifestText, AsPeopleSaveItMeansTheSame) {
  for (const char* text : {
           R"({"name":"acme","library":"x.so"})",
           R"({"format":1,"name":"acme","library":"x.so","more":{"format":2}})",
           "\xef\xbb\xbf{\r\n\t\"library\": \"x.so\",\r\n\t\"name\": \"acme\"\r\n}\r\n\r\n",
           "// Ours.\r{ /* \"name\": \"b\", */ \"name\": \"acme\", \"library\": \"x.so\" } // end",
           R"({"more": {"name": 1, "library": [{"name": "b"}]}, "name": "\u0061cme", "é": null,
               "library": "x.so", "version": 1.5})",
       }) {
    EXPECT_EQ(read_as(text), "acme in x.so") << text;
  }
}

TEST(ManifestText, ABrokenOneGetsItsLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "1: not valid JSON: unexpected end of input"},
      {"{\r\n\"library\": \"x\",\r\n}", "3: not valid JSON: unexpected '}'"},
      {"{\r\"library\": \"x\"\r}\rmore", "4: not valid JSON"},
      {"{\n\"library\": \"caf\xe9\"}", "2: not valid JSON: invalid string: ill-formed UTF-8"},
      {"{\"a\": 1e999}", "1: not valid JSON: number overflow"},
      {"\xff\xfe{\0}\0"s, "1: expected UTF-8, given UTF-16"},
      {"\0{\0}"s, "1: expected UTF-8, given UTF-16"},
      {"{\"library\": \"x\"}\n\0{"s, "2: expected text, given a zero byte"},
      {"\n[]", "2: expected an object, given an array"},
      {R"({"name": "a", "Library": "x"})", "1: expected a key \"library\""},
      {"{\n\n\"library\": 7\n}", "3: \"library\": expected a string, given a number"},
      {R"({"format": 2, "library": ["x"]})",
       "1: \"format\": expected 1, given 2, which needs a later"},
      {R"({"library": "x", "format": 0})", "1: \"format\": expected 1, given 0"},
      {R"({"library": "x", "format": "1"})", "1: \"format\": expected a number, given a string"},
      {R"({"library": {}})", "1: \"library\": expected a string, given an object"},
      {R"({"library": [], "name": 1})", "1: \"library\": expected a string, given an array"},
      {R"({"a": {"b": [1]}, "name": true})", "1: \"name\": expected a string, given true or false"},
      {R"({"name": null})", "1: \"name\": expected a string, given null"},
      {R"("library")", "1: expected an object, given a string"},
      {R"({"library": ""})", "1: \"library\": expected a path"},
      {R"({"library": "x\u0000y"})", "1: \"library\": expected a path"},
      {"{\"library\": \"x\",\n\"library\": \"y\"}", "2: \"library\": given twice"},
      {R"({"name": "Acme"})", "1: \"name\": expected up to 63 of a-z"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(read_as(text), ::testing::StartsWith(message)) << text;
  }
}

TEST_F(Find, AManifestMayHaveOneMebibyteAndSixtyFourLevels) {
  const auto nested = [](size_t arrays) {
    return R"({"library": "x", "a":)" + std::string(arrays, '[') + std::string(arrays, ']') + "}";
  };
  EXPECT_EQ(read_as(nested(63)), " in x");
  EXPECT_THAT(read_as(nested(64)), HasSubstr("limit of 64 levels"));
  EXPECT_THAT(read_as(nested(400000)), HasSubstr("limit of 64 levels"));

  std::string text = nested(1);
  text.resize(size_t{1} << 20, ' ');
  EXPECT_EQ(read_manifest(write_text(root_ / "a.json", text)).library, root_ / "x");
  EXPECT_THROW(read_manifest(write_text(root_ / "a.json", text + " ")), Error);
}

}  // namespace
}  // namespace tenon::loader
