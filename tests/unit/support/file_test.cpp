#include "support/file.h"

#include <doctest/doctest.h>
#include <unistd.h>

#include <filesystem>

#include "support/error.h"

namespace vyre {
namespace {

namespace fs = std::filesystem;

struct ScratchFolder {
  ScratchFolder() { fs::create_directory(path); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { fs::remove_all(path); }

  std::ptrdiff_t count() const { return std::distance(fs::directory_iterator(path), {}); }

  fs::path path = fs::temp_directory_path() / fmt::format("vyre-file-test-{}", getpid());
};

TEST_CASE_FIXTURE(ScratchFolder, "outputs appear only on commit") {
  write_file(path / "old", "before");
  OutputFiles files;
  files.open(path / "old").write("after");
  files.open(path / "new").write("fresh");
  CHECK(count() == 1);
  CHECK(read_file(path / "old").text() == "before");
  files.commit();
  CHECK(count() == 2);
  CHECK(read_file(path / "old").text() == "after");
  CHECK(read_file(path / "new").text() == "fresh");
}

TEST_CASE_FIXTURE(ScratchFolder, "if the last output cannot be put in place, none is") {
  write_file(path / "old", "before");
  OutputFiles files;
  for (const char* name : {"old", "new", "blocked"}) files.open(path / name).write("after");
  fs::create_directory(path / "blocked");
  CHECK_THROWS_AS(files.commit(), Error);
  CHECK(count() == 2);
  CHECK(read_file(path / "old").text() == "before");
}

TEST_CASE_FIXTURE(ScratchFolder, "a file past the limit is refused, whether or not it ends") {
  write_file(path / "large", std::string(100'000, 'x'));
  CHECK(read_file(path / "large", 100'000).size() == 100'000);
  CHECK_THROWS_AS(read_file(path / "large", 99'999), Error);
  CHECK_THROWS_AS(read_file("/dev/zero", 1'000'000), Error);
}

}  // namespace
}  // namespace vyre
