#include "statements/inspect/table_changes.h"

#include <arrow/array/util.h>
#include <arrow/type.h>

#include <deque>

#include "base/arrow_status.h"
#include "base/format.h"
#include "base/time.h"
#include "data/data_reader.h"
#include "data/data_writer.h"
#include "exec/rows.h"
#include "exec/scans.h"
#include "log/history.h"
#include "protocol/arrow_schema.h"
#include "statements/statements.h"

namespace silt {
namespace {

using Kind = FileChange::Kind;

class FeedReader {
 public:
  FeedReader(Runtime runtime, std::shared_ptr<const ChangeFeed> feed)
      : runtime_(std::move(runtime)), feed_(std::move(feed)), with_type_(feed_->table) {
    with_type_.metadata.schema.push_back(TextColumn(std::string(kChangeTypeColumn)));
    columns_ = with_type_.schema();
    columns_.push_back(LongColumn("_commit_version"));
    columns_.push_back(TimeColumn("_commit_timestamp"));
    schema_ = ToArrowSchema(columns_);
  }

  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  Batch Next() {
    while (!parts_.empty() || next_ < feed_->changes.size()) {
      if (parts_.empty()) {
        Open(feed_->changes[next_++]);
      } else if (const Batch rows = NextBatch(*parts_.front().rows)) {
        return Complete(rows, parts_.front().change_type, feed_->changes[next_ - 1]);
      } else {
        parts_.pop_front();
      }
    }
    return nullptr;
  }

 private:
  struct Part {
    BatchReader rows;
    std::string change_type;  ///< Empty if the rows have their own.
  };

  void Open(const FileChange& change) {
    const TableDefinition& table = feed_->table;
    if (change.kind == Kind::kChangeFile) {
      parts_.push_back({ReadDataFile(runtime_, with_type_, change.file)});
    } else if (change.kind != Kind::kVectorChange) {
      parts_.push_back({ReadDataFile(runtime_, table, change.file),
                        change.kind == Kind::kInsert ? "insert" : "delete"});
    } else {
      FileAction previous = change.file;
      previous.deletion_vector = change.previous_vector;
      const RowSet before = ReadDeletedRows(*runtime_.storage, table.location, previous);
      const RowSet after = ReadDeletedRows(*runtime_.storage, table.location, change.file);
      parts_.push_back(
          {ReadDataFile(runtime_, table, change.file, {.rows = after - before}), "delete"});
      parts_.push_back(
          {ReadDataFile(runtime_, table, change.file, {.rows = before - after}), "insert"});
    }
  }

  Batch Complete(const Batch& rows, const std::string& change_type,
                 const FileChange& change) const {
    arrow::ArrayVector arrays = rows->columns();
    const auto append = [&](const Literal& value) {
      const auto scalar = ToArrowScalar(value, columns_[arrays.size()].type);
      arrays.push_back(Unwrap(arrow::MakeArrayFromScalar(*scalar, rows->num_rows())));
    };
    if (!change_type.empty()) append(change_type);
    append(change.version);
    append(change.time_ms * 1000);
    return arrow::RecordBatch::Make(schema_, rows->num_rows(), std::move(arrays));
  }

  Runtime runtime_;
  std::shared_ptr<const ChangeFeed> feed_;
  TableDefinition with_type_;
  Schema columns_;
  std::shared_ptr<arrow::Schema> schema_;
  size_t next_ = 0;
  std::deque<Part> parts_;
};

Version FirstVersion(DeltaLog& log, const Argument& from) {
  if (!from.time_ms) return ResolveVersion(log, {false, from});
  for (const CommitTime& commit : CommitTimes(log)) {
    if (commit.time_ms < *from.time_ms) continue;
    // Commits that have been cleaned up may lie in the range too.
    if (commit.version > 0) VersionAt(log, *from.time_ms);
    return commit.version;
  }
  throw Error(ErrorKind::kNoSuchVersion,
              Format("nothing was committed at or after {}", FormatTimeMs(*from.time_ms)),
              "Choose an earlier time");
}

}  // namespace

ArrowScan ChangeRows(const Runtime& runtime, ChangeFeed feed) {
  const auto shared = std::make_shared<const ChangeFeed>(std::move(feed));
  return {FeedReader(runtime, shared).schema(), [runtime, shared] {
            const auto reader = std::make_shared<FeedReader>(runtime, shared);
            return MakeBatchReader(reader->schema(), [reader] { return reader->Next(); });
          }};
}

std::string TableChanges(Context& context, const TableName& name, const FunctionCall& call) {
  if (call.arguments.size() < 2 || call.arguments.size() > 3) {
    throw Error(ErrorKind::kInvalidInput, "table_changes takes a table, a start and perhaps an end",
                "Write table_changes('orders', 3, 5), with versions or times");
  }
  const OpenTable table = context.names().Open(name);
  Version last = table.snapshot->version();
  if (call.arguments.size() == 3) {
    const Argument& to = call.arguments[2];
    last = ResolveVersion(*table.log, {to.time_ms.has_value(), to});
  }
  ChangeFeed feed = ReadChangeFeed(*table.log, FirstVersion(*table.log, call.arguments[1]), last);
  return "SELECT * FROM " + context.engine().Bind(ChangeRows(context.runtime(), std::move(feed)));
}

}  // namespace silt
