#pragma once

#include <duckdb.hpp>

#include <optional>
#include <string>
#include <string_view>

// DuckDB's errors, in the user's terms.
namespace silt {

/// The byte of the query at which it failed, if it says.
std::optional<size_t> PositionOf(const duckdb::ErrorData& error);
/// The name, quoted or not, that starts at `position`; else one character.
std::string_view WordAt(std::string_view text, size_t position);

/// With Spark's names for types, only suggestions that are close, and no excerpt.
std::string Reworded(const duckdb::ErrorData& error);
/// The line of `written` that stands for the place of the error in `translated`, and a pointer.
/// Empty if the place is not known.
std::string Excerpt(const duckdb::ErrorData& error, std::string_view translated,
                    std::string_view written);

}  // namespace silt
