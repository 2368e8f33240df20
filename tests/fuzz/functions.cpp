// The parsers within SQL's functions: of JSON and its paths, dates, numbers, URLs and formats.

#include "functions.h"

#include <stdexcept>

#include "engine/spark/kernels/kernel.h"

namespace silt {
namespace {

constexpr std::array kCalls = {
    "silt_get_json_object($1, $2)",
    "silt_schema_of_json($1 || $2)",
    "silt_from_json($1, NULL::STRUCT(a DECIMAL(5,2)[], b MAP(VARCHAR, TIMESTAMPTZ), c BLOB, d "
    "FLOAT), 'CET', '', $2, '', false)",
    "silt_parse_time($1, $2, 'America/New_York', false)",
    "silt_format_time(silt_to_instant($1, 'CET', false), $2, 'CET')",
    "silt_parse_url($1, $2, false) || silt_url_decode($1, false)",
    "silt_to_number($1, $2, false)",
    "silt_to_char($1, $2)",
    "silt_format_number($1, $2)",
    "silt_format_string($2, ['f' || $1, 's' || $1, 'i-7', NULL])",
    "(silt_unhex($1), TRY_CAST($2 AS DECIMAL(20,5)), TRY_CAST($2 AS FLOAT), silt_unbase64($1, "
    "false))",
    "silt_replace(left($1, 20), left($2, 12), $1)",
};

}  // namespace

void FuzzFunctions(std::string_view input) {
  static duckdb::DuckDB database(nullptr);
  static duckdb::Connection connection(database);
  static const auto statements = [] {
    duckdb::ExtensionLoader loader(*database.instance, "silt");
    Kernels kernels(loader);
    for (const auto add :
         {AddCasts, AddEncodings, AddJsonReaders, AddNumberFormats, AddRegularExpressions, AddTime})
      add(kernels);
    std::vector<duckdb::unique_ptr<duckdb::PreparedStatement>> prepared;
    for (const std::string call : kCalls) {
      prepared.push_back(connection.Prepare("SELECT " + call));
      if (prepared.back()->HasError()) throw std::logic_error(prepared.back()->GetError());
    }
    return prepared;
  }();
  const size_t end = input.find('\n');
  if (end == std::string_view::npos || end == 0 ||
      !duckdb::Value::StringIsValid(&input[1], input.size() - 1))
    return;
  duckdb::vector<duckdb::Value> values = {std::string(input.substr(1, end - 1)),
                                          std::string(input.substr(end + 1))};
  const auto result =
      statements[static_cast<uint8_t>(input[0]) % statements.size()]->Execute(values, false);
  const auto type =
      result->HasError() ? result->GetErrorType() : duckdb::ExceptionType::INVALID_INPUT;
  // A standard exception, such as that of a bad index, has the type INVALID.
  if (type == duckdb::ExceptionType::INVALID || type == duckdb::ExceptionType::INTERNAL)
    throw std::logic_error(result->GetError());
}

}  // namespace silt
