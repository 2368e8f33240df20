#pragma once

#include <optional>
#include <string_view>

namespace silt {

/// An ingest keeps its positions under the application ids "<prefix><its id>/<part>".
inline constexpr std::string_view kIngestPrefix = "silt.ingest/";

/// The id of the ingest whose position `app_id` is a part of, if it is one.
inline std::optional<std::string_view> IngestOf(std::string_view app_id) {
  if (!app_id.starts_with(kIngestPrefix)) return std::nullopt;
  app_id.remove_prefix(kIngestPrefix.size());
  return app_id.substr(0, app_id.rfind('/'));
}

}  // namespace silt
