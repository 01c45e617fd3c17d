#include "support/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <system_error>

#include "support/error.h"

namespace vyre {
namespace {

constexpr std::size_t kReadStep = std::size_t{64} << 10;
constexpr int kMaxLinks = 40;

std::string last_error() { return std::generic_category().message(errno); }

// Private pages, of a file or of plain memory.
class Mapping {
 public:
  Mapping(int descriptor, std::size_t size)
      : start_(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_NORESERVE | (descriptor < 0 ? MAP_ANONYMOUS : 0), descriptor,
                    0)),
        size_(size) {
    if (start_ == MAP_FAILED) throw system_failure("cannot map {} bytes: {}", size, last_error());
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(start_, size_); }

  std::span<std::byte> bytes() const { return {static_cast<std::byte*>(start_), size_}; }

  // Moves page tables rather than bytes, so reading a pipe takes no more memory than its contents.
  void grow() {
    void* moved = mremap(start_, size_, 2 * size_, MREMAP_MAYMOVE);
    if (moved == MAP_FAILED) throw system_failure("cannot allocate {} bytes of memory", 2 * size_);
    start_ = moved;
    size_ *= 2;
  }

 private:
  void* start_;
  std::size_t size_;
};

Error too_long(std::string_view name, std::uint64_t max_size) {
  return bad_input("{} is longer than the limit of {} bytes", name, max_size);
}

Bytes read_to_end(int descriptor, std::string_view name, std::uint64_t max_size) {
  const auto pages = std::make_shared<Mapping>(-1, kReadStep);
  for (std::size_t size = 0;;) {
    if (size == pages->bytes().size()) pages->grow();
    const std::span<std::byte> room = pages->bytes().subspan(size);
    const ssize_t count = read(descriptor, room.data(), room.size());
    if (count == 0) return {pages, pages->bytes().first(size)};
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw system_failure("cannot read {}: {}", name, last_error());
    size += static_cast<std::size_t>(count);
    if (size > max_size) throw too_long(name, max_size);
  }
}

Bytes read_open_file(int descriptor, std::string_view name, std::uint64_t max_size) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) throw bad_input("cannot read {}: {}", name, last_error());
  if (S_ISDIR(status.st_mode)) throw bad_input("{} is a folder, not a file", name);
  const auto size = static_cast<std::size_t>(status.st_size);
  if (!S_ISREG(status.st_mode) || size < kReadStep || lseek(descriptor, 0, SEEK_CUR) != 0) {
    return read_to_end(descriptor, name, max_size);
  }
  if (size > max_size) throw too_long(name, max_size);
  const auto pages = std::make_shared<Mapping>(descriptor, size);
  return {pages, pages->bytes()};
}

std::string folder_to_open(std::string_view path) { return folder_of(path) + "."; }

// Where the symbolic links at `path` lead, whether or not there is a file. Nothing if one of them
// stands for an open file, as /dev/stdout does.
std::optional<std::string> follow_links(std::string path) {
  std::array<char, PATH_MAX> buffer{};
  for (int count = 0; count < kMaxLinks; ++count) {
    const ssize_t length = readlink(path.c_str(), buffer.data(), buffer.size());
    if (length <= 0) break;
    struct statfs system{};
    if (statfs(folder_to_open(path).c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC) {
      return std::nullopt;
    }
    path = buffer[0] == '/' ? std::string() : folder_of(path);
    path.append(buffer.data(), static_cast<std::size_t>(length));
  }
  return path;
}

std::optional<FileIdentity> identity_in(const struct stat& status) {
  if (S_ISCHR(status.st_mode) || S_ISSOCK(status.st_mode)) return std::nullopt;
  return FileIdentity{status.st_dev, status.st_ino};
}

bool swap_files(const std::string& a, const std::string& b) {
  return renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
}

// Puts off the signals that end a process until the end of a scope. A mask would not do, since
// drivers start threads of their own that would take the signal.
class DeferredSignals {
 public:
  DeferredSignals() {
    struct sigaction note{};
    note.sa_handler = [](int number) { pending_ = number; };
    note.sa_flags = SA_RESTART;
    for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &note, &saved_[i]);
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &saved_[i], nullptr);
    if (const int number = pending_.exchange(0)) raise(number);
  }

 private:
  static constexpr std::array kSignals = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
  static inline std::atomic<int> pending_ = 0;
  static inline std::mutex mutex_;  // Handlers belong to the whole process.

  std::scoped_lock<std::mutex> lock_{mutex_};
  std::array<struct sigaction, kSignals.size()> saved_{};
};

}  // namespace

bool Descriptor::reset(int number) {
  const int old = std::exchange(number_, number);
  return old < 0 || close(old) == 0;
}

Bytes read_file(const std::string& path, std::uint64_t max_size) {
  if (path == "-") return read_open_file(STDIN_FILENO, "standard input", max_size);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) throw bad_input("cannot open '{}': {}", path, last_error());
  return read_open_file(file.get(), fmt::format("'{}'", path), max_size);
}

std::string folder_of(std::string_view path) {
  return std::string(path.substr(0, path.rfind('/') + 1));
}

FileKind kind_of_file(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return FileKind::Missing;
  if (S_ISREG(status.st_mode)) return FileKind::Regular;
  if (S_ISDIR(status.st_mode)) return FileKind::Folder;
  return S_ISFIFO(status.st_mode) ? FileKind::Pipe : FileKind::Device;
}

