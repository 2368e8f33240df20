// Structs, arrays and maps as text: by a cast, as JSON and as CSV.

#include <arrow/util/base64.h>

#include <cmath>

#include "base/time.h"
#include "engine/spark/date_pattern.h"
#include "engine/spark/digits.h"
#include "engine/spark/json_scanner.h"
#include "engine/spark/kernels/kernel.h"
#include "engine/spark/variant.h"

namespace silt {
namespace {

using duckdb::FlatVector;
using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::StructVector;
using duckdb::Vector;

template <typename Visit>
void ForEachElement(Vector& lists, idx_t row, const Visit& visit) {
  const auto [first, size] = At<duckdb::list_entry_t>(lists, row);
  for (idx_t i = 0; i < size; ++i) visit(duckdb::ListVector::GetEntry(lists), first + i, i == 0);
}

std::string VariantJson(Vector& vector, idx_t row) {
  auto& parts = StructVector::GetEntries(vector);
  return VariantToJson({BytesAt(*parts[0], row), BytesAt(*parts[1], row)});
}

/// What a cast to STRING gives.
std::string TextAt(Vector& vector, idx_t row, const Zone& zone) {
  if (FlatVector::IsNull(vector, row)) return "null";
  if (vector.GetType() == VariantType()) return VariantJson(vector, row);
  const LogicalTypeId type = vector.GetType().id();
  std::string text;
  switch (type) {
    case LogicalTypeId::STRUCT:
      for (auto& field : StructVector::GetEntries(vector)) text += ", " + TextAt(*field, row, zone);
      return "{" + text.substr(2) + "}";
    case LogicalTypeId::LIST:
      ForEachElement(vector, row, [&](Vector& elements, idx_t at, bool is_first) {
        text += (is_first ? "" : ", ") + TextAt(elements, at, zone);
      });
      return "[" + text + "]";
    case LogicalTypeId::MAP:
      ForEachElement(vector, row, [&](Vector& entries, idx_t at, bool is_first) {
        auto& parts = StructVector::GetEntries(entries);
        text += (is_first ? "" : ", ") + TextAt(*parts[0], at, zone) + " -> " +
                TextAt(*parts[1], at, zone);
      });
      return "{" + text + "}";
    case LogicalTypeId::VARCHAR:
      return std::string(BytesAt(vector, row));
    case LogicalTypeId::BLOB:
      return duckdb::Value(std::string(BytesAt(vector, row))).ToString();
    case LogicalTypeId::FLOAT:
      return FormatLikeJava(At<float>(vector, row), true);
    case LogicalTypeId::DOUBLE:
      return FormatLikeJava(At<double>(vector, row), false);
    case LogicalTypeId::INTEGER:
    case LogicalTypeId::BIGINT:
      return std::to_string(static_cast<int64_t>(DigitsAt(vector, row)));
    case LogicalTypeId::DECIMAL:
      return Digits::Parse(vector.GetValue(row).ToString()).value_or(Digits()).ToString();
    case LogicalTypeId::DATE:
      return FormatDate(At<int32_t>(vector, row));
    case LogicalTypeId::TIMESTAMP:
      return SparkTimeText(At<int64_t>(vector, row));
    case LogicalTypeId::TIMESTAMP_TZ:
      return SparkTimeText(zone.ToLocal(At<int64_t>(vector, row)));
    case LogicalTypeId::INTERVAL:
      throw Error(ErrorKind::kUnsupported, "an INTERVAL cannot become text");
    default:
      return vector.GetValue(row).ToString();
  }
}

void NestedText(duckdb::DataChunk& arguments, duckdb::ExpressionState&, Vector& result) {
  ForEachRow(arguments, result, [&](idx_t row) {
    SetBytes(result, row,
             TextAt(arguments.data[0], row, Zone::Named(BytesAt(arguments.data[1], row))));
  });
}

/// Writes by the constant arguments that follow the value: the zone, the patterns for dates,
/// instants and local times, and an option.
class Writer {
 public:
  explicit Writer(duckdb::DataChunk& arguments)
      : zone_(arguments.GetValue(1, 0).ToString()),
        dates_(arguments.GetValue(2, 0).ToString()),
        instants_(arguments.GetValue(3, 0).ToString()),
        locals_(arguments.GetValue(4, 0).ToString()),
        option_(arguments.GetValue(5, 0).ToString()) {}

