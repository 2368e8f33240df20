#include "engine/spark/variant.h"

#include <arrow/util/base64.h>
#include <arrow/util/decimal.h>
#include <arrow/util/string.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <vector>

#include "base/format.h"
#include "base/text.h"
#include "base/time.h"
#include "engine/spark/digits.h"
#include "silt/error.h"

namespace silt {
namespace {

enum BasicType : uint8_t { kPrimitive, kShortString, kObject, kArray };

enum Primitive : uint8_t {
  kNull,
  kTrue,
  kFalse,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kDouble,
  kDecimal4,
  kDecimal8,
  kDecimal16,
  kDate,
  kTimestamp,
  kTimestampNtz,
  kFloat,
  kBinary,
  kString,
  kUuid = 20,
};

constexpr size_t kMaxShortString = 63;
constexpr int kMaxPrecision = 38;

// Writing.

size_t BytesFor(size_t value) { return std::max<size_t>((std::bit_width(value) + 7) / 8, 1); }

void AppendInteger(uint64_t value, size_t size, std::string& out) {
  for (size_t i = 0; i < size; ++i) out += static_cast<char>(value >> (8 * i));
}

std::string Header(BasicType basic, size_t info) {
  return {static_cast<char>((info << 2) | basic)};
}

std::string EncodeFixed(Primitive type, uint64_t bits, size_t size) {
  std::string value = Header(kPrimitive, type);
  AppendInteger(bits, size, value);
  return value;
}

/// Empty for a number that needs an exponent or more than 38 digits.
std::optional<std::string> EncodeDecimal(const std::string& text) {
  arrow::Decimal128 digits;
  int32_t precision = 0;
  int32_t scale = 0;
  if (text.find_first_of("eE") != std::string::npos ||
      !arrow::Decimal128::FromString(text, &digits, &precision, &scale).ok() ||
      std::max(precision, scale) > kMaxPrecision) {
    return std::nullopt;
  }
  const int width = std::max(precision, scale);
  const int step = (width > 9) + (width > 18);
  std::string value = EncodeFixed(static_cast<Primitive>(kDecimal4 + step), scale, 1);
  AppendInteger(digits.low_bits(), step == 0 ? 4 : 8, value);
  if (step == 2) AppendInteger(digits.high_bits(), 8, value);
  return value;
}

/// Takes the events of nlohmann's parser.
class Encoder {
 public:
  bool null() { return Add(Header(kPrimitive, kNull)); }
  bool boolean(bool value) { return Add(Header(kPrimitive, value ? kTrue : kFalse)); }

  bool number_integer(int64_t value) {
    const int step = (value != static_cast<int8_t>(value)) +
                     (value != static_cast<int16_t>(value)) +
                     (value != static_cast<int32_t>(value));
    return Add(EncodeFixed(static_cast<Primitive>(kInt8 + step), value, size_t{1} << step));
  }
  bool number_unsigned(uint64_t value) {
    if (value <= INT64_MAX) return number_integer(static_cast<int64_t>(value));
    return Add(*EncodeDecimal(std::to_string(value)));
  }
  bool number_float(double value, const std::string& text) {
    return Add(
        EncodeDecimal(text).value_or(EncodeFixed(kDouble, std::bit_cast<uint64_t>(value), 8)));
  }

  bool string(const std::string& text) {
    const bool is_short = text.size() <= kMaxShortString;
    return Add(
        (is_short ? Header(kShortString, text.size()) : EncodeFixed(kString, text.size(), 4)) +
        text);
  }
  static bool binary(const nlohmann::json::binary_t&) { return false; }

  bool start_object(size_t) { return Open(); }
  bool start_array(size_t) { return Open(); }
  bool end_object() { return Close(kObject); }
  bool end_array() { return Close(kArray); }

  bool key(const std::string& name) {
    const auto [entry, is_new] = ids_.emplace(name, names_.size());
    if (is_new) names_.push_back(entry->first);
    open_.back().next_id = entry->second;
    return true;
  }

  static bool parse_error(size_t position, const std::string&, const std::exception&) {
    throw Error(ErrorKind::kInvalidInput, Format("the text is not valid JSON at byte {}", position),
                "try_parse_json gives NULL instead");
  }

  Variant Finish() {
    std::string names;
    for (const std::string_view name : names_) names += name;
    const size_t size = BytesFor(std::max(names.size(), names_.size()));
    std::string metadata = {static_cast<char>(1 | ((size - 1) << 6))};
    AppendInteger(names_.size(), size, metadata);
    size_t offset = 0;
    for (const std::string_view name : names_) {
      AppendInteger(offset, size, metadata);
      offset += name.size();
    }
    AppendInteger(offset, size, metadata);
    return {metadata + names, std::move(open_[0].data)};
  }

