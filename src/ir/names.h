#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

namespace vyre {

struct Program;

// Hands out identifiers that no buffer, dimension or kernel of a Program has.
class FreshNames {
 public:
  FreshNames() = default;
  explicit FreshNames(const Program& program);

  void reserve(const std::string& name);
  // `hint` made into an identifier, followed by a number if it is taken.
  std::string take(std::string_view hint);

 private:
  std::unordered_map<std::string, unsigned> last_suffix_;
};

bool is_identifier(std::string_view text);

}  // namespace vyre
