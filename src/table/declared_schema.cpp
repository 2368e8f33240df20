#include "table/declared_schema.h"

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "protocol/arrow_schema.h"
#include "protocol/json.h"

namespace silt {
namespace {

/// Arrow's own keys, and those that only mean something within one table, are not carried over.
bool IsPortableKey(std::string_view key) {
  return std::ranges::none_of(std::array{"ARROW:", "PARQUET:", "_PL", "delta.columnMapping.",
                                         "delta.typeChanges", "delta.identity.highWaterMark"},
                              [&](const char* prefix) { return key.starts_with(prefix); });
}

std::shared_ptr<arrow::DataType> ToDeclaredType(const DataType& type) {
  const arrow::FieldVector fields = ToDeclaredArrowSchema(type.children, /*nested=*/true)->fields();
  if (type.id == TypeId::kStruct) return arrow::struct_(fields);
  if (type.id == TypeId::kArray) return arrow::list(fields[0]);
  if (type.id == TypeId::kMap) return arrow::map(fields[0]->type(), fields[1]);
  return ToArrowType(type);
}

}  // namespace

Schema ToDeltaSchema(const arrow::Schema& schema) {
  Schema columns = FromArrowSchema(schema);
  for (int i = 0; i < schema.num_fields(); ++i) {
    if (!schema.field(i)->metadata()) continue;
    for (const auto& [key, value] : schema.field(i)->metadata()->sorted_pairs()) {
      if (!IsPortableKey(key) || !IsUtf8(key) || !IsUtf8(value)) continue;
      const bool is_json = key.starts_with("delta.identity.") &&
                           (ParseNumber<int64_t>(value) || value == "true" || value == "false");
      columns[i].metadata[key] = is_json ? value : QuoteJson(value);
    }
  }
  return columns;
}

std::shared_ptr<arrow::Schema> ToDeclaredArrowSchema(const Schema& schema, bool nested) {
  arrow::FieldVector fields;
  for (const Field& column : schema) {
    const auto metadata = std::make_shared<arrow::KeyValueMetadata>();
    for (const auto& [key, json] : column.metadata) {
      if (IsPortableKey(key)) metadata->Append(key, UnquoteJson(json).value_or(json));
    }
    fields.push_back(arrow::field(column.name,
                                  nested ? ToDeclaredType(column.type) : ToArrowType(column.type),
                                  column.nullable, metadata->size() > 0 ? metadata : nullptr));
  }
  return arrow::schema(std::move(fields));
}

}  // namespace silt