 private:
  struct Entry {
    size_t id;
    size_t offset;
  };
  struct Container {
    std::vector<Entry> entries;
    std::string data;
    size_t next_id = 0;
  };

  bool Add(const std::string& value) {
    Container& container = open_.back();
    container.entries.push_back({container.next_id, container.data.size()});
    container.data += value;
    return true;
  }

  bool Open() {
    if (open_.size() > kMaxVariantDepth) {
      throw Error(ErrorKind::kInvalidInput,
                  Format("the JSON nests more than {} deep", kMaxVariantDepth));
    }
    open_.emplace_back();
    return true;
  }

  void SortFields(std::vector<Entry>& fields) const {
    std::ranges::sort(fields, {}, [&](const Entry& field) { return names_[field.id]; });
    const auto repeated = std::ranges::adjacent_find(fields, {}, &Entry::id);
    if (repeated == fields.end()) return;
    throw Error(ErrorKind::kInvalidInput,
                Format("a JSON object has the key '{}' twice", names_[repeated->id]));
  }

  bool Close(BasicType type) {
    Container container = std::move(open_.back());
    open_.pop_back();
    std::vector<Entry>& entries = container.entries;
    size_t id_size = 0;
    if (type == kObject) {
      SortFields(entries);
      id_size = entries.empty() ? 1 : BytesFor(std::ranges::max(entries, {}, &Entry::id).id);
    }
    const size_t is_large = entries.size() > UINT8_MAX ? 1 : 0;
    const size_t offset_size = BytesFor(container.data.size());
    const size_t flags = type == kObject ? (is_large << 2) | (id_size - 1) : is_large;
    std::string value = Header(type, (flags << 2) | (offset_size - 1));
    AppendInteger(entries.size(), is_large != 0 ? 4 : 1, value);
    for (const Entry& entry : entries) AppendInteger(entry.id, id_size, value);
    for (const Entry& entry : entries) AppendInteger(entry.offset, offset_size, value);
    AppendInteger(container.data.size(), offset_size, value);
    return Add(value + container.data);
  }

  std::vector<Container> open_{1};
  std::map<std::string, size_t> ids_;
  std::vector<std::string_view> names_;
};

// Reading.

[[noreturn]] void ThrowMalformed() {
  throw Error(ErrorKind::kDamaged, "a variant value is malformed");
}

std::string_view Slice(std::string_view bytes, size_t start, size_t size) {
  if (start > bytes.size() || size > bytes.size() - start) ThrowMalformed();
  return bytes.substr(start, size);
}

uint64_t UnsignedAt(std::string_view bytes, size_t start, size_t size) {
  uint64_t value = 0;
  std::ranges::copy(Slice(bytes, start, size), reinterpret_cast<char*>(&value));
  return value;
}

int64_t SignedAt(std::string_view bytes, size_t start, size_t size) {
  const size_t unused_bits = 64 - (8 * size);
  return static_cast<int64_t>(UnsignedAt(bytes, start, size) << unused_bits) >> unused_bits;
}

BasicType BasicTypeOf(std::string_view value) {
  return static_cast<BasicType>(UnsignedAt(value, 0, 1) & 3);
}

size_t InfoOf(std::string_view value) { return UnsignedAt(value, 0, 1) >> 2; }

std::string_view NameOf(std::string_view metadata, size_t id) {
  const size_t header = UnsignedAt(metadata, 0, 1);
  const size_t size = (header >> 6) + 1;
  const size_t count = UnsignedAt(metadata, 1, size);
  if ((header & 15) != 1 || id >= count) ThrowMalformed();
  const size_t start = UnsignedAt(metadata, 1 + ((id + 1) * size), size);
  const size_t end = UnsignedAt(metadata, 1 + ((id + 2) * size), size);
  return Slice(metadata, 1 + ((count + 2) * size) + start, end - start);
}

/// An object or an array.
class Members {
 public:
  explicit Members(VariantView variant) : variant_(variant) {
    const size_t info = InfoOf(variant.value);
    const bool is_object = BasicTypeOf(variant.value) == kObject;
    ids_start_ = (info & (is_object ? 16 : 4)) != 0 ? 5 : 2;
    id_size_ = is_object ? ((info >> 2) & 3) + 1 : 0;
    offset_size_ = (info & 3) + 1;
    count_ = UnsignedAt(variant.value, 1, ids_start_ - 1);
    offsets_start_ = ids_start_ + (count_ * id_size_);
    data_ = Slice(variant.value, offsets_start_ + ((count_ + 1) * offset_size_), Offset(count_));
  }

  size_t count() const { return count_; }
  /// In bytes, the header included.
  size_t size() const { return data_.end() - variant_.value.begin(); }
  std::string_view Name(size_t index) const {
    return NameOf(variant_.metadata,
                  UnsignedAt(variant_.value, ids_start_ + (index * id_size_), id_size_));
  }
  /// Runs on to the container's end.
  VariantView At(size_t index) const {
    return {variant_.metadata, Slice(data_, Offset(index), data_.size() - Offset(index))};
  }

