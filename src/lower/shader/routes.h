// How a graphics driver is made exact. No such driver promises IEEE 754 arithmetic or 32-lane
// subgroups, so each operation takes the fastest route that the device is known to get right.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>

#include "ir/builder.h"

namespace vyre::shader {

enum class Route : std::uint8_t {
  Native,    // The device is exact.
  Guarded,   // It is exact unless an operand or the result is subnormal.
  Emulated,  // It is not relied on.
};

// The families of float instructions that share a route.
enum class FloatOp : std::uint8_t {
  Add,
  Mul,
  Div,
  Fma,
  Sqrt,
  Compare,
  Round,
  FromInteger,
  ToInteger,
  Resize,  // Between the type and the float of half its size.
};
inline constexpr std::uint32_t kFloatOpCount = 10;

// One choice about a device. The numbers are the ids of SPIR-V specialisation constants: first a
// Route for each FloatOp of f32, then the same for f64, then these.
enum class Setting : std::uint8_t {
  ThroughF64 = 2 * kFloatOpCount,  // 1 to emulate f32 arithmetic in f64, 0 in integers.
  SubgroupLanes,                   // How many lanes shuffle natively: a power of two, up to 32.
};
inline constexpr std::uint32_t kSettingCount = 2 * kFloatOpCount + 2;

constexpr Setting setting_of(Scalar type, FloatOp op) {
  return static_cast<Setting>((type == Scalar::F64 ? kFloatOpCount : 0) + index_of(op));
}
std::string name_of(Setting setting);  // "f32_fma"

// A float instruction, apart from its operands.
struct FloatCall {
  Op op = Op::Add;
  Scalar result = Scalar::F32;
  Scalar operand = Scalar::F32;

  auto operator<=>(const FloatCall&) const = default;
};

// The setting that routes an instruction in legal form, if it is one that devices get wrong.
std::optional<Setting> setting_of(const FloatCall& call);

class Routes {
 public:
  // The routes that rely on the device the least.
  Routes();
  // Leaves every choice to the code's user. In the IR, a setting is then a Dim.
  static Routes open();

  bool is_open() const { return is_open_; }
  std::uint32_t operator[](Setting setting) const { return values_[index_of(setting)]; }
  Route route(Setting setting) const { return static_cast<Route>((*this)[setting]); }
  std::span<const std::uint32_t> values() const { return values_; }
  void set(Setting setting, std::uint32_t value) { values_[index_of(setting)] = value; }
  void set(Setting setting, Route route) { set(setting, index_of(route)); }

  Val value(Builder& builder, Setting setting) const;
  // One of two values, by whether the setting is 0 (Route::Native, for a route).
  Val choose(Builder& builder, Setting setting, Scalar type, const std::function<Val()>& if_zero,
             const std::function<Val()>& otherwise) const;

 private:
  std::array<std::uint32_t, kSettingCount> values_{};
  bool is_open_ = false;
};

// The setting that a Dim stands for, in code for open routes.
std::optional<Setting> setting_in(const Dim& dim);

}  // namespace vyre::shader
