#pragma once

#include <arrow/type_fwd.h>

#include <string>
#include <string_view>

#include "protocol/literal.h"
#include "protocol/schema.h"

// The only ways in which a name, a value or a type enters the text of a query.
namespace silt {

std::string QuoteName(std::string_view name);
std::string QuoteString(std::string_view text);
/// A constant expression with exactly that value and type.
std::string QuoteValue(const Literal& value, const DataType& type);
/// The same for any scalar that has a Delta type, nested ones too.
std::string QuoteValue(const arrow::Scalar& value);
/// DuckDB's spelling. A variant is STRUCT(metadata BLOB, value BLOB); lengths are left out.
std::string QuoteType(const DataType& type);

/// Where DuckDB and Spark read the same text in two ways.
enum class Ambiguity : char { kDoubleQuotes = 'q', kColon = 'c' };
inline constexpr std::string_view kMarkStart = "/*<";
inline constexpr std::string_view kMarkEnd = "/*>*/";
/// `first`, marked so that `second` takes its place if it does not bind: see engine/readings.h.
std::string Either(Ambiguity topic, std::string_view first, std::string_view second);

/// Ends the name of the variable that holds a declared variable's default.
inline constexpr const char* kVariableDefault = "$default";

}  // namespace silt
