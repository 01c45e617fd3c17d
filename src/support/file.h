// Reading and writing whole files.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/bytes.h"

namespace vyre {

// The contents of `path`, or of standard input for "-". Regular files are mapped privately, so the
// result may be written to without changing the file. A path that does not name a readable file is
// bad input, and so is one of more than `max_size` bytes; a failure while reading is a system
// failure.
Bytes read_file(const std::string& path, std::uint64_t max_size = UINT64_MAX);

// The folder of `path` with its final slash, or "" if it names none.
std::string folder_of(std::string_view path);

enum class FileKind : std::uint8_t { Missing, Regular, Folder, Pipe, Device };
FileKind kind_of_file(const std::string& path);

// Equal for all the names of one file, even of one that does not exist yet.
struct FileIdentity {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::string new_name;  // Of a file that is yet to be made; the numbers are then its folder's.

  bool operator==(const FileIdentity&) const = default;
};

// Nothing for a device, such as /dev/null, or a socket, which any number of users can share.
std::optional<FileIdentity> identity_of(const std::string& path);
std::optional<FileIdentity> identity_of(int descriptor);

// Unbuffered. Throws a system failure that calls the file `name`.
void write_all(int descriptor, std::string_view bytes, std::string_view name);

// Owns an open file.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  bool is_open() const { return number_ >= 0; }
  bool reset(int number = -1);  // False if closing the old file failed.

 private:
  int number_;
};

class OutputFile {
 public:
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);  // Unbuffered. Throws a system failure.
  void finish();                       // Nothing more is coming: a FIFO's reader sees its end.
  bool is_terminal() const;
  bool is_direct() const { return target_.empty(); }

 private:
  friend class OutputFiles;
  explicit OutputFile(const std::string& path);
  void open_directly();
  void open_draft();
  void name_draft();
  void publish();
  void withdraw();
  void discard();
  [[noreturn]] void fail() const;

  std::string path_;    // For messages.
  std::string target_;  // The file to replace, with links followed. Empty if written directly.
  std::string draft_;   // The temporary name of the new file and then of the old, if any.
  Descriptor file_;
  enum class Published : std::uint8_t { No, AsNew, ByExchange, ForGood };
  Published published_ = Published::No;
  bool awaits_reader_ = false;  // A FIFO that has not been opened yet.
};

// Files that appear whole and together on commit(), or not at all. A file that is replaced keeps
// its mode, and a symbolic link to it stays one. Standard output ("-"), devices and FIFOs are
// written directly.
class OutputFiles {
 public:
  // Throws at once if the file cannot be written, so call it before the work that fills the file.
  OutputFile& open(const std::string& path);
  void commit();

 private:
  std::vector<std::unique_ptr<OutputFile>> files_;
};

// Writes one file in that way.
void write_file(const std::string& path, std::string_view contents);

}  // namespace vyre
