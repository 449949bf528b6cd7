#include "loader/cache_file.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

#include "loader/tests/sandbox.hpp"

namespace tenon::loader {
namespace {

using namespace std::string_literals;

class CacheFile : public Sandbox {
 protected:
  fs::path entry(const std::string& key) const { return cache_ / (digest(key) + ".entry"); }
  auto file_count() const { return std::distance(fs::directory_iterator(cache_), {}); }

  fs::path cache_ = root_ / "new/cache";
};

TEST_F(CacheFile, GivesBackTheLatestBytes) {
  EXPECT_EQ(read_cached(cache_, "../key\0"s), std::nullopt);
  for (const std::string& value : {"\0\xff\n"s, std::string(1 << 20, 'x'), ""s}) {
    EXPECT_EQ(write_cached(cache_, "../key\0"s, value), "");
    EXPECT_EQ(read_cached(cache_, "../key\0"s), value);
  }
  EXPECT_EQ(read_cached(cache_, "../key"), std::nullopt);
  EXPECT_EQ(file_count(), 1);
}

TEST_F(CacheFile, AnotherKeysEntryIsAMiss) {
  write_cached(cache_, "key1", "value");
  for (const char* key : {"key2", "key", "key1v"}) {
    fs::copy_file(entry("key1"), entry(key));
    EXPECT_EQ(read_cached(cache_, key), std::nullopt) << key;
  }
}

TEST_F(CacheFile, AnyDamageIsAMissThatTheNextWriteMends) {
  write_cached(cache_, "key", "value");
  const std::string whole = read_text(entry("key"));
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^= 1;
    for (const std::string& damaged : {whole.substr(0, i), flipped, whole + whole[i]}) {
      write_text(entry("key"), damaged);
      EXPECT_EQ(read_cached(cache_, "key"), std::nullopt) << i;
    }
  }
  write_cached(cache_, "key", "value");
  EXPECT_EQ(read_cached(cache_, "key"), "value");
}

TEST_F(CacheFile, APipeAFolderOrAHugeFileIsAMiss) {
  fs::create_directories(entry("folder"));
  ASSERT_EQ(mkfifo(entry("pipe").c_str(), 0600), 0);
  fs::resize_file(write_text(entry("huge"), ""), uint64_t{1} << 36);
  for (const char* key : {"folder", "pipe", "huge"}) {
    EXPECT_EQ(read_cached(cache_, key), std::nullopt) << key;
  }
  EXPECT_THAT(write_cached(cache_, "folder", "value"), HasSubstr("Is a directory"));
  EXPECT_EQ(file_count(), 3);
}

TEST_F(CacheFile, AFolderThatCannotBeWrittenIsReported) {
  EXPECT_THAT(write_cached("/proc/self", "key", "value"), HasSubstr("cannot write in /proc/self"));
  EXPECT_THAT(write_cached(write_text(root_ / "file", "") / "cache", "key", "value"),
              HasSubstr("Not a directory"));
}

TEST_F(CacheFile, IsPrivateWhateverTheUmask) {
  const mode_t before = umask(0);
  write_cached(cache_, "key", "value");
  umask(before);
  EXPECT_EQ(fs::status(cache_.parent_path()).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(cache_).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(entry("key")).permissions(), fs::perms(0600));
}

TEST_F(CacheFile, WhatOthersCouldHaveWrittenIsAMissThatTheNextWriteMends) {
  for (const fs::perms others : {fs::perms::group_write, fs::perms::others_write}) {
    for (const fs::path& path : {entry("planted"), cache_}) {
      write_cached(cache_, "planted", "value");
      fs::permissions(path, others, fs::perm_options::add);
      EXPECT_EQ(read_cached(cache_, "planted"), std::nullopt) << path;
      EXPECT_EQ(write_cached(cache_, "key", "value"), "");
      EXPECT_EQ(read_cached(cache_, "key"), "value");
      EXPECT_EQ(read_cached(cache_, "planted"), std::nullopt) << path;
    }
  }
  fs::create_symlink(write_text(root_ / "elsewhere", encode_entry("link", "value")), entry("link"));
  EXPECT_EQ(read_cached(cache_, "link"), std::nullopt);
}

TEST_F(CacheFile, AnotherUsersFolderIsLeftAloneAndOursGoesBesideIt) {
  fs::create_directories(cache_.parent_path());
  // Only root can give a folder away. To anyone else, root's own will do.
  if (geteuid() == 0) {
    write_cached(cache_, "key", "theirs");
    ASSERT_EQ(chown(entry("key").c_str(), 65534, 65534), 0);
    EXPECT_EQ(read_cached(cache_, "key"), std::nullopt);
    ASSERT_EQ(chown(cache_.c_str(), 65534, 65534), 0);
  } else {
    fs::create_directory_symlink("/", cache_);
  }
  const auto before = file_count();
  EXPECT_EQ(write_cached(cache_, "key", "ours"), "");
  EXPECT_EQ(read_cached(cache_, "key"), "ours");
  EXPECT_EQ(file_count(), before);
  EXPECT_TRUE(fs::exists(cache_.string() + "-" + std::to_string(geteuid())));
}

TEST_F(CacheFile, NoFolderMeansNoCache) {
  EXPECT_EQ(write_cached("", "key", "value"), "");
  EXPECT_EQ(read_cached("", "key"), std::nullopt);
}

TEST_F(CacheFile, AnEntryPastALimitIsRefusedAndEndsNoProcess) {
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit low = {100, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &low), 0);
  const std::string error = write_cached(cache_, "key", std::string(200, 'x'));
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_THAT(error, HasSubstr("past the limit of 100"));
}

TEST_F(CacheFile, SixteenProcessesNeverSeeHalfAnEntry) {
  std::vector<pid_t> children;
  for (char letter = 'a'; letter < 'a' + 16; ++letter) {
    children.push_back(fork());
    ASSERT_GE(children.back(), 0);
    if (children.back() != 0) continue;
    for (int round = 0; round < 10; ++round) {
      if (!write_cached(cache_, "key", std::string(100000, letter)).empty()) _exit(1);
      const std::string value = read_cached(cache_, "key").value_or("?");
      if (value != std::string(100000, value[0])) _exit(2);
    }
    _exit(0);
  }
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(file_count(), 1);
}

TEST_F(CacheFile, TrimmingRemovesTheOldestAndOnlyItsOwnFiles) {
  const auto age = [](const fs::path& path, time_t when) {
    const utimbuf times = {when, when};
    ASSERT_EQ(utime(path.c_str(), &times), 0);
  };
  for (const char* key : {"a", "b", "c"}) write_cached(cache_, key, std::string(1000, 'x'));
  age(entry("b"), 1000);
  age(entry("a"), 2000);
  age(write_text(cache_ / "notes.entry", std::string(9000, 'x')), 1);
  age(write_text(entry("dead") += ".1.2.3", ""), 1);
  const fs::path draft = write_text(entry("busy") += ".1.2.3", "");

  trim_cache(cache_, 2500);
  EXPECT_EQ(file_count(), 4);
  for (const fs::path& kept : {entry("a"), entry("c"), cache_ / "notes.entry", draft}) {
    EXPECT_TRUE(fs::exists(kept)) << kept;
  }
}

}  // namespace
}  // namespace tenon::loader
