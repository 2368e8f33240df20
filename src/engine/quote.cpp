#include "engine/quote.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>
#include <arrow/type.h>
#include <arrow/util/decimal.h>
#include <arrow/util/string.h>

#include "base/arrow_status.h"
#include "base/format.h"
#include "base/time.h"
#include "data/arrow_input.h"
#include "protocol/arrow_schema.h"
#include "silt/error.h"

namespace silt {
namespace {

// The years 1 to 9999, outside which DuckDB spells dates in its own way.
constexpr int64_t kFirstPlainDay = -719162;
constexpr int64_t kLastPlainDay = 2932896;

std::string Enclose(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

std::string Cast(const std::string& value, const DataType& type) {
  return "CAST(" + value + " AS " + QuoteType(type) + ")";
}

std::string QuoteBytes(std::string_view bytes) {
  return "from_hex('" + arrow::HexEncode(bytes) + "')";
}

bool IsPlainDay(int64_t days) { return days >= kFirstPlainDay && days <= kLastPlainDay; }

std::string QuoteDate(int64_t days) {
  if (IsPlainDay(days)) return "DATE '" + FormatDate(days) + "'";
  return "(DATE '1970-01-01' + " + std::to_string(days) + ")";
}

std::string QuoteTimestamp(int64_t micros, bool instant) {
  if (!IsPlainDay(FloorDivide(micros, kMicrosPerDay))) {
    return (instant ? "make_timestamptz(" : "make_timestamp(") + std::to_string(micros) + ")";
  }
  const std::string text = FormatTimestamp(micros, ' ', 6);
  return instant ? "TIMESTAMPTZ '" + text + "+00'" : "TIMESTAMP '" + text + "'";
}

std::string QuoteDecimal(Int128 digits, const DataType& type) {
  std::string text =
      arrow::Decimal128(static_cast<int64_t>(digits >> 64), static_cast<uint64_t>(digits))
          .ToIntegerString();
  if (digits < 0) text.erase(0, 1);
  const auto scale = static_cast<size_t>(type.scale);
  if (text.size() <= scale) text.insert(0, scale + 1 - text.size(), '0');
  if (scale > 0) text.insert(text.size() - scale, ".");
  return Cast((digits < 0 ? "'-" : "'") + text + "'", type);
}

std::string QuoteScalar(const arrow::Scalar& value, const DataType& type);

std::string QuoteFields(const arrow::Scalar& value, const DataType& type) {
  const auto& values = static_cast<const arrow::StructScalar&>(value).value;
  std::vector<std::string> fields;
  for (size_t i = 0; i < values.size(); ++i) {
    const Field& field = type.children[i];
    fields.push_back(QuoteName(field.name) + " := " + QuoteScalar(*values[i], field.type));
  }
  return "struct_pack(" + Join(fields, ", ") + ")";
}

std::string QuoteElements(const arrow::Scalar& value, const DataType& element) {
  const arrow::Array& values = *static_cast<const arrow::BaseListScalar&>(value).value;
  std::vector<std::string> elements;
  elements.reserve(values.length());
  for (int64_t i = 0; i < values.length(); ++i) {
    elements.push_back(QuoteScalar(*Unwrap(values.GetScalar(i)), element));
  }
  return Cast("[" + Join(elements, ", ") + "]", DataType::Array(element));
}

std::string QuoteScalar(const arrow::Scalar& value, const DataType& type) {
  if (!value.is_valid) return QuoteValue(Literal(), type);
  if (value.type->id() == arrow::Type::DICTIONARY) {
    return QuoteScalar(
        *Unwrap(static_cast<const arrow::DictionaryScalar&>(value).GetEncodedValue()), type);
  }
  if (value.type->id() == arrow::Type::EXTENSION) {
    return QuoteScalar(*static_cast<const arrow::ExtensionScalar&>(value).value, type);
  }
  switch (type.id) {
    case TypeId::kVariant:
      return QuoteFields(value,
                         DataType::Struct(FromArrowSchema(arrow::Schema(value.type->fields()))));
    case TypeId::kStruct:
      return QuoteFields(value, type);
    case TypeId::kArray:
      return QuoteElements(value, type.children[0].type);
    case TypeId::kMap:
      return "map_from_entries(" + QuoteElements(value, DataType::Struct(type.children)) + ")";
    default:
      break;
  }
  // Arrow's casts between scalars leave out decimals.
  const Batch row = arrow::RecordBatch::Make(arrow::schema({arrow::field("parameter", value.type)}),
                                             1, {Unwrap(arrow::MakeArrayFromScalar(value, 1))});
  return QuoteValue(LiteralAt(*ArrangeAs({{"parameter", type}}, row)->column(0), 0), type);
}

}  // namespace

std::string QuoteName(std::string_view name) {
  if (name.find('\0') != std::string_view::npos) {
    throw Error(ErrorKind::kInvalidInput, "a name cannot hold a NUL character");
  }
  return Enclose(name, '"');
}

std::string QuoteString(std::string_view text) {
  // DuckDB's parser stops at a NUL.
  if (text.find('\0') != std::string_view::npos) return "decode(" + QuoteBytes(text) + ")";
  return Enclose(text, '\'');
}

std::string Either(Ambiguity topic, std::string_view first, std::string_view second) {
  // The space keeps it from fusing with an operator.
  return Format(" {}{}{}*/{}{}", kMarkStart, static_cast<char>(topic), arrow::HexEncode(second),
                first, kMarkEnd);
}

std::string QuoteValue(const Literal& value, const DataType& type) {
  if (IsNull(value)) return type.id == TypeId::kVoid ? "NULL" : Cast("NULL", type);
  switch (type.id) {
    case TypeId::kBoolean:
      return std::get<bool>(value) ? "TRUE" : "FALSE";
    case TypeId::kFloat:
      return Cast(Format("'{}'", static_cast<float>(std::get<double>(value))), type);
    case TypeId::kDouble:
      return Cast(Format("'{}'", std::get<double>(value)), type);
    case TypeId::kDecimal:
      return QuoteDecimal(std::get<Int128>(value), type);
    case TypeId::kString:
      return QuoteString(std::get<std::string>(value));
    case TypeId::kBinary:
      return QuoteBytes(std::get<std::string>(value));
    case TypeId::kDate:
      return QuoteDate(std::get<int64_t>(value));
    case TypeId::kTimestamp:
    case TypeId::kTimestampNtz:
      return QuoteTimestamp(std::get<int64_t>(value), type.id == TypeId::kTimestamp);
    default:
      return Cast(std::to_string(std::get<int64_t>(value)), type);
  }
}

std::string QuoteValue(const arrow::Scalar& value) {
  const Schema schema = FromArrowSchema(arrow::Schema({arrow::field("parameter", value.type)}));
  return QuoteScalar(value, schema[0].type);
}

std::string QuoteType(const DataType& type) {
  switch (type.id) {
    case TypeId::kVoid:
      return "\"NULL\"";
    case TypeId::kBoolean:
      return "BOOLEAN";
    case TypeId::kByte:
      return "TINYINT";
    case TypeId::kShort:
      return "SMALLINT";
    case TypeId::kInteger:
      return "INTEGER";
    case TypeId::kLong:
      return "BIGINT";
    case TypeId::kFloat:
      return "FLOAT";
    case TypeId::kDouble:
      return "DOUBLE";
    case TypeId::kDecimal:
      return Format("DECIMAL({},{})", type.precision, type.scale);
    case TypeId::kString:
      return "VARCHAR";
    case TypeId::kBinary:
      return "BLOB";
    case TypeId::kDate:
      return "DATE";
    case TypeId::kTimestamp:
      return "TIMESTAMPTZ";
    case TypeId::kTimestampNtz:
      return "TIMESTAMP";
    case TypeId::kVariant:
      return "STRUCT(metadata BLOB, \"value\" BLOB)";
    case TypeId::kArray:
      return QuoteType(type.children[0].type) + "[]";
    case TypeId::kMap:
      return "MAP(" + QuoteType(type.children[0].type) + ", " + QuoteType(type.children[1].type) +
             ")";
    case TypeId::kStruct:
      break;
  }
  std::vector<std::string> fields;
  fields.reserve(type.children.size());
  for (const Field& field : type.children) {
    fields.push_back(QuoteName(field.name) + " " + QuoteType(field.type));
  }
  return "STRUCT(" + Join(fields, ", ") + ")";
}

}  // namespace silt
