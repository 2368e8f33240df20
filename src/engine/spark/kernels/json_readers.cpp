// Functions that take JSON text apart.

#include <arrow/util/base64.h>

#include <map>
#include <span>

#include "base/format.h"
#include "base/text.h"
#include "base/time.h"
#include "engine/spark/date_pattern.h"
#include "engine/spark/json_scanner.h"
#include "engine/spark/kernels/kernel.h"

namespace silt {
namespace {

using duckdb::FlatVector;
using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::Vector;
using Kind = Json::Kind;

/// Such as $.a[0]['b c'][*].
class Path {
 public:
  explicit Path(Text text) : is_valid_(text.starts_with('$')) {
    for (text.remove_prefix(is_valid_ ? 1 : 0); is_valid_ && !text.empty();) {
      Step& step = steps_.emplace_back();
      const bool is_quoted = text.starts_with("['");
      const size_t start = is_quoted ? 2 : 1;
      const size_t end = text[0] == '.' ? std::min(text.find_first_of(".[", 1), text.size())
                                        : text.find(is_quoted ? "']" : "]", start);
      is_valid_ = end != Text::npos && end > start && (text[0] == '.' || text[0] == '[');
      if (!is_valid_) return;
      const Text inside = text.substr(start, end - start);
      if (text[0] == '.' || is_quoted) {
        step.name = inside;
      } else {
        step.index = ParseNumber<size_t>(inside);
        is_valid_ = step.index || inside == "*";
      }
      text.remove_prefix(text[0] == '.' ? end : end + start);
    }
  }

  std::optional<std::string> Find(Json json) const {
    std::vector<std::string> found;
    if (is_valid_) Follow(json, steps_, Style::kBare, found);
    return found.empty() ? std::nullopt : std::optional(Join(found, " "));
  }

 private:
  /// With neither, all elements.
  struct Step {
    std::optional<std::string> name;
    std::optional<size_t> index;
    bool is_all() const { return !name && !index; }
  };
  /// A string that is the whole result has no quotes. [*][*] opens arrays at any depth.
  enum class Style { kBare, kQuoted, kFlat };

  static void Follow(Json json, std::span<const Step> steps, Style style,
                     std::vector<std::string>& found) {
    const bool is_array = json.kind() == Kind::kArray;
    if (steps.empty() && !(is_array && style == Style::kFlat)) {
      if (style == Style::kBare) return found.push_back(json.Text());
      return json.AppendTo(found.emplace_back());
    }
    if (json.kind() != (!steps.empty() && steps[0].name ? Kind::kObject : Kind::kArray)) return;
    Json::Members members(json);
    if (steps.empty()) {
      while (const std::optional<Json> element = members.Next()) Follow(*element, {}, style, found);
    } else if (steps[0].is_all()) {
      FollowAll(members, steps.subspan(1), style, found);
    } else {
      if (steps[0].index && steps.size() > 1 && steps[1].is_all()) style = Style::kQuoted;
      const size_t before = found.size();
      for (size_t i = 0; const std::optional<Json> member = members.Next(); ++i) {
        const bool is_meant = steps[0].name
                                  ? members.HasName(*steps[0].name) && member->kind() != Kind::kNull
                                  : i == steps[0].index;
        if (is_meant) Follow(*member, steps.subspan(1), style, found);
        if (found.size() > before) return;
      }
    }
  }

  static void FollowAll(Json::Members& members, std::span<const Step> steps, Style style,
                        std::vector<std::string>& found) {
    const bool flattens = !steps.empty() && steps[0].is_all();
    const Style within = flattens || style == Style::kFlat ? Style::kFlat : Style::kQuoted;
    std::vector<std::string> parts;
    while (const std::optional<Json> element = members.Next()) {
      Follow(*element, steps.subspan(flattens ? 1 : 0), within, parts);
    }
    if (parts.empty()) return;
    const bool is_alone = parts.size() == 1 && !flattens && style != Style::kQuoted;
    found.push_back(is_alone ? parts[0] : "[" + Join(parts, ",") + "]");
  }

