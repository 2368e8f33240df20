#include "cli/printer.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <set>

#include "base/batches.h"
#include "base/format.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/signals.h"
#include "display/table_layout.h"
#include "protocol/json.h"

namespace silt {
namespace {

constexpr size_t kWriteBytes = size_t{1} << 16;

/// Calls `take(columns, row)` for each of the first `limit` rows and `batch_done` after each batch.
int64_t ForEachRow(arrow::RecordBatchReader& rows, std::optional<int64_t> limit,
                   const std::function<void(const arrow::ArrayVector&, int64_t)>& take,
                   const std::function<void()>& batch_done) {
  int64_t count = 0;
  while (const Batch batch = NextBatch(rows)) {
    const arrow::ArrayVector& columns = batch->columns();
    for (int64_t row = 0; row < batch->num_rows() && (!limit || count + row < *limit); ++row) {
      take(columns, row);
    }
    count += batch->num_rows();
    batch_done();
    // A single row may be the report of a commit, which a late signal must not turn into an error.
    if (count > 1) ThrowIfStopRequested();
  }
  return count;
}

/// Prints `header`, once the query has got going, and then the line that `append` makes of each
/// row.
int64_t PrintLines(
    arrow::RecordBatchReader& rows, std::string header,
    const std::function<void(const arrow::ArrayVector&, int64_t, std::string&)>& append) {
  std::string text = std::move(header);
  const auto flush = [&] {
    PrintOutput(IsTerminal(Stream::kOutput) ? EscapeLines(text) : text);
    text.clear();
  };
  const auto take = [&](const arrow::ArrayVector& columns, int64_t row) {
    append(columns, row, text);
    text += '\n';
    if (text.size() >= kWriteBytes) flush();
  };
  const int64_t count = ForEachRow(rows, std::nullopt, take, flush);
  flush();
  return count;
}

/// Quotes the field that runs from `start` to the end, if it needs that. Only NULL is left empty.
void QuoteCsvField(std::string& text, size_t start) {
  const std::string_view field = std::string_view(text).substr(start);
  const auto special = [](char c) { return c == ',' || c == '"' || c == '\r' || c == '\n'; };
  if (!field.empty() && std::none_of(field.begin(), field.end(), special)) return;
  text.replace(start, field.size(), '"' + Join(Split(field, '"'), "\"\"") + '"');
}

int64_t PrintCsv(arrow::RecordBatchReader& rows, bool with_header) {
  std::vector<std::string> names = rows.schema()->field_names();
  for (std::string& name : names) QuoteCsvField(name, 0);
  return PrintLines(rows, with_header ? Join(names, ",") + "\n" : "",
                    [](const arrow::ArrayVector& columns, int64_t row, std::string& text) {
                      for (size_t i = 0; i < columns.size(); ++i) {
                        if (i > 0) text += ',';
                        if (IsNullAt(*columns[i], row)) continue;
                        const size_t start = text.size();
                        AppendText(*columns[i], row, OutputFormat::kCsv, text);
                        QuoteCsvField(text, start);
                      }
                    });
}

/// A parser keeps only one of two equal keys, so a repeated name gets a number.
std::vector<std::string> JsonKeys(const std::vector<std::string>& names) {
  std::set<std::string> taken(names.begin(), names.end());
  std::set<std::string> seen;
  std::vector<std::string> keys;
  for (const std::string& name : names) {
    std::string key = name;
    if (!seen.insert(name).second) {
      for (int number = 1; !taken.insert(key).second; ++number) key = Format("{}_{}", name, number);
    }
    keys.push_back((keys.empty() ? "" : ",") + QuoteJson(key) + ":");
  }
  return keys;
}

int64_t PrintJson(arrow::RecordBatchReader& rows) {
  const std::vector<std::string> keys = JsonKeys(rows.schema()->field_names());
  return PrintLines(rows, "",
                    [&](const arrow::ArrayVector& columns, int64_t row, std::string& text) {
                      text += '{';
                      for (size_t i = 0; i < columns.size(); ++i) {
                        text += keys[i];
                        AppendJson(*columns[i], row, text);
                      }
                      text += '}';
                    });
}

bool IsPlan(const arrow::Schema& schema) {
  return schema.metadata() && schema.metadata()->Contains("silt.plan");
}

int64_t PrintPlan(arrow::RecordBatchReader& rows) {
  const auto take = [](const arrow::ArrayVector& columns, int64_t row) {
    std::string plan;
    if (!IsNullAt(*columns.back(), row))
      AppendText(*columns.back(), row, OutputFormat::kTable, plan);
    PrintOutput(EscapeLines(plan) + (plan.ends_with('\n') ? "" : "\n"));
  };
  return ForEachRow(rows, std::nullopt, take, [] {});
}

int64_t PrintTable(arrow::RecordBatchReader& rows, std::optional<int64_t> limit) {
  std::vector<TableLayout::Column> headings;
  for (const auto& field : rows.schema()->fields()) {
    const arrow::Type::type id = field->type()->id();
    headings.push_back({.name = Escape(field->name()),
                        .is_number = arrow::is_numeric(id) || arrow::is_decimal(id),
                        .may_shorten = !arrow::is_primitive(id) && !arrow::is_decimal(id)});
  }
  TableLayout layout(std::move(headings), TerminalWidth(Stream::kOutput),
                     {.print = PrintOutput, .paint = std::bind_front(Paint, Stream::kOutput)});
  const auto take = [&](const arrow::ArrayVector& columns, int64_t row) {
    TableLayout::Row cells(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      if (IsNullAt(*columns[i], row)) continue;
      std::string text;
      AppendText(*columns[i], row, OutputFormat::kTable, text);
      cells[i] = Escape(text);
    }
    layout.Add(std::move(cells));
  };
  const int64_t count = ForEachRow(rows, limit, take, [] {});
  layout.Finish();
  return count;
}

}  // namespace

std::optional<OutputFormat> ParseOutputFormat(std::string_view name) {
  if (name == "table") return OutputFormat::kTable;
  if (name == "csv") return OutputFormat::kCsv;
  if (name == "json") return OutputFormat::kJson;
  return std::nullopt;
}

int64_t PrintRows(arrow::RecordBatchReader& rows, const PrintOptions& options) {
  if (options.format == OutputFormat::kCsv) return PrintCsv(rows, options.header);
  if (options.format == OutputFormat::kJson) return PrintJson(rows);
  return IsPlan(*rows.schema()) ? PrintPlan(rows) : PrintTable(rows, options.row_limit);
}

}  // namespace silt
