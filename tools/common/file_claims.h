// Keeps a command from overwriting what it reads, and from using one stream for two things.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "driver/load.h"
#include "support/file.h"

namespace vyre {

// `purpose` names the user of a file, as in "the input 'x'". A file may be both read and written
// only for one purpose. "-" is standard input or output. A conflict is bad input.
class FileClaims {
 public:
  void reads(const Provenance& provenance);
  void reads(const std::string& path, std::string purpose);
  void writes(const std::string& path, std::string purpose);

  bool writes_standard_output() const;

 private:
  struct Claim {
    std::string path;
    std::string purpose;
    bool written = false;
    std::optional<FileIdentity> identity;
  };

  void add(Claim claim);

  std::vector<Claim> claims_;
};

}  // namespace vyre