  /// The option says whether fields that are NULL are left out.
  void Json(Vector& vector, idx_t row, std::string& out) const {
    const LogicalType& type = vector.GetType();
    if (FlatVector::IsNull(vector, row)) {
      out += "null";
    } else if (type == VariantType()) {
      out += VariantJson(vector, row);
    } else if (type.id() == LogicalTypeId::STRUCT) {
      Object(vector, row, out);
    } else if (type.IsNested()) {
      const bool is_map = type.id() == LogicalTypeId::MAP;
      out += is_map ? '{' : '[';
      ForEachElement(vector, row, [&](Vector& elements, idx_t at, bool is_first) {
        if (!is_first) out += ',';
        if (!is_map) return Json(elements, at, out);
        AppendJsonString(Key(*StructVector::GetEntries(elements)[0], at), out);
        Json(*StructVector::GetEntries(elements)[1], at, out += ':');
      });
      out += is_map ? '}' : ']';
    } else if (type.id() == LogicalTypeId::BLOB) {
      AppendJsonString(arrow::util::base64_encode(BytesAt(vector, row)), out);
    } else {
      const std::string text = Scalar(vector, row);
      const bool is_bare =
          type.id() == LogicalTypeId::BOOLEAN || (type.IsNumeric() && text.back() <= '9');
      if (is_bare) out += text;
      if (!is_bare) AppendJsonString(text, out);
    }
  }

  /// The option is the separator.
  void Csv(Vector& vector, idx_t row, std::string& out) const {
    auto& fields = StructVector::GetEntries(vector);
    for (size_t i = 0; i < fields.size(); ++i) {
      if (i > 0) out += option_;
      if (FlatVector::IsNull(*fields[i], row)) continue;
      const std::string whole = Scalar(*fields[i], row);
      const Text text = TrimControls(whole);
      const bool is_quoted = text.empty() || text.find(option_) != Text::npos ||
                             text.find_first_of("\"\r\n") != Text::npos ||
                             (i == 0 && text.starts_with('#'));
      if (is_quoted) out += '"';
      for (const char c : text) out.append(is_quoted && (c == '"' || c == '\\') ? "\\" : "") += c;
      if (is_quoted) out += '"';
    }
  }

 private:
  std::string Scalar(Vector& vector, idx_t row) const {
    switch (vector.GetType().id()) {
      case LogicalTypeId::DATE:
        return dates_.Format(At<int32_t>(vector, row) * kMicrosPerDay, "UTC");
      case LogicalTypeId::TIMESTAMP:
        return locals_.Format(At<int64_t>(vector, row), "UTC");
      case LogicalTypeId::TIMESTAMP_TZ:
        return instants_.Format(At<int64_t>(vector, row), zone_);
      case LogicalTypeId::DECIMAL:
        return DecimalLikeJava(TextAt(vector, row, Zone::Named(zone_)));
      default:
        return TextAt(vector, row, Zone::Named(zone_));
    }
  }

  /// Spark prints a key as it holds it: a date as its number.
  std::string Key(Vector& keys, idx_t row) const {
    if (keys.GetType().IsNested() || keys.GetType().id() == LogicalTypeId::BLOB) {
      throw Error(ErrorKind::kUnsupported, "to_json takes maps whose keys are text or numbers");
    }
    return keys.GetType().IsTemporal() ? std::to_string(static_cast<int64_t>(DigitsAt(keys, row)))
                                       : Scalar(keys, row);
  }

  void Object(Vector& vector, idx_t row, std::string& out) const {
    out += '{';
    auto& fields = StructVector::GetEntries(vector);
    const char* comma = "";
    for (size_t i = 0; i < fields.size(); ++i) {
      if (option_ == "true" && FlatVector::IsNull(*fields[i], row)) continue;
      out += std::exchange(comma, ",");
      AppendJsonString(duckdb::StructType::GetChildName(vector.GetType(), i), out);
      Json(*fields[i], row, out += ':');
    }
    out += '}';
  }

  std::string zone_;
  DatePattern dates_;
  DatePattern instants_;
  DatePattern locals_;
  std::string option_;
};

template <void (Writer::*kWrite)(Vector&, idx_t, std::string&) const>
void Write(duckdb::DataChunk& arguments, duckdb::ExpressionState&, Vector& result) {
  std::optional<Writer> writer;
  std::string text;
  ForEachRow(arguments, result, [&](idx_t row) {
    if (!writer) writer.emplace(arguments);
    text.clear();
    (*writer.*kWrite)(arguments.data[0], row, text);
    SetBytes(result, row, text);
  });
}

}  // namespace

void AddNestedText(Kernels& kernels) {
  const LogicalType any = LogicalType::ANY;
  const LogicalType text = LogicalType::VARCHAR;
  kernels.Add({"silt_nested_text", {any, text}, text, NestedText});
  kernels.Add({"silt_to_json", {any, text, text, text, text, text}, text, Write<&Writer::Json>});
  kernels.Add({"silt_to_csv", {any, text, text, text, text, text}, text, Write<&Writer::Csv>});
}

}  // namespace silt
