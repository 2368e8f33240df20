#include "data/feed_reader.h"

#include <arrow/array/util.h>
#include <arrow/type.h>

#include <deque>

#include "base/arrow_status.h"
#include "data/data_reader.h"
#include "data/data_writer.h"
#include "protocol/arrow_schema.h"

namespace silt {
namespace {

using Kind = FileChange::Kind;

class FeedReader {
 public:
  FeedReader(Runtime runtime, std::shared_ptr<const ChangeFeed> feed)
      : runtime_(std::move(runtime)), feed_(std::move(feed)), with_type_(feed_->table) {
    with_type_.metadata.schema.push_back(
        {.name = std::string(kChangeTypeColumn), .type = {.id = TypeId::kString}});
    columns_ = with_type_.schema();
    columns_.push_back({.name = "_commit_version", .type = {.id = TypeId::kLong}});
    columns_.push_back({.name = "_commit_timestamp", .type = {.id = TypeId::kTimestamp}});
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

}  // namespace

BatchReader ReadFeedRows(const Runtime& runtime, std::shared_ptr<const ChangeFeed> feed) {
  const auto reader = std::make_shared<FeedReader>(runtime, std::move(feed));
  return MakeBatchReader(reader->schema(), [reader] { return reader->Next(); });
}

}  // namespace silt
