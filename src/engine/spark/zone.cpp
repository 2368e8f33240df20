#include "engine/spark/zone.h"

#include <unicode/basictz.h>
#include <unicode/locid.h>
#include <unicode/tztrans.h>

#include <algorithm>
#include <map>

#include "base/format.h"
#include "base/text.h"
#include "base/time.h"
#include "silt/error.h"

namespace silt {
namespace {

/// In seconds, from +h, +hh:mm, +hhmm or +hh:mm:ss, perhaps after UTC.
std::optional<int64_t> ParseOffset(std::string_view name) {
  if (name == "Z") return 0;
  for (const std::string_view prefix : {"UTC", "GMT", "UT"}) {
    if (name == prefix) return 0;
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (!name.starts_with('+') && !name.starts_with('-')) return std::nullopt;
  std::string digits(name.substr(1));
  if (digits.find(':') == std::string::npos && (digits.size() == 4 || digits.size() == 6)) {
    for (size_t at = digits.size() - 2; at > 0; at -= 2) digits.insert(at, ":");
  }
  int64_t seconds = 0;
  int64_t unit = 3600;
  for (const std::string& part : Split(digits, ':')) {
    const std::optional<uint8_t> number = ParseNumber<uint8_t>(part);
    if (!number || part.size() > 2 || *number > 59 || unit == 0) return std::nullopt;
    seconds += *number * unit;
    unit /= 60;
  }
  if (seconds > int64_t{18} * 3600) return std::nullopt;
  return name[0] == '-' ? -seconds : seconds;
}

UDate ToMillis(int64_t micros) { return static_cast<UDate>(FloorDivide(micros, 1000)); }

}  // namespace

struct Zone::Rules {
  std::unique_ptr<icu::TimeZone> zone;
  const icu::BasicTimeZone& basic() const { return dynamic_cast<const icu::BasicTimeZone&>(*zone); }
};

Zone::Zone() = default;
Zone::~Zone() = default;

const Zone* Zone::Find(std::string_view name) {
  thread_local std::map<std::string, std::unique_ptr<Zone>, std::less<>> zones;
  if (const auto known = zones.find(name); known != zones.end()) return known->second.get();
  std::unique_ptr<Zone> zone(new Zone());
  if (const std::optional<int64_t> seconds = ParseOffset(name)) {
    zone->offset_ = *seconds * kMicrosPerSecond;
  } else {
    zone->rules_ = std::make_unique<Rules>();
    zone->rules_->zone.reset(icu::TimeZone::createTimeZone(icu::UnicodeString::fromUTF8(name)));
    if (*zone->rules_->zone == icu::TimeZone::getUnknown()) return nullptr;
    zone->until_ = zone->from_;
  }
  return zones.emplace(name, std::move(zone)).first->second.get();
}

const Zone& Zone::Named(std::string_view name) {
  if (const Zone* zone = Find(name)) return *zone;
  throw Error(ErrorKind::kInvalidInput, Format("'{}' is no time zone", name),
              "Write it like 'Asia/Kolkata' or '+05:30'");
}

std::optional<int64_t> Zone::fixed_offset() const {
  return rules_ ? std::nullopt : std::optional(offset_);
}

int64_t Zone::OffsetAt(int64_t instant) const {
  if (!rules_ || (instant >= from_ && instant < until_)) return offset_;
  const icu::BasicTimeZone& zone = rules_->basic();
  const UDate time = ToMillis(instant);
  int32_t standard = 0;
  int32_t summer = 0;
  UErrorCode status = U_ZERO_ERROR;
  zone.getOffset(time, 0, standard, summer, status);
  offset_ = int64_t{standard + summer} * 1000;
  icu::TimeZoneTransition change;
  const auto changed = [&] {
    return static_cast<int64_t>(std::clamp(change.getTime(), -9e15, 9e15)) * 1000;
  };
  from_ = zone.getPreviousTransition(time, 1, change) != 0 ? changed() : INT64_MIN;
  until_ = zone.getNextTransition(time, 0, change) != 0 ? changed() : INT64_MAX;
  return offset_;
}

int64_t Zone::ToInstant(int64_t local, std::optional<int64_t> preferred) const {
  if (!rules_) return local - offset_;
  if (preferred && OffsetAt(local - *preferred) == *preferred) return local - *preferred;
  const int64_t before = OffsetAt(local - kMicrosPerDay);
  const int64_t there = OffsetAt(local - before);
  const bool is_past_change = there != before && OffsetAt(local - there) == there;
  return local - (is_past_change ? there : before);
}

std::string Zone::DisplayName(int64_t instant, bool in_full) const {
  std::string name;
  if (rules_) {
    int32_t standard = 0;
    int32_t summer = 0;
    UErrorCode status = U_ZERO_ERROR;
    rules_->zone->getOffset(ToMillis(instant), 0, standard, summer, status);
    icu::UnicodeString text;
    rules_->zone
        ->getDisplayName(static_cast<UBool>(summer != 0),
                         in_full ? icu::TimeZone::LONG : icu::TimeZone::SHORT, icu::Locale::getUS(),
                         text)
        .toUTF8String(name);
  } else if (offset_ == 0) {
    name = in_full ? "Coordinated Universal Time" : "UTC";
  }
  // Java has abbreviations where ICU falls back on the offset.
  if (name.empty() || name.starts_with("GMT")) {
    throw Error(ErrorKind::kUnsupported, "the date pattern 'z' has no name for this time zone",
                "Use VV for its identifier, or XXX for its offset");
  }
  return name;
}

}  // namespace silt
