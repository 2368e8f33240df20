#include "display/values.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/util/base64.h>
#include <arrow/util/string.h>

#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <limits>

#include "base/arrow_status.h"
#include "base/format.h"
#include "base/time.h"
#include "engine/spark/variant.h"
#include "protocol/arrow_schema.h"
#include "protocol/json.h"
#include "protocol/literal.h"

namespace silt {
namespace {

using arrow::Type;

constexpr int64_t kNanosPerSecond = 1'000'000'000;

template <typename Value>
Value ValueAt(const arrow::Array& array, int64_t index) {
  return array.data()->GetValues<Value>(1)[index];
}

template <typename Integer>
void AppendInteger(const arrow::Array& array, int64_t index, std::string& text) {
  std::array<char, 24> digits{};
  text.append(digits.data(),
              std::to_chars(digits.begin(), digits.end(), ValueAt<Integer>(array, index)).ptr);
}

/// The log's spelling of floats and decimals is exact and has no needless digits.
std::string NumberText(const arrow::Array& array, int64_t index) {
  DataType type{.id = array.type_id() == Type::FLOAT ? TypeId::kFloat : TypeId::kDouble};
  if (array.type_id() == Type::DECIMAL128) {
    type = DataType::Decimal(38, static_cast<const arrow::DecimalType&>(*array.type()).scale());
  }
  return *FormatPartitionValue(LiteralAt(array, index), type);
}

std::string_view BytesAt(const arrow::Array& array, int64_t index) {
  switch (array.type_id()) {
    case Type::STRING:
    case Type::BINARY:
      return static_cast<const arrow::BinaryArray&>(array).GetView(index);
    case Type::LARGE_STRING:
    case Type::LARGE_BINARY:
      return static_cast<const arrow::LargeBinaryArray&>(array).GetView(index);
    case Type::FIXED_SIZE_BINARY:
      return static_cast<const arrow::FixedSizeBinaryArray&>(array).GetView(index);
    default:
      return static_cast<const arrow::BinaryViewArray&>(array).GetView(index);
  }
}

int64_t UnitsPerSecond(arrow::TimeUnit::type unit) {
  constexpr std::array<int64_t, 4> kUnits = {1, 1'000, 1'000'000, kNanosPerSecond};
  return kUnits.at(unit);
}

/// Nothing, or a point and 3, 6 or 9 digits.
std::string Fraction(int64_t nanos) {
  if (nanos == 0) return "";
  std::string text = Format(".{:09}", nanos);
  while (text.ends_with("000")) text.resize(text.size() - 3);
  return text;
}

std::string ClockText(int64_t seconds) {
  return Format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

/// A zone's distance from UTC. One that the system does not know is shown as UTC: the same instant.
class Zone {
 public:
  explicit Zone(const std::string& name) : name_(name) {
    if (name == "UTC") return;
    const size_t sign = name.starts_with("UTC") || name.starts_with("GMT") ? 3 : 0;
    if (name.find_first_of("+-") == sign) {
      fixed_seconds_ =
          -ParseTimestamp("1970-01-01T00:00" + name.substr(sign)).value_or(0) / 1'000'000;
      return;
    }
    try {
      rules_ = std::chrono::locate_zone(name);
    } catch (const std::runtime_error&) {
      rules_ = nullptr;
    }
  }

  static int64_t OffsetSeconds(const std::string& name, int64_t seconds) {
    static thread_local Zone zone("UTC");
    if (zone.name_ != name) zone = Zone(name);
    constexpr int64_t kRulesReachSeconds = 253'402'300'800;  // The year 10000.
    if (zone.rules_ == nullptr || std::abs(seconds) >= kRulesReachSeconds)
      return zone.fixed_seconds_;
    return zone.rules_->get_info(std::chrono::sys_seconds(std::chrono::seconds(seconds)))
        .offset.count();
  }

 private:
  std::string name_;
  const std::chrono::time_zone* rules_ = nullptr;
  int64_t fixed_seconds_ = 0;
};

std::string OffsetText(int64_t seconds) {
  if (seconds == 0) return "Z";
  const std::string clock = ClockText(std::abs(seconds));
  return (seconds < 0 ? "-" : "+") + (seconds % 60 == 0 ? clock.substr(0, 5) : clock);
}

/// The engine's infinite dates and timestamps are the ends of their range.
template <typename Integer>
const char* InfinityText(Integer value) {
  if (value == std::numeric_limits<Integer>::max()) return "infinity";
  return value <= -std::numeric_limits<Integer>::max() ? "-infinity" : nullptr;
}

std::string TimestampText(int64_t value, const arrow::TimestampType& type, char separator) {
  if (const char* infinity = InfinityText(value)) return infinity;
  constexpr int64_t kSecondsPerDay = kMsPerDay / 1000;
  const int64_t per_second = UnitsPerSecond(type.unit());
  const int64_t nanos =
      (((value % per_second) + per_second) % per_second) * (kNanosPerSecond / per_second);
  const int64_t seconds = FloorDivide(value, per_second);
  const bool zoned = !type.timezone().empty();
  const int64_t offset = zoned ? Zone::OffsetSeconds(type.timezone(), seconds) : 0;
  const int64_t days = FloorDivide(seconds + offset, kSecondsPerDay);
  return FormatDate(days) + separator + ClockText(seconds + offset - (days * kSecondsPerDay)) +
         Fraction(nanos) + (zoned ? OffsetText(offset) : "");
}

std::string DurationText(int64_t value, int64_t per_second) {
  return (value < 0 ? "-" : "") + ClockText(std::abs(value / per_second)) +
         Fraction(std::abs(value % per_second) * (kNanosPerSecond / per_second));
}

std::string IntervalText(const arrow::MonthDayNanoIntervalType::MonthDayNanos& interval) {
  std::vector<std::string> parts;
  if (interval.months != 0) parts.push_back(Count(interval.months, "month"));
  if (interval.days != 0) parts.push_back(Count(interval.days, "day"));
  if (interval.nanoseconds != 0 || parts.empty()) {
    parts.push_back(DurationText(interval.nanoseconds, kNanosPerSecond));
  }
  return Join(parts, " ");
}

/// Where a value really lies, if its array only wraps another.
struct Place {
  const arrow::Array* array;
  int64_t index;
};

Place Unwrapped(const arrow::Array& array, int64_t index) {
  if (array.type_id() == Type::DICTIONARY && !array.IsNull(index)) {
    const auto& encoded = static_cast<const arrow::DictionaryArray&>(array);
    return Unwrapped(*encoded.dictionary(), encoded.GetValueIndex(index));
  }
  if (array.type_id() == Type::SPARSE_UNION) {
    const auto& choice = static_cast<const arrow::SparseUnionArray&>(array);
    return Unwrapped(*choice.field(choice.child_id(index)), index);
  }
  if (array.type_id() == Type::EXTENSION) {
    return Unwrapped(*static_cast<const arrow::ExtensionArray&>(array).storage(), index);
  }
  return {&array, index};
}

template <typename List>
void AppendList(const arrow::Array& array, int64_t index, std::string& json) {
  const auto& list = static_cast<const List&>(array);
  json += '[';
  for (int64_t i = 0; i < list.value_length(index); ++i) {
    if (i > 0) json += ',';
    AppendJson(*list.values(), list.value_offset(index) + i, json);
  }
  json += ']';
}

void AppendMap(const arrow::MapArray& map, int64_t index, std::string& json) {
  json += '{';
  for (int64_t i = 0; i < map.value_length(index); ++i) {
    if (i > 0) json += ',';
    std::string key;
    AppendText(*map.keys(), map.value_offset(index) + i, OutputFormat::kJson, key);
    json += QuoteJson(key) + ':';
    AppendJson(*map.items(), map.value_offset(index) + i, json);
  }
  json += '}';
}

/// A variant arrives as a plain struct, so one that only looks like it gives nothing.
std::optional<std::string> VariantJson(const arrow::StructArray& parts, int64_t index) {
  static const auto variant_type = ToArrowType({.id = TypeId::kVariant});
  if (!parts.type()->Equals(*variant_type)) return std::nullopt;
  try {
    std::string json =
        VariantToJson({BytesAt(*parts.field(0), index), BytesAt(*parts.field(1), index)});
    return IsUtf8(json) ? std::optional(std::move(json)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void AppendStruct(const arrow::StructArray& fields, int64_t index, std::string& json) {
  if (const std::optional<std::string> variant = VariantJson(fields, index)) {
    json += *variant;
    return;
  }
  json += '{';
  for (int i = 0; i < fields.num_fields(); ++i) {
    if (i > 0) json += ',';
    // The fields of a tuple have no names.
    const std::string& name = fields.type()->field(i)->name();
    json += QuoteJson(name.empty() ? Format("col{}", i + 1) : name) + ':';
    AppendJson(*fields.field(i), index, json);
  }
  json += '}';
}

/// False if the value is not nested.
bool AppendNested(const arrow::Array& array, int64_t index, std::string& json) {
  switch (array.type_id()) {
    case Type::LIST:
      AppendList<arrow::ListArray>(array, index, json);
      return true;
    case Type::LARGE_LIST:
      AppendList<arrow::LargeListArray>(array, index, json);
      return true;
    case Type::FIXED_SIZE_LIST:
      AppendList<arrow::FixedSizeListArray>(array, index, json);
      return true;
    case Type::MAP:
      AppendMap(static_cast<const arrow::MapArray&>(array), index, json);
      return true;
    case Type::STRUCT:
      AppendStruct(static_cast<const arrow::StructArray&>(array), index, json);
      return true;
    default:
      return false;
  }
}

/// False if the value is no integer.
bool AppendAnyInteger(const arrow::Array& array, int64_t index, std::string& text) {
  using Append = void (*)(const arrow::Array&, int64_t, std::string&);
  // In the order of arrow::Type.
  constexpr std::array<Append, 8> kAppend = {AppendInteger<uint8_t>,  AppendInteger<int8_t>,
                                             AppendInteger<uint16_t>, AppendInteger<int16_t>,
                                             AppendInteger<uint32_t>, AppendInteger<int32_t>,
                                             AppendInteger<uint64_t>, AppendInteger<int64_t>};
  static_assert(Type::INT64 - Type::UINT8 + 1 == kAppend.size());
  if (!arrow::is_integer(array.type_id())) return false;
  kAppend.at(array.type_id() - Type::UINT8)(array, index, text);
  return true;
}

std::string OtherText(const arrow::Array& array, int64_t index, OutputFormat format) {
  const arrow::DataType& type = *array.type();
  switch (type.id()) {
    case Type::BOOL:
      return static_cast<const arrow::BooleanArray&>(array).Value(index) ? "true" : "false";
    case Type::FLOAT:
    case Type::DOUBLE:
    case Type::DECIMAL128:
      return NumberText(array, index);
    case Type::BINARY:
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return format == OutputFormat::kTable ? "0x" + arrow::HexEncode(BytesAt(array, index))
                                            : arrow::util::base64_encode(BytesAt(array, index));
    case Type::DATE32: {
      const auto days = ValueAt<int32_t>(array, index);
      return InfinityText(days) ? InfinityText(days) : FormatDate(days);
    }
    case Type::TIMESTAMP:
      return TimestampText(ValueAt<int64_t>(array, index),
                           static_cast<const arrow::TimestampType&>(type),
                           format == OutputFormat::kTable ? ' ' : 'T');
    case Type::TIME64:
      return DurationText(ValueAt<int64_t>(array, index),
                          UnitsPerSecond(static_cast<const arrow::TimeType&>(type).unit()));
    case Type::INTERVAL_MONTH_DAY_NANO:
      return IntervalText(
          static_cast<const arrow::MonthDayNanoIntervalArray&>(array).GetValue(index));
    default:
      return Unwrap(array.GetScalar(index))->ToString();
  }
}

bool IsText(Type::type id) { return arrow::is_string(id) || id == Type::STRING_VIEW; }

/// Whether JSON takes the value's text without quotes.
bool IsBare(const arrow::Array& array, int64_t index) {
  const Type::type id = array.type_id();
  if (id == Type::FLOAT) return std::isfinite(ValueAt<float>(array, index));
  if (id == Type::DOUBLE) return std::isfinite(ValueAt<double>(array, index));
  return id == Type::BOOL || arrow::is_integer(id) || arrow::is_decimal(id);
}

}  // namespace

bool IsNullAt(const arrow::Array& array, int64_t index) {
  const Place place = Unwrapped(array, index);
  return place.array->IsNull(place.index);
}

void AppendText(const arrow::Array& array, int64_t index, OutputFormat format, std::string& text) {
  const auto [values, at] = Unwrapped(array, index);
  if (IsText(values->type_id())) {
    text += BytesAt(*values, at);
  } else if (!AppendAnyInteger(*values, at, text) && !AppendNested(*values, at, text)) {
    text += OtherText(*values, at, format);
  }
}

void AppendJson(const arrow::Array& array, int64_t index, std::string& json) {
  const auto [values, at] = Unwrapped(array, index);
  if (values->IsNull(at)) {
    json += "null";
  } else if (IsText(values->type_id())) {
    json += QuoteJson(BytesAt(*values, at));
  } else if (IsBare(*values, at)) {
    AppendText(*values, at, OutputFormat::kJson, json);
  } else if (!AppendNested(*values, at, json)) {
    json += QuoteJson(OtherText(*values, at, OutputFormat::kJson));
  }
}

}  // namespace silt