 private:
  size_t Offset(size_t index) const {
    return UnsignedAt(variant_.value, offsets_start_ + (index * offset_size_), offset_size_);
  }

  VariantView variant_;
  size_t count_;
  size_t id_size_;
  size_t offset_size_;
  size_t ids_start_;
  size_t offsets_start_;
  std::string_view data_;
};

size_t SizeOf(VariantView variant) {
  constexpr std::array<size_t, kUuid + 1> kPayloads = {0, 0, 0, 1, 2, 4, 8, 8, 5, 9, 17,
                                                       4, 8, 8, 4, 4, 4, 8, 8, 8, 16};
  const size_t info = InfoOf(variant.value);
  if (BasicTypeOf(variant.value) == kShortString) return 1 + info;
  if (BasicTypeOf(variant.value) != kPrimitive) return Members(variant).size();
  if (info >= kPayloads.size()) ThrowMalformed();
  const bool has_length = info == kBinary || info == kString;
  return 1 + kPayloads[info] + (has_length ? UnsignedAt(variant.value, 1, 4) : 0);
}

std::string WithoutFinalZeros(std::string text) {
  if (text.find('.') == std::string::npos) return text;
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

std::string DecimalText(std::string_view value, size_t size) {
  const arrow::Decimal128 digits =
      size == 16 ? arrow::Decimal128(SignedAt(value, 10, 8), UnsignedAt(value, 2, 8))
                 : arrow::Decimal128(SignedAt(value, 2, size));
  const size_t scale = UnsignedAt(value, 1, 1);
  std::string text = digits.ToIntegerString();
  const size_t sign = digits.IsNegative() ? 1 : 0;
  if (text.size() - sign <= scale) text.insert(sign, scale + 1 + sign - text.size(), '0');
  return WithoutFinalZeros(text.insert(text.size() - scale, "."));
}

std::string UuidText(std::string_view bytes) {
  std::string text = ToLower(arrow::HexEncode(bytes));
  for (const size_t position : {8, 13, 18, 23}) text.insert(position, "-");
  return text;
}

struct ScalarText {
  std::string text;
  bool is_quoted = false;
};

ScalarText FloatingText(double value, bool is_float) {
  return {FormatLikeJava(value, is_float), !std::isfinite(value)};
}

ScalarText TextOfScalar(std::string_view value) {
  const size_t info = InfoOf(value);
  if (BasicTypeOf(value) == kShortString) return {std::string(Slice(value, 1, info)), true};
  if (info >= kInt8 && info <= kInt64) {
    return {std::to_string(SignedAt(value, 1, size_t{1} << (info - kInt8)))};
  }
  if (info >= kDecimal4 && info <= kDecimal16) {
    return {DecimalText(value, size_t{4} << (info - kDecimal4))};
  }
  switch (info) {
    case kNull:
      return {"null"};
    case kTrue:
      return {"true"};
    case kFalse:
      return {"false"};
    case kDouble:
      return FloatingText(std::bit_cast<double>(UnsignedAt(value, 1, 8)), false);
    case kFloat:
      return FloatingText(std::bit_cast<float>(static_cast<uint32_t>(UnsignedAt(value, 1, 4))),
                          true);
    case kDate:
      return {FormatDate(SignedAt(value, 1, 4)), true};
    case kTimestamp:
    case kTimestampNtz:
      return {WithoutFinalZeros(FormatTimestamp(SignedAt(value, 1, 8), ' ', 6)) +
                  (info == kTimestamp ? "+00:00" : ""),
              true};
    case kBinary:
      return {arrow::util::base64_encode(Slice(value, 5, UnsignedAt(value, 1, 4))), true};
    case kString:
      return {std::string(Slice(value, 5, UnsignedAt(value, 1, 4))), true};
    case kUuid:
      return {UuidText(Slice(value, 1, 16)), true};
    default:
      throw Error(ErrorKind::kUnsupported, Format("a variant holds the unknown type {}", info));
  }
}

std::string JsonString(std::string_view text) {
  try {
    return nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    ThrowMalformed();
  }
}

/// `budget` counts values: offsets that overlap could make a few bytes print without end.
void AppendJson(VariantView variant, int depth, size_t& budget, std::string& json) {
  const BasicType type = BasicTypeOf(variant.value);
  if (depth > kMaxVariantDepth || budget-- == 0) ThrowMalformed();
  if (type != kObject && type != kArray) {
    const ScalarText scalar = TextOfScalar(variant.value);
    json += scalar.is_quoted ? JsonString(scalar.text) : scalar.text;
    return;
  }
  const Members members(variant);
  json += type == kObject ? '{' : '[';
  for (size_t i = 0; i < members.count(); ++i) {
    if (i > 0) json += ',';
    if (type == kObject) json += JsonString(members.Name(i)) + ':';
    AppendJson(members.At(i), depth + 1, budget, json);
  }
  json += type == kObject ? '}' : ']';
}

struct PathStep {
  std::string_view name;
  std::optional<size_t> index;
};

/// Empty if `path` does not start with a step.
std::optional<PathStep> TakeStep(std::string_view& path) {
  const std::string_view rest = path;
  if (rest.starts_with('.')) {
    const size_t end = std::min(rest.find_first_of(".[", 1), rest.size());
    path.remove_prefix(end);
    return end > 1 ? std::optional(PathStep{rest.substr(1, end - 1)}) : std::nullopt;
  }
  const bool is_quoted = rest.starts_with("['") || rest.starts_with("[\"");
  const size_t end = is_quoted ? rest.find(std::string{rest[1], ']'}, 2) : rest.find(']');
  if (!rest.starts_with('[') || end == std::string_view::npos) return std::nullopt;
  path.remove_prefix(end + (is_quoted ? 2 : 1));
  if (is_quoted) return PathStep{rest.substr(2, end - 2)};
  const auto index = ParseNumber<size_t>(rest.substr(1, end - 1));
  return index ? std::optional(PathStep{.index = index}) : std::nullopt;
}

std::optional<VariantView> Follow(VariantView variant, const PathStep& step) {
  if (BasicTypeOf(variant.value) != (step.index ? kArray : kObject)) return std::nullopt;
  const Members members(variant);
  if (step.index) {
    return *step.index < members.count() ? std::optional(members.At(*step.index)) : std::nullopt;
  }
  for (size_t i = 0; i < members.count(); ++i) {
    if (members.Name(i) == step.name) return members.At(i);
  }
  return std::nullopt;
}

}  // namespace

Variant VariantFromJson(std::string_view json) {
  Encoder encoder;
  // Spark ignores what follows the first value.
  nlohmann::json::sax_parse(json, &encoder, nlohmann::json::input_format_t::json, false);
  return encoder.Finish();
}

std::string VariantToJson(VariantView variant) {
  std::string json;
  size_t budget = variant.value.size();
  AppendJson(variant, 0, budget, json);
  return json;
}

std::optional<std::string> VariantToText(VariantView variant) {
  if (BasicTypeOf(variant.value) >= kObject) return VariantToJson(variant);
  if (BasicTypeOf(variant.value) == kPrimitive && InfoOf(variant.value) == kNull)
    return std::nullopt;
  std::string text = TextOfScalar(variant.value).text;
  JsonString(text);  // Refuses what is not UTF-8.
  return text;
}

std::optional<VariantView> FindInVariant(VariantView variant, std::string_view path) {
  std::optional<VariantView> found = variant;
  std::string_view rest = path.substr(path.starts_with('$') ? 1 : 0);
  for (bool is_valid = path.starts_with('$'); !is_valid || !rest.empty();) {
    const auto step = is_valid ? TakeStep(rest) : std::nullopt;
    if (!step) {
      throw Error(ErrorKind::kInvalidInput, Format("'{}' is not a variant path", path),
                  "Write it like $.name[0]['other name']");
    }
    if (found) found = Follow(*found, *step);
  }
  if (found) found->value = Slice(found->value, 0, SizeOf(*found));
  return found;
}

std::vector<std::pair<std::optional<std::string_view>, VariantView>> MembersOf(
    VariantView variant) {
  std::vector<std::pair<std::optional<std::string_view>, VariantView>> found;
  const BasicType type = BasicTypeOf(variant.value);
  if (type < kObject) return found;
  const Members members(variant);
  for (size_t i = 0; i < members.count(); ++i) {
    VariantView member = members.At(i);
    member.value = Slice(member.value, 0, SizeOf(member));
    found.emplace_back(type == kObject ? std::optional(members.Name(i)) : std::nullopt, member);
  }
  return found;
}

std::string_view KindOf(VariantView variant) {
  constexpr std::array<std::string_view, kString + 1> kNames = {
      "VOID",      "BOOLEAN",       "BOOLEAN", "BIGINT",  "BIGINT",  "BIGINT",
      "BIGINT",    "DOUBLE",        "DECIMAL", "DECIMAL", "DECIMAL", "DATE",
      "TIMESTAMP", "TIMESTAMP_NTZ", "FLOAT",   "BINARY",  "STRING"};
  const BasicType type = BasicTypeOf(variant.value);
  if (type >= kObject) return type == kObject ? "OBJECT" : "ARRAY";
  const size_t info = InfoOf(variant.value);
  return kNames.at(type == kShortString ? kString : std::min<size_t>(info, kString));
}

}  // namespace silt
