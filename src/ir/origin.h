// Where an instruction or a step came from. It survives every pass and never affects results.
#pragma once

#include <cstdint>
#include <string>

namespace vyre {

enum class RegionId : std::uint32_t { Root = 0 };
enum class FileId : std::uint32_t { Main = 0 };

// Names the op, function or `region` block that a span of the Program came from.
struct Region {
  std::string name;
  RegionId parent = RegionId::Root;  // Always an earlier Region; the root is its own parent.
};

struct Origin {
  RegionId region = RegionId::Root;
  FileId file = FileId::Main;
  std::uint32_t line = 0;  // 0 if unknown.
  std::uint32_t column = 0;

  bool operator==(const Origin&) const = default;
};

}  // namespace vyre