  std::vector<Step> steps_;
  bool is_valid_;
};

std::optional<std::string> GetObject(Text text, Text path) {
  const std::optional<Json> json = Json::Parse(text);
  return json ? Cached<Path>(path).Find(*json) : std::nullopt;
}

std::optional<Json::Members> MembersOf(Text text, Kind kind) {
  const std::optional<Json> json = Json::Parse(text);
  return json && json->kind() == kind ? std::optional(Json::Members(*json)) : std::nullopt;
}

/// Of a name that is repeated, the last counts.
Texts Fields(Text text, const Texts& names) {
  Texts values(names.size());
  std::optional<Json::Members> members = MembersOf(text, Kind::kObject);
  while (const std::optional<Json> member = members ? members->Next() : std::nullopt) {
    for (size_t i = 0; i < names.size(); ++i) {
      const std::optional<std::string>& name = names[i];
      if (name && members->HasName(*name) && member->kind() != Kind::kNull)
        values[i] = member->Text();
    }
  }
  return values;
}

std::optional<Texts> Keys(Text text) {
  std::optional<Json::Members> members = MembersOf(text, Kind::kObject);
  if (!members) return std::nullopt;
  Texts keys;
  while (members->Next()) keys.emplace_back(members->name().Text());
  return keys;
}

size_t CountMembers(Json::Members members) {
  size_t count = 0;
  while (members.Next()) ++count;
  return count;
}

std::optional<int32_t> ArrayLength(Text text) {
  const std::optional<Json::Members> members = MembersOf(text, Kind::kArray);
  return members ? std::optional(static_cast<int32_t>(CountMembers(*members))) : std::nullopt;
}

/// from_json. After the text come a value of the wanted type, the zone, the patterns for dates,
/// instants and local times, which may be empty, and whether a misfit is an error.
class Reader {
 public:
  explicit Reader(duckdb::DataChunk& arguments)
      : zone_(Zone::Named(arguments.GetValue(2, 0).ToString())),
        fails_(arguments.GetValue(6, 0).GetValue<bool>()) {
    for (size_t i = 0; i < patterns_.size(); ++i) {
      const std::string pattern = arguments.GetValue(3 + i, 0).ToString();
      if (!pattern.empty()) patterns_.at(i).emplace(pattern);
    }
  }

  /// A record that does not fit is a struct of NULLs; any other type is then NULL itself. A field
  /// named _corrupt_record gets its text.
  void Record(Text text, Vector& out, idx_t row) {
    const std::optional<Json> json = Json::Parse(text);
    const LogicalType& type = out.GetType();
    if (Trim(text).empty()) return FlatVector::SetNull(out, row, true);
    fits_ = json && json->kind() != Kind::kNull;
    if (json && json->kind() == Kind::kObject && type.id() == LogicalTypeId::LIST &&
        duckdb::ListType::GetChildType(type).id() == LogicalTypeId::STRUCT) {
      Set(*json, duckdb::ListVector::GetEntry(out), StartList(out, row, 1));
    } else if (json && (json->kind() == Kind::kObject || type.id() != LogicalTypeId::STRUCT)) {
      Set(*json, out, row);
    } else {
      fits_ = false;
      FlatVector::SetNull(out, row, true);
      if (type.id() == LogicalTypeId::STRUCT) FlatVector::Validity(out).SetValid(row);
    }
    if (fails_ && !fits_) ThrowBadValue(Format("'{}' does not fit from_json's schema", text));
    if (type.id() != LogicalTypeId::STRUCT) return;
    for (size_t i = 0; i < duckdb::StructType::GetChildCount(type); ++i) {
      Vector& field = *duckdb::StructVector::GetEntries(out)[i];
      if (duckdb::StructType::GetChildName(type, i) != "_corrupt_record" ||
          field.GetType() != LogicalType::VARCHAR)
        continue;
      FlatVector::Validity(field).Set(row, !fits_);
      if (!fits_) SetBytes(field, row, text);
    }
  }

