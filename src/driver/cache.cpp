// An entry is the file FOLDER/S/KEY.entry: the value, then a checksum of the key and the value.
// Entries appear by rename, so there are no locks. S, the key's first digit, names one of 16
// shards, each with an equal part of the capacity, so that eviction lists few files.
#include "driver/cache.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <tuple>
#include <vector>

#include "support/error.h"

namespace vyre {
namespace {

constexpr std::uint64_t kShards = 16;
constexpr std::size_t kKeyDigits = 32;
constexpr std::string_view kSuffix = ".entry";
constexpr std::uint64_t kDiskBlock = 4096;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// The linker's hash of the running program.
std::string_view build_id() {
  std::string_view id;
  const auto search = [](dl_phdr_info* program, std::size_t, void* result) {
    for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      if (segment.p_type != PT_NOTE) continue;
      const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers.
      const auto* notes = reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr);
      for (std::size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
        const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
        at += sizeof *note + padded(note->n_namesz);
        if (note->n_type == NT_GNU_BUILD_ID) {
          *static_cast<std::string_view*>(result) = {notes + at, note->n_descsz};
        }
        at += padded(note->n_descsz);
      }
    }
    return 1;  // The program comes before its libraries.
  };
  dl_iterate_phdr(search, &id);
  return id;
}

// Hashing each part by itself keeps ("ab", "c") apart from ("a", "bc").
XXH128_hash_t hash(std::string_view first, std::initializer_list<std::string_view> rest) {
  std::vector<XXH128_hash_t> parts = {XXH3_128bits(first.data(), first.size())};
  for (const std::string_view part : rest) parts.push_back(XXH3_128bits(part.data(), part.size()));
  return XXH3_128bits(parts.data(), parts.size() * sizeof parts[0]);
}

std::uint64_t disk_size(std::uint64_t size) {
  return (size + kDiskBlock - 1) / kDiskBlock * kDiskBlock;
}

std::optional<Bytes> read_entry(const std::string& path, std::string_view name) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (descriptor < 0) return std::nullopt;
  const File file(fdopen(descriptor, "rb"));
  struct stat status{};
  if (!file || fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  // Entries are run as code, so one that another user could have written is ignored.
  if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return std::nullopt;
  }

  XXH128_hash_t checksum;
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size < sizeof checksum) return std::nullopt;
  Bytes value = Bytes::zeros(size - sizeof checksum);
  if (std::fread(value.data(), 1, value.size(), file.get()) != value.size() ||
      std::fread(&checksum, sizeof checksum, 1, file.get()) != 1 ||
      XXH128_isEqual(checksum, hash(name, {value.text()})) == 0) {
    return std::nullopt;
  }
  futimens(descriptor, nullptr);  // The modification time records the last use.
  return value;
}

void make_private_folders(const std::filesystem::path& folder) {
  std::filesystem::path prefix;
  for (const auto& part : folder) mkdir((prefix /= part).c_str(), S_IRWXU);
}

// There is no fsync: the checksum catches an entry that a power cut has torn.
void write_entry(const std::string& path, std::string_view name, const Bytes& value) {
  std::string draft = path + ".XXXXXX";
  const int descriptor = mkostemp(draft.data(), O_CLOEXEC);
  if (descriptor < 0) return;
  const File file(fdopen(descriptor, "wb"));
  const XXH128_hash_t checksum = hash(name, {value.text()});
  const bool whole =
      file && (value.empty() || std::fwrite(value.data(), value.size(), 1, file.get()) == 1) &&
      std::fwrite(&checksum, sizeof checksum, 1, file.get()) == 1 && std::fflush(file.get()) == 0;
  if (!whole || std::rename(draft.c_str(), path.c_str()) != 0) unlink(draft.c_str());
}

// An entry, or the draft of one that a killed process left. Nothing else is ever removed.
bool is_ours(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == kKeyDigits &&
         name.substr(kKeyDigits).starts_with(kSuffix);
}

// Removes the least recently used files of a shard until the rest fit in `room`.
void evict(const std::string& shard, std::uint64_t room) {
  struct Entry {
    timespec used;
    std::uint64_t size;
    std::string path;
  };
  std::vector<Entry> entries;
  std::uint64_t total = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator file(shard, error), end; file != end;
       file.increment(error)) {
    struct stat status{};
    if (!is_ours(file->path().filename().native())) continue;
    if (lstat(file->path().c_str(), &status) != 0) continue;
    entries.push_back({status.st_mtim, disk_size(status.st_size), file->path()});
    total += entries.back().size;
  }
  if (total <= room) return;
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return std::tie(a.used.tv_sec, a.used.tv_nsec) < std::tie(b.used.tv_sec, b.used.tv_nsec);
  });
  for (auto entry = entries.begin(); total > room; ++entry) {
    unlink(entry->path.c_str());
    total -= entry->size;
  }
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

Cache Cache::from_environment() {
  Cache cache{.folder = environment("VYRE_CACHE_DIR")};
  if (cache.folder.empty()) {
    // The XDG specification says to ignore a relative path.
    if (const std::string xdg = environment("XDG_CACHE_HOME"); xdg.starts_with('/')) {
      cache.folder = xdg + "/vyre";
    } else if (const std::string home = environment("HOME"); home.starts_with('/')) {
      cache.folder = home + "/.cache/vyre";
    }
  }
  if (const std::string text = environment("VYRE_CACHE_MB"); !text.empty()) {
    std::uint32_t mebibytes = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), mebibytes);
    if (error != std::errc() || end != text.data() + text.size()) {
      throw bad_input("VYRE_CACHE_MB is '{}', which is not a number of mebibytes", text)
          .with_remedy("set it to a whole number, or to 0 to turn the cache off");
    }
    cache.capacity = std::uint64_t{mebibytes} << 20;
  }
  return cache;
}

Bytes Cache::get(std::initializer_list<std::string_view> key,
                 const std::function<Bytes()>& compute) const {
  const XXH128_hash_t digest = hash(build_id(), key);
  const std::string name = fmt::format("{:016x}{:016x}", digest.high64, digest.low64);
  const std::string shard = fmt::format("{}/{}", folder, name[0]);
  const std::string path = fmt::format("{}/{}{}", shard, name, kSuffix);
  const std::uint64_t room = folder.empty() ? 0 : capacity / kShards;
  if (room > 0) {
    if (std::optional<Bytes> value = read_entry(path, name)) return *std::move(value);
  }

  Bytes value = Bytes::copy_of(compute().span());
  if (const std::uint64_t size = disk_size(value.size() + sizeof digest); size <= room) {
    make_private_folders(shard);
    evict(shard, room - size);
    write_entry(path, name, value);
  }
  return value;
}

}  // namespace vyre
