#include "data/arrow_input.h"

#include <arrow/array.h>

#include <algorithm>

#include "base/format.h"
#include "data/conversion.h"
#include "protocol/arrow_schema.h"
#include "silt/error.h"

namespace silt {
namespace {

/// The next rows of `batch`, few enough for 32-bit offsets and for a copy to stay small.
Batch Head(const Batch& batch) {
  constexpr int64_t kMaxRows = int64_t{128} << 10;
  constexpr int64_t kMaxBytes = int64_t{64} << 20;
  Batch head = batch->num_rows() > kMaxRows ? batch->Slice(0, kMaxRows) : batch;
  while (head->num_rows() > 1 && ApproximateBytes(*head) > kMaxBytes) {
    head = head->Slice(0, head->num_rows() / 2);
  }
  return head;
}

Batch Arrange(const Schema& schema, std::shared_ptr<arrow::Schema> arrow_schema,
              const arrow::RecordBatch& batch) {
  const arrow::StructArray rows(arrow::struct_(batch.schema()->fields()), batch.num_rows(),
                                batch.columns());
  return arrow::RecordBatch::Make(std::move(arrow_schema), batch.num_rows(),
                                  ConvertFields(rows, schema, "", FileOrigin{}));
}

}  // namespace

BatchReader NormalizeInput(BatchReader input) {
  Schema schema = FromArrowSchema(*input->schema());
  const auto arrow_schema = ToArrowSchema(schema);
  return MakeBatchReader(arrow_schema,
                         [input = std::move(input), schema = std::move(schema), arrow_schema,
                          rest = Batch()]() mutable -> Batch {
                           while (!rest || rest->num_rows() == 0) {
                             rest = NextBatch(*input);
                             if (!rest) return nullptr;
                           }
                           const Batch head = Head(rest);
                           rest = head == rest ? nullptr : rest->Slice(head->num_rows());
                           return Arrange(schema, arrow_schema, *head);
                         });
}

Batch ArrangeAs(const Schema& schema, const Batch& batch) {
  Batch arranged = Arrange(schema, ToArrowSchema(schema), *batch);
  for (const Field& column : schema) {
    if (column.nullable || MatchField(batch->schema()->fields(), column, FileOrigin{}, schema))
      continue;
    throw Error(ErrorKind::kSchemaMismatch,
                Format("the data lacks the NOT NULL column '{}'", column.name),
                "Add it to the data");
  }
  return arranged;
}

}  // namespace silt