 private:
  /// False, and NULL, if the value is of another kind. A struct's fields fail one by one.
  bool Set(Json json, Vector& out, idx_t row) {
    FlatVector::Validity(out).SetValid(row);
    const bool is_null = json.kind() == Kind::kNull;
    const bool fits = is_null || (out.GetType().IsNested() ? SetNested(json, out, row)
                                                           : SetScalar(json, out, row));
    if (is_null || !fits) FlatVector::SetNull(out, row, true);
    fits_ = fits_ && fits;
    return fits;
  }

  bool SetNested(Json json, Vector& out, idx_t row) {
    const LogicalTypeId type = out.GetType().id();
    if (json.kind() != (type == LogicalTypeId::LIST ? Kind::kArray : Kind::kObject)) return false;
    Json::Members members(json);
    if (type == LogicalTypeId::STRUCT) {
      const auto& names = duckdb::StructType::GetChildTypes(out.GetType());
      auto& fields = duckdb::StructVector::GetEntries(out);
      for (auto& field : fields) FlatVector::SetNull(*field, row, true);
      while (const std::optional<Json> member = members.Next()) {
        const auto field =
            std::ranges::find_if(names, [&](auto& f) { return members.HasName(f.first); });
        if (field != names.end()) Set(*member, *fields[field - names.begin()], row);
      }
      return true;
    }
    bool fits = true;
    idx_t at = StartList(out, row, CountMembers(members));
    Vector& elements = duckdb::ListVector::GetEntry(out);
    for (; const std::optional<Json> member = members.Next(); ++at) {
      if (type == LogicalTypeId::LIST) {
        fits = Set(*member, elements, at) && fits;
      } else {
        auto& parts = duckdb::StructVector::GetEntries(elements);
        SetBytes(*parts[0], at, members.name().Text());
        fits = Set(*member, *parts[1], at) && fits;
      }
    }
    return fits;
  }

  bool SetScalar(Json json, Vector& out, idx_t row) const {
    const Kind kind = json.kind();
    const LogicalType& type = out.GetType();
    if (type.id() == LogicalTypeId::VARCHAR) {
      SetBytes(out, row, json.Text());
      return true;
    }
    if (type.id() == LogicalTypeId::BOOLEAN) {
      At<bool>(out, row) = json.raw() == "true";
      return kind == Kind::kBoolean;
    }
    if (type.IsIntegral()) {
      const std::optional<int64_t> number = ParseNumber<int64_t>(json.raw());
      return number && TrySetDigits(out, row, *number);
    }
    if (type.IsTemporal()) return SetTime(json, out, row);
    if (kind >= Kind::kArray || kind == Kind::kBoolean) return false;
    std::string text = kind == Kind::kString ? json.Text() : std::string(json.raw());
    if (type.id() == LogicalTypeId::BLOB) {
      SetBytes(out, row, arrow::util::base64_decode(text).ValueOr(""));
      return kind == Kind::kString && arrow::util::base64_encode(BytesAt(out, row)) == text;
    }
    if (!type.IsFloating()) {
      std::erase(text, ',');
      return TrySetDecimal(out, row, text);
    }
    if (type.id() == LogicalTypeId::FLOAT) At<float>(out, row) = std::strtof(text.c_str(), nullptr);
    if (type.id() == LogicalTypeId::DOUBLE)
      At<double>(out, row) = std::strtod(text.c_str(), nullptr);
    return kind != Kind::kString ||
           Text(" NaN Infinity +Infinity -Infinity +INF -INF ").find(" " + text + " ") !=
               Text::npos;
  }

  bool SetTime(Json json, Vector& out, idx_t row) const {
    const bool is_date = out.GetType().id() == LogicalTypeId::DATE;
    const bool is_instant = out.GetType().id() == LogicalTypeId::TIMESTAMP_TZ;
    if (const std::optional<int64_t> seconds = ParseNumber<int64_t>(json.raw());
        seconds && is_instant) {
      return TrySetDigits(out, row, Int128{*seconds} * kMicrosPerSecond);
    }
    if (json.kind() != Kind::kString) return false;
    const std::string text = json.Text();
    const std::optional<DatePattern>& pattern =
        patterns_.at(is_date ? 0 : 2 - (is_instant ? 1 : 0));
    if (is_date && !pattern) {
      const std::optional<int64_t> days = ParseSparkDate(text);
      return days && TrySetDigits(out, row, *days);
    }
    const std::optional<ParsedTime> time = pattern ? pattern->Parse(text) : ParseSparkTime(text);
    if (!time) return false;
    if (is_date) return TrySetDigits(out, row, FloorDivide(time->local, kMicrosPerDay));
    At<int64_t>(out, row) = is_instant ? time->Instant(zone_) : time->local;
    return is_instant || time->zone == nullptr;
  }

