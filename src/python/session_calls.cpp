#include <arrow/array/array_base.h>

#include <limits>

#include "base/arrow_status.h"
#include "display/values.h"
#include "protocol/arrow_schema.h"
#include "python/arguments.h"
#include "python/rows.h"
#include "session/dispatch.h"
#include "session/state.h"
#include "sql/parser.h"
#include "table/declared_schema.h"

// Connections, SQL, results and schemas.
namespace silt::python {
namespace {

Reply Connect(const Call& call) {
  const Arguments& given = call.arguments;
  SessionOptions options{.warehouse = given.OptionalText("warehouse").value_or(""),
                         .storage_options = given.TextMap("storage_options")};
  if (const auto limit = given.OptionalText("memory_limit")) {
    options.memory_limit_bytes = ParseBytes(*limit, false);
    if (!options.memory_limit_bytes) {
      throw Error(ErrorKind::kInvalidInput, "memory_limit must be a size such as '2GB'");
    }
  }
  if (const auto threads = given.Number("threads")) {
    options.threads = static_cast<int>(std::clamp<int64_t>(*threads, 0, kMostThreads + 1));
  }
  return {.handle = std::make_shared<Session::State>(options)};
}

Reply RunSql(const Call& call) {
  Parameters parameters;
  for (const Arguments& value : call.arguments.Objects("params")) {
    if (const auto name = value.OptionalText("name")) {
      parameters.named[*name] = ToScalar(call, value);
    } else {
      parameters.positional.push_back(ToScalar(call, value));
    }
  }
  StatementOptions options;
  for (const Arguments& table : call.arguments.Objects("tables")) {
    options.relations.emplace(ToLower(table.Text("name")), ToInput(call, table));
  }
  std::vector<std::string> messages;
  Result result = call.session->RunScript(
      call.arguments.Text("text"), parameters, call.thread, [&](const Statement& parsed) {
        Outcome outcome =
            call.Run([&](Context& context) { return Dispatch(context, parsed); }, options);
        messages.insert(messages.end(), outcome.messages.begin(), outcome.messages.end());
        return outcome;
      });
  if (!result.rows) result.rows = MakeBatchReader(ToArrowSchema({}), [] { return Batch(); });
  return {JsonObject().TextList("messages", messages),
          std::make_shared<Rows>(std::move(result.rows), call.stop)};
}

Reply InTransaction(const Call& call) {
  return {JsonObject().Flag("open", call.session->TransactionOf(call.thread) != nullptr)};
}

Reply Register(const Call& call) {
  const Arguments& given = call.arguments;
  call.session->Register(given.Text("name"),
                         given.Has("stream") ? std::optional(ToInput(call, given)) : std::nullopt);
  return {};
}

Reply Hold(const Call& call) {
  call.rows->Hold(std::numeric_limits<int64_t>::max());
  return {};
}

/// The first rows, as the shell spells them.
Reply Preview(const Call& call) {
  const int64_t wanted = call.arguments.Number("rows").value();
  std::vector<std::string> rows;
  for (const Batch& batch : call.rows->Hold(wanted)) {
    for (int64_t row = 0; row < batch->num_rows() && std::ssize(rows) < wanted; ++row) {
      std::vector<std::string> cells;
      for (const auto& column : batch->columns()) {
        std::string text;
        const bool is_null = IsNullAt(*column, row);
        if (!is_null) AppendText(*column, row, OutputFormat::kCsv, text);
        cells.push_back(is_null ? "null" : QuoteJson(text));
      }
      rows.push_back(JsonArray(cells));
    }
  }
  return {JsonObject()
              .TextList("columns", call.rows->schema()->field_names())
              .Raw("rows", JsonArray(rows))};
}

/// The log's spelling of a schema, from Arrow or from JSON, and no rows of its Arrow form.
Reply ConvertSchema(const Call& call) {
  const Schema schema =
      call.schema ? ToDeltaSchema(*call.schema) : ParseSchema(call.arguments.Text("schema"));
  const BatchReader none = MakeBatchReader(ToDeclaredArrowSchema(schema), [] { return Batch(); });
  return {JsonObject().Raw("schema", SchemaToJson(schema)),
          std::make_shared<Rows>(none, call.stop)};
}

}  // namespace

Calls SessionCalls() {
  return {{"connect", Connect},
          {"sql", RunSql},
          {"in_transaction", InTransaction},
          {"register", Register},
          {"hold", Hold},
          {"preview", Preview},
          {"convert_schema", ConvertSchema}};
}

}  // namespace silt::python
