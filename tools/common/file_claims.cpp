#include "common/file_claims.h"

#include <unistd.h>

#include <algorithm>

namespace vyre {

void FileClaims::reads(const Provenance& provenance) {
  reads(provenance.path, "the program");
  for (const std::string& path : provenance.imports) reads(path, "an import");
}

void FileClaims::reads(const std::string& path, std::string purpose) {
  add({path, std::move(purpose), false,
       path == "-" ? identity_of(STDIN_FILENO) : identity_of(path)});
}

void FileClaims::writes(const std::string& path, std::string purpose) {
  add({path, std::move(purpose), true,
       path == "-" ? identity_of(STDOUT_FILENO) : identity_of(path)});
}

bool FileClaims::writes_standard_output() const {
  const std::optional<FileIdentity> output = identity_of(STDOUT_FILENO);
  return std::any_of(claims_.begin(), claims_.end(), [&](const Claim& claim) {
    return claim.written && (claim.path == "-" || (output && claim.identity == output));
  });
}

void FileClaims::add(Claim claim) {
  for (const Claim& earlier : claims_) {
    const bool same_way = claim.written == earlier.written;
    if (same_way && claim.path == "-" && earlier.path == "-") {
      throw bad_input("{} and {} both use standard {}", earlier.purpose, claim.purpose,
                      claim.written ? "output" : "input")
          .with_remedy("name a file for one of them");
    }
    if (!claim.identity || claim.identity != earlier.identity) continue;
    const std::string& path = claim.path == "-" ? earlier.path : claim.path;
    if (!claim.written && !earlier.written) {
      if (kind_of_file(path) != FileKind::Pipe) continue;
      throw bad_input("{} and {} both read the pipe '{}'", earlier.purpose, claim.purpose, path);
    }
    if (!same_way && claim.purpose == earlier.purpose) continue;
    throw bad_input("'{}' is both {} and {}", path, earlier.purpose, claim.purpose)
        .with_remedy("write to another file");
  }
  claims_.push_back(std::move(claim));
}

}  // namespace vyre