  const Zone& zone_;
  std::array<std::optional<DatePattern>, 3> patterns_;
  bool fails_;
  bool fits_ = true;
};

void FromJson(duckdb::DataChunk& arguments, duckdb::ExpressionState&, Vector& result) {
  std::optional<Reader> reader;
  const auto read = [&](idx_t row) {
    if (FlatVector::IsNull(arguments.data[0], row)) return FlatVector::SetNull(result, row, true);
    if (!reader) reader.emplace(arguments);
    reader->Record(BytesAt(arguments.data[0], row), result, row);
  };
  ForEachRow(arguments, result, read, false);
}

/// The type that Spark infers, in its words.
struct Shape {
  std::string name = "VOID";
  std::map<std::string, Shape> fields;  ///< An array has one, without a name.

  void Add(Json json) {
    const Kind kind = json.kind();
    if (kind == Kind::kNull || json.raw() == "\"\"") return;
    constexpr std::array kNames = {"", "BOOLEAN", "BIGINT", "DOUBLE", "STRING", "ARRAY", "STRUCT"};
    std::string found = kNames.at(static_cast<size_t>(kind));
    if (kind == Kind::kInteger && !ParseNumber<int64_t>(json.raw())) {
      throw Error(ErrorKind::kUnsupported, "schema_of_json takes no integer beyond a BIGINT");
    }
    const auto is_number = [](const std::string& type) {
      return type == "BIGINT" || type == "DOUBLE";
    };
    if (name != "VOID" && name != found)
      found = is_number(name) && is_number(found) ? "DOUBLE" : "STRING";
    name = found;
    if (name != "ARRAY" && name != "STRUCT") return;
    if (name == "ARRAY") fields[""];
    for (Json::Members members(json); const std::optional<Json> member = members.Next();) {
      fields[name == "ARRAY" ? "" : members.name().Text()].Add(*member);
    }
  }

  /// Empty for an object without fields, which Spark leaves out.
  std::string ToString() const {
    if (name != "ARRAY" && name != "STRUCT") return name == "VOID" ? "STRING" : name;
    std::vector<std::string> parts;
    for (const auto& [field, shape] : fields) {
      std::string type = shape.ToString();
      if (!type.empty())
        parts.push_back(name == "ARRAY" ? type : SparkFieldName(field) + ": " + type);
    }
    return parts.empty() ? "" : name + "<" + Join(parts, ", ") + ">";
  }
};

std::string SchemaOfJson(Text text) {
  const std::optional<Json> json = Json::Parse(text);
  if (!json) ThrowBadValue(Format("'{}' is not valid JSON", text));
  Shape shape;
  shape.Add(*json);
  std::string type = shape.ToString();
  if (!type.empty()) return type;
  return shape.name == "ARRAY" ? "ARRAY<STRUCT<>>" : "STRUCT<>";
}

}  // namespace

std::string SparkFieldName(std::string_view name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (!name.empty() && name[0] > '9' && std::ranges::all_of(name, is_plain))
    return std::string(name);
  return "`" + duckdb::StringUtil::Replace(std::string(name), "`", "``") + "`";
}

void AddJsonReaders(Kernels& kernels) {
  const LogicalType text = LogicalType::VARCHAR;
  kernels.Add<GetObject>("silt_get_json_object");
  kernels.Add<Fields>("silt_json_fields");
  kernels.Add<Keys>("silt_json_keys");
  kernels.Add<ArrayLength>("silt_json_length");
  kernels.Add<SchemaOfJson>("silt_schema_of_json");
  kernels.AddLike("silt_from_json",
                  {text, LogicalType::ANY, text, text, text, text, LogicalType::BOOLEAN}, 1,
                  FromJson);
}

}  // namespace silt
