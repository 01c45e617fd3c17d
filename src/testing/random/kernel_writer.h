// The frame of a random kernel: its launch, its buffers, and the values in scope.
//
// The order in which a call's arguments are evaluated depends on the compiler, so no call in a
// generator has two arguments that draw random numbers.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "ir/program.h"
#include "ir/uniformity.h"
#include "testing/values.h"

namespace vyre::testing {

inline constexpr Scalar kIndex = Scalar::U32;
inline constexpr std::uint32_t kWorkColumns = 20;  // Of a lane's row, for accesses at any index.

struct Value {
  std::string name;
  Scalar type = kIndex;
  Uniformity uniformity = Uniformity::Lane;
  bool is_variable = false;
  bool used = false;
};

struct Scope {
  std::size_t first_value = 0;
  Uniformity control = Uniformity::Workgroup;
  bool is_loop = false;
};

class KernelWriter {
 protected:
  explicit KernelWriter(Random& random) : random_(random) {}

  void choose_launch();
  std::string assemble();
  void line(const std::string& text) { body_.append(2 * scopes_.size(), ' ').append(text + "\n"); }
  std::string fresh(std::string_view stem) { return fmt::format("{}{}", stem, names_++); }
  Scalar any_type() { return random_.pick(types_); }
  Uniformity control() const { return std::max(scopes_.back().control, after_return_); }
  Value define(Scalar type, Uniformity uniformity, const std::string& expression);
  // A recent value of this type that varies no more than `limit`, or else a literal.
  Value value(Scalar type, Uniformity limit = Uniformity::Lane);
  // In bounds, unless the run allows otherwise.
  Value index(const std::string& extent, std::uint32_t width = 1);
  std::string output(Scalar type);
  // Stores what nothing has used, and some of the rest, so that a wrong value shows.
  void keep_values();
  std::string input(Scalar type);
  Value load(Scalar type);

  Random& random_;
  Extent3 workgroup_{};
  std::uint32_t lanes_ = 0;
  std::string slots_;  // The lanes of the launch, without its tail.
  bool has_tail_ = false;
  bool allows_out_of_bounds_ = false;
  std::string slot_;
  std::string launch_;

  std::vector<Scalar> types_;
  std::vector<Value> values_;
  std::vector<Scope> scopes_;
  Uniformity after_return_ = Uniformity::Workgroup;
  bool has_returned_ = false;
  int names_ = 0;

  std::set<Scalar> input_types_;
  std::map<Scalar, std::uint32_t> columns_;
  std::string declarations_;
  std::string functions_;
  std::string body_;
  std::string other_inputs_;
};

}  // namespace vyre::testing