std::optional<FileIdentity> identity_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) return identity_in(status);
  const std::string target = follow_links(path).value_or(path);
  if (stat(folder_to_open(target).c_str(), &status) != 0) return std::nullopt;
  return FileIdentity{status.st_dev, status.st_ino, target.substr(folder_of(target).size())};
}

std::optional<FileIdentity> identity_of(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 ? identity_in(status) : std::nullopt;
}

void write_all(int descriptor, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw system_failure("cannot write {}: {}", name, last_error());
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

OutputFile::OutputFile(const std::string& path) : path_(path) {
  if (path.empty()) throw bad_input("the name of an output file is empty");
  if (path == "-") {
    file_.reset(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!file_.is_open()) fail();
    return;
  }
  const FileKind kind = kind_of_file(path);
  if (kind == FileKind::Missing ? errno != ENOENT : access(path.c_str(), W_OK) != 0) fail();
  const std::optional<std::string> target = follow_links(path);
  if (kind == FileKind::Pipe) {
    awaits_reader_ = true;  // Opening it now could wait for a reader that waits for another output.
  } else if (!target || kind == FileKind::Device || kind == FileKind::Folder) {
    open_directly();
  } else {
    target_ = *target;
    open_draft();
  }
}

OutputFile::~OutputFile() {
  // Releases a reader that would otherwise wait for ever.
  if (awaits_reader_) file_.reset(open(path_.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
}

void OutputFile::fail() const {
  throw system_failure("cannot write '{}': {}", path_, last_error());
}

void OutputFile::open_directly() {
  awaits_reader_ = false;
  const int append = kind_of_file(path_) == FileKind::Regular ? O_APPEND : 0;
  file_.reset(open(path_.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC | append));
  if (!file_.is_open()) fail();
}

// A draft has no name until it is complete, so however the process ends it leaves nothing behind.
void OutputFile::open_draft() {
  file_.reset(open(folder_to_open(target_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
  // Network file systems have no files without names.
  if (!file_.is_open() && errno == EOPNOTSUPP) file_.reset(memfd_create("draft", MFD_CLOEXEC));
  if (!file_.is_open()) fail();
}

void OutputFile::write(std::string_view bytes) {
  if (awaits_reader_) open_directly();
  write_all(file_.get(), bytes, path_ == "-" ? "standard output" : fmt::format("'{}'", path_));
}

void OutputFile::finish() {
  if (awaits_reader_) open_directly();
  if (is_direct() && !file_.reset()) fail();
}

bool OutputFile::is_terminal() const { return isatty(file_.get()) != 0; }

void OutputFile::name_draft() {
  std::uint64_t noise = 0;
  if (getentropy(&noise, sizeof noise) != 0) fail();
  const std::string name = fmt::format("{}.vyre-{:016x}", folder_of(target_), noise);
  struct stat old{};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  const auto inherit = [&](int descriptor) {
    if (!replaces) return;
    // Only the superuser can keep another's ownership, and not every file system has modes.
    std::ignore = fchown(descriptor, old.st_uid, old.st_gid);
    fchmod(descriptor, old.st_mode & 0777);
  };

  inherit(file_.get());
  const std::string self = fmt::format("/proc/self/fd/{}", file_.get());
  if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) {
    draft_ = name;
    return;
  }
  Descriptor copy(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!copy.is_open()) fail();
  draft_ = name;
  inherit(copy.get());
  lseek(file_.get(), 0, SEEK_SET);
  const std::string quoted = fmt::format("'{}'", path_);
  write_all(copy.get(), read_open_file(file_.get(), quoted, UINT64_MAX).text(), quoted);
  if (!copy.reset()) fail();
}

// An exchange can be undone. It is also several times faster than a rename over the old file, which
// ext4 answers by starting to write the new one to the disk.
void OutputFile::publish() {
  const FileKind old = kind_of_file(target_);
  if (old == FileKind::Regular && swap_files(draft_, target_)) {
    published_ = Published::ByExchange;
    return;
  }
  if (rename(draft_.c_str(), target_.c_str()) != 0) fail();
  published_ = old == FileKind::Missing ? Published::AsNew : Published::ForGood;
  draft_.clear();
}

void OutputFile::withdraw() {
  if (published_ == Published::AsNew) unlink(target_.c_str());
  // If the old file cannot go back, it is at least kept.
  if (published_ == Published::ByExchange && !swap_files(draft_, target_)) draft_.clear();
  discard();
}

void OutputFile::discard() {
  if (!draft_.empty()) unlink(draft_.c_str());
  draft_.clear();
}

OutputFile& OutputFiles::open(const std::string& path) {
  return *files_.emplace_back(new OutputFile(path));
}

void OutputFiles::commit() {
  std::vector<OutputFile*> drafts;
  for (const auto& file : files_) {
    file->finish();
    if (!file->is_direct()) drafts.push_back(file.get());
  }
  if (drafts.empty()) return;

  const DeferredSignals deferred;
  try {
    // Whatever needs room on a disk happens before the first file is replaced.
    for (OutputFile* file : drafts) file->name_draft();
    for (OutputFile* file : drafts) file->publish();
  } catch (...) {
    for (OutputFile* file : drafts) file->withdraw();
    throw;
  }
  for (OutputFile* file : drafts) file->discard();
}

void write_file(const std::string& path, std::string_view contents) {
  OutputFiles files;
  files.open(path).write(contents);
  files.commit();
}

}  // namespace vyre
