#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace silt {

/// A value within a JSON text. Like Spark's reader, and unlike JSON libraries, this takes single
/// quotes and NaN, keeps a number's digits, and ignores what follows the first value.
class Json {
 public:
  enum class Kind { kNull, kBoolean, kInteger, kFraction, kString, kArray, kObject };

  /// Empty unless `text` starts with a valid value, nested at most 1,000 deep.
  static std::optional<Json> Parse(std::string_view text);

  Kind kind() const;
  /// As it was written.
  std::string_view raw() const { return raw_; }
  /// A string's content, or any other value without its spaces.
  std::string Text() const;
  /// Without spaces, and with strings and fractions as Spark prints them.
  void AppendTo(std::string& out) const;

  class Members;

 private:
  explicit Json(std::string_view raw) : raw_(raw) {}
  std::string_view raw_;
};

/// Steps through an array's elements or an object's fields.
class Json::Members {
 public:
  explicit Members(Json parent)
      : rest_(parent.raw_.substr(1)), is_object_(parent.kind() == Kind::kObject) {}

  std::optional<Json> Next();
  /// Of the field that Next gave.
  Json name() const { return Json(name_); }
  bool HasName(std::string_view name) const;

 private:
  std::string_view rest_;
  std::string_view name_;
  bool is_object_;
};

/// In quotes and escaped.
void AppendJsonString(std::string_view text, std::string& out);

}  // namespace silt
