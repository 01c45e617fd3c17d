#include "driver/cache.h"

#include <doctest/doctest.h>
#include <sys/stat.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "driver/scoped_environment.h"
#include "support/error.h"

namespace vyre {
namespace {

namespace fs = std::filesystem;

Bytes bytes_of(std::string_view text) { return Bytes::copy_of(std::as_bytes(std::span(text))); }

struct CacheFixture {
  CacheFixture() {
    REQUIRE(mkdtemp(root.data()) != nullptr);
    cache.folder = root + "/deep/cache";
  }
  CacheFixture(const CacheFixture&) = delete;
  CacheFixture& operator=(const CacheFixture&) = delete;
  ~CacheFixture() { fs::remove_all(root); }

  // Whether `key` had to be computed.
  bool misses(std::initializer_list<std::string_view> key, std::string_view value = "value") const {
    bool computed = false;
    const Bytes result = cache.get(key, [&] {
      computed = true;
      return bytes_of(value);
    });
    CHECK(result == bytes_of(value));
    CHECK(reinterpret_cast<std::uintptr_t>(result.data()) % Bytes::kAlignment == 0);
    return computed;
  }

  std::vector<fs::path> files() const {
    std::vector<fs::path> paths;
    for (const auto& file : fs::recursive_directory_iterator(root)) {
      if (!file.is_directory()) paths.push_back(file.path());
    }
    return paths;
  }

  void age_files() const {
    for (const fs::path& file : files()) {
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
    }
  }

  std::string root = fs::temp_directory_path() / "vyre-cache-XXXXXX";
  Cache cache;
};

TEST_CASE_FIXTURE(CacheFixture, "the cache computes each key once") {
  CHECK(misses({"ab", "c"}, "first"));
  CHECK(misses({"a", "bc"}, "second"));
  CHECK(misses({"empty"}, ""));
  CHECK_FALSE(misses({"ab", "c"}, "first"));
  CHECK_FALSE(misses({"a", "bc"}, "second"));
  CHECK_FALSE(misses({"empty"}, ""));
}

TEST_CASE_FIXTURE(CacheFixture, "cache entries are private") {
  misses({"key"});
  const fs::path entry = files().at(0);
  CHECK(fs::status(entry).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(fs::status(cache.folder).permissions() == fs::perms::owner_all);
}

TEST_CASE_FIXTURE(CacheFixture, "a damaged cache entry is computed again and replaced") {
  misses({"key"});
  const fs::path entry = files().at(0);
  SUBCASE("changed") { std::fstream(entry, std::ios::in | std::ios::out) << 'V'; }
  SUBCASE("cut short") { fs::resize_file(entry, fs::file_size(entry) - 1); }
  SUBCASE("emptied") { fs::resize_file(entry, 0); }
  SUBCASE("writable by others") { fs::permissions(entry, fs::perms::all); }
  SUBCASE("a FIFO") {
    fs::remove(entry);
    REQUIRE(mkfifo(entry.c_str(), S_IRWXU) == 0);
  }
  SUBCASE("another key's") {
    fs::remove(entry);
    misses({"other"}, "wrong");
    fs::rename(files().at(0), entry);
  }
  CHECK(misses({"key"}));
  CHECK_FALSE(misses({"key"}));
}

TEST_CASE_FIXTURE(CacheFixture, "a cache that cannot be written costs only time") {
  SUBCASE("its folder cannot be made") { std::ofstream(root + "/deep") << "a file"; }
  SUBCASE("it has no folder") { cache.folder.clear(); }
  SUBCASE("it has no capacity") { cache.capacity = 0; }
  CHECK(misses({"key"}));
  CHECK(misses({"key"}));
}

TEST_CASE_FIXTURE(CacheFixture, "a failed computation is not cached") {
  CHECK_THROWS_AS(cache.get({"key"}, []() -> Bytes { throw bad_input("no"); }), Error);
  CHECK(misses({"key"}));
}

TEST_CASE_FIXTURE(CacheFixture, "a full cache drops its least recently used files, and no others") {
  constexpr std::uint64_t kEntries = 48;
  cache.capacity = kEntries * 4096;
  misses({"favourite"});
  const fs::path draft = files().at(0).string() + ".killed";
  const fs::path stranger = draft.parent_path() / "notes.txt";
  std::ofstream(draft) << "half an ent";
  std::ofstream(stranger) << "not the cache's";
  for (int round = 0; round < 400; ++round) {
    age_files();
    CHECK_FALSE(misses({"favourite"}));
    misses({std::to_string(round)});
  }
  CHECK(files().size() <= kEntries + 1);
  CHECK(fs::exists(stranger));
  CHECK_FALSE(fs::exists(draft));
}

TEST_CASE_FIXTURE(CacheFixture, "concurrent users of a full cache always get whole values") {
  cache.capacity = 1 << 20;
  std::atomic<int> wrong = 0;
  const auto use = [&] {
    for (int round = 0; round < 200; ++round) {
      const std::string value(30000, static_cast<char>(round % 50));
      wrong += cache.get({value}, [&] { return bytes_of(value); }).text() != value ? 1 : 0;
    }
  };
  {
    const std::jthread users[] = {std::jthread(use), std::jthread(use), std::jthread(use)};
  }
  CHECK(wrong.load() == 0);
}

TEST_CASE("the environment places and sizes the cache") {
  const ScopedEnvironment home("HOME", "/home/ada");
  const ScopedEnvironment relative("XDG_CACHE_HOME", "relative");
  const ScopedEnvironment unset("VYRE_CACHE_DIR", "");
  CHECK(Cache::from_environment().folder == "/home/ada/.cache/vyre");
  const ScopedEnvironment xdg("XDG_CACHE_HOME", "/xdg");
  CHECK(Cache::from_environment().folder == "/xdg/vyre");
  const ScopedEnvironment own("VYRE_CACHE_DIR", "here");
  CHECK(Cache::from_environment().folder == "here");

  const ScopedEnvironment size("VYRE_CACHE_MB", "3");
  CHECK(Cache::from_environment().capacity == 3145728);
  const ScopedEnvironment bad_size("VYRE_CACHE_MB", "3G");
  CHECK_THROWS_AS(Cache::from_environment(), Error);
}

}  // namespace
}  // namespace vyre
