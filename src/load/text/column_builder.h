#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/arrays.h"
#include "load/text/value_parser.h"

namespace silt {

/// Collects the values of one column. Unlike Arrow's builders, it can take back the part of a
/// record that turns out to be bad.
class ColumnBuilder {
 public:
  /// `path` names it in messages; it is empty for the struct of all columns.
  ColumnBuilder(const Field& field, std::string path, const ValueParser& parser);

  const std::string& name() const { return name_; }
  const std::string& path() const { return path_; }
  const DataType& type() const { return type_; }
  size_t size() const { return is_valid_.size(); }
  /// A struct's fields, an array's elements, or a map's keys and values.
  std::vector<ColumnBuilder>& children() { return children_; }

  void AppendNull();
  /// For a primitive type, or JSON for a variant. Throws if the column cannot hold it.
  void AppendText(std::string_view text);
  /// Makes one value of what the children have got since the last. Fields without any are NULL.
  void EndNested();
  void Truncate(size_t size);

  /// In the type of ToArrowType. Call once.
  Array Finish();

 private:
  void AppendBytes(std::string_view bytes);

  std::string name_;
  std::string path_;
  DataType type_;
  const ValueParser* parser_;
  size_t width_ = 0;  ///< Of a fixed-size value.
  std::string is_valid_;
  std::string values_;
  std::vector<int32_t> offsets_;  ///< Empty unless values vary in size.
  std::vector<ColumnBuilder> children_;
};

}  // namespace silt
