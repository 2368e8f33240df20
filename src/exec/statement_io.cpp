#include "exec/statement_io.h"

#include <arrow/table.h>

#include "data/arrow_input.h"

namespace silt {

Input Input::FromTable(std::shared_ptr<arrow::Table> table) {
  const int64_t rows = table->num_rows();
  const auto open = [table = std::move(table)] {
    return NormalizeInput(std::make_shared<arrow::TableBatchReader>(table));
  };
  return {.scan = {open()->schema(), open, rows}};
}

Input Input::FromStream(BatchReader stream) {
  stream = NormalizeInput(std::move(stream));
  auto consumed = std::make_shared<std::atomic<bool>>(false);
  const auto open = [stream, consumed] {
    if (consumed->exchange(true)) {
      throw Error(ErrorKind::kInvalidInput, "a stream can be read only once, and this one has been",
                  "Pass a table instead, or a new stream");
    }
    return stream;
  };
  return {.scan = {stream->schema(), open}, .consumed = consumed};
}

ThreadToken ThisThread() {
  thread_local const ThreadToken token = std::make_shared<char>();
  return token;
}

std::string Outcome::AsVersion() const {
  return version ? " as version " + std::to_string(*version) : "";
}

}  // namespace silt
