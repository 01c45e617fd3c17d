#include "common/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace vyre {
namespace {

Json placed_message(const std::string& message, const SourcePosition& position) {
  Json entry = Json::object({{"message", message}});
  if (!position.file.empty()) entry.add("file", position.file);
  if (position.line != 0) entry.add("line", position.line);
  if (position.column != 0) entry.add("column", position.column);
  return entry;
}

}  // namespace

Json::Json(std::string_view text)
    : text_(nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) {}

Json::Json(Literal value) : text_(to_string(value)) {
  if (!is_float(value.type)) return;
  if (!std::isfinite(value.as_double())) text_ = fmt::format("\"{}\"", text_);
  if (text_ == "-0") text_ = "-0.0";  // Many readers take -0 for an integer, and lose its sign.
}

Json Json::raw(std::string text) {
  Json value;
  value.text_ = std::move(text);
  return value;
}

Json Json::object(std::initializer_list<Member> members) {
  Json value = raw("{}");
  for (const Member& member : members) value.add(member.key, member.value);
  return value;
}

void Json::append(std::string_view item) {
  const char close = text_.back();
  text_.pop_back();
  if (text_.size() > 1) text_ += ", ";
  text_ += item;
  text_ += close;
}

void Json::push(const Json& item) { append(item.text_); }

void Json::add(std::string_view key, const Json& value) {
  append(Json(key).text_ + ": " + value.text_);
}

Json diagnostic_json(const Error& error, std::string_view severity) {
  Json entry = placed_message(error.message, error.position);
  entry.add("severity", severity);
  if (!error.remedy.empty()) entry.add("help", error.remedy);
  entry.add("notes", Json::array(error.notes, [](const Note& note) {
              return placed_message(note.message, note.position);
            }));
  return entry;
}

}  // namespace vyre
