#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <string>

namespace silt {

enum class OutputFormat { kTable, kCsv, kJson };

/// Appends a value that is not null as text, unquoted. A nested value is JSON.
void AppendText(const arrow::Array& array, int64_t index, OutputFormat format, std::string& text);
void AppendJson(const arrow::Array& array, int64_t index, std::string& json);

/// Unlike Array::IsNull, this looks into dictionaries and unions.
bool IsNullAt(const arrow::Array& array, int64_t index);

}  // namespace silt
