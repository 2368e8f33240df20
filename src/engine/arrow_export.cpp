#include "engine/arrow_export.h"

#include <arrow/array/array_base.h>
#include <arrow/array/data.h>
#include <arrow/c/bridge.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>

#include <duckdb/common/arrow/arrow_converter.hpp>
#include <duckdb/execution/operator/helper/physical_result_collector.hpp>
#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/main/prepared_statement_data.hpp>

#include "base/arrow_status.h"
#include "engine/large_rows.h"
#include "engine/scope.h"
#include "protocol/arrow_schema.h"

namespace silt {
namespace {

using duckdb::idx_t;

constexpr int64_t kBatchBytes = int64_t{4} << 20;
constexpr idx_t kMaxBatchRows = idx_t{1} << 16;

/// The same buffers under `type`, which differs in names, zones and void.
std::shared_ptr<arrow::ArrayData> Retype(const std::shared_ptr<arrow::ArrayData>& data,
                                         const std::shared_ptr<arrow::DataType>& type) {
  if (type->id() == arrow::Type::NA) {
    return arrow::ArrayData::Make(type, data->length, {nullptr}, data->length);
  }
  std::shared_ptr<arrow::ArrayData> copy = data->Copy();
  copy->type = type;
  for (int i = 0; i < type->num_fields(); ++i) {
    copy->child_data[i] = Retype(data->child_data[i], type->field(i)->type());
  }
  return copy;
}

class BatchCollector final : public duckdb::PhysicalResultCollector {
 public:
  BatchCollector(duckdb::PhysicalPlan& physical_plan, duckdb::PreparedStatementData& data,
                 const Schema& schema, const std::function<void(const Batch&)>& sink)
      : PhysicalResultCollector(physical_plan, data), schema_(schema), sink_(sink) {}

  bool ParallelSink() const override {
    return duckdb::PhysicalPlanGenerator::OrderPreservationRecursive(plan) !=
           duckdb::OrderPreservationType::FIXED_ORDER;
  }

  duckdb::unique_ptr<duckdb::GlobalSinkState> GetGlobalSinkState(
      duckdb::ClientContext& /*context*/) const override {
    return duckdb::make_uniq<duckdb::GlobalSinkState>();
  }

  duckdb::unique_ptr<duckdb::LocalSinkState> GetLocalSinkState(
      duckdb::ExecutionContext& context) const override {
    return Guarded([&] { return duckdb::make_uniq<Local>(context.client, *this); });
  }

  duckdb::SinkResultType Sink(duckdb::ExecutionContext& /*context*/, duckdb::DataChunk& chunk,
                              duckdb::OperatorSinkInput& input) const override {
    BatchBuilder& builder = input.local_state.Cast<Local>().builder;
    Guarded([&] {
      if (builder.Append(chunk)) sink_(builder.Take());
    });
    return duckdb::SinkResultType::NEED_MORE_INPUT;
  }

  duckdb::SinkCombineResultType Combine(duckdb::ExecutionContext& /*context*/,
                                        duckdb::OperatorSinkCombineInput& input) const override {
    Guarded([&] {
      if (const Batch batch = input.local_state.Cast<Local>().builder.Take()) sink_(batch);
    });
    return duckdb::SinkCombineResultType::FINISHED;
  }

  duckdb::unique_ptr<duckdb::QueryResult> GetResult(
      duckdb::GlobalSinkState& /*state*/) const override {
    return duckdb::make_uniq<duckdb::MaterializedQueryResult>(
        statement_type, properties, names,
        duckdb::make_uniq<duckdb::ColumnDataCollection>(duckdb::Allocator::DefaultAllocator(),
                                                        types),
        duckdb::ClientProperties());
  }

 private:
  struct Local final : duckdb::LocalSinkState {
    Local(duckdb::ClientContext& context, const BatchCollector& collector)
        : builder(context, collector.types, collector.names, &collector.schema_) {}
    BatchBuilder builder;
  };

  const Schema& schema_;
  const std::function<void(const Batch&)>& sink_;
};

}  // namespace

BatchBuilder::BatchBuilder(duckdb::ClientContext& context,
                           const duckdb::vector<duckdb::LogicalType>& types,
                           const duckdb::vector<std::string>& names, const Schema* stored)
    : context_(context), properties_(context.GetClientProperties()) {
  properties_.time_zone = SessionZone(context);
  for (size_t i = 0; i < (stored != nullptr ? stored->size() : types.size()); ++i) {
    conversions_.push_back(stored != nullptr ? Conversion::ForAssignment(types[i], (*stored)[i])
                                             : Conversion::ForExport(types[i], names[i]));
    types_.push_back(conversions_.back().target);
  }
  ArrowSchema exported;
  duckdb::vector<std::string> kept_names = names;
  kept_names.resize(types_.size());
  duckdb::ArrowConverter::ToArrowSchema(&exported, types_, kept_names, properties_);
  exported_schema_ = Unwrap(arrow::ImportSchema(&exported));
  schema_ = stored != nullptr ? ToArrowSchema(*stored) : exported_schema_;
}

bool BatchBuilder::Append(duckdb::DataChunk& chunk) {
  if (!appender_) {
    appender_ = std::make_unique<duckdb::ArrowAppender>(
        types_, batch_rows_ + STANDARD_VECTOR_SIZE, properties_,
        duckdb::unordered_map<idx_t, const duckdb::shared_ptr<duckdb::ArrowTypeExtensionData>>());
  }
  duckdb::DataChunk converted;
  for (size_t i = 0; i < conversions_.size(); ++i) {
    const Conversion& conversion = conversions_[i];
    const bool keeps = conversion.step == Conversion::Step::kKeep;
    conversion.Apply(context_, chunk.data[i],
                     converted.data.emplace_back(conversion.target, keeps ? 0 : chunk.size()),
                     chunk.size());
  }
  converted.SetCapacity(chunk);
  converted.SetCardinality(chunk);
  appender_->Append(converted, 0, chunk.size(), chunk.size());
  appended_bytes_ += ChunkBytes(converted);
  return appender_->RowCount() >= batch_rows_ || appended_bytes_ >= 2 * kBatchBytes;
}

Batch BatchBuilder::Take() {
  if (!appender_ || appender_->RowCount() == 0) return nullptr;
  appended_bytes_ = 0;
  ArrowArray array = std::exchange(appender_, nullptr)->Finalize();
  Batch batch = Unwrap(arrow::ImportRecordBatch(&array, exported_schema_));
  const int64_t row_bytes = 1 + (arrow::util::TotalBufferSize(*batch) / batch->num_rows());
  batch_rows_ = std::min<idx_t>(kBatchBytes / row_bytes, kMaxBatchRows);
  if (schema_ == exported_schema_) return batch;
  arrow::ArrayDataVector columns;
  for (int i = 0; i < schema_->num_fields(); ++i) {
    columns.push_back(Retype(batch->column_data(i), schema_->field(i)->type()));
  }
  return arrow::RecordBatch::Make(schema_, batch->num_rows(), std::move(columns));
}

void CollectInto(duckdb::ClientContext& context, const Schema& schema,
                 const std::function<void(const Batch&)>& sink) {
  context.config.get_result_collector =
      [&](duckdb::ClientContext&,
          duckdb::PreparedStatementData& data) -> duckdb::PhysicalOperator& {
    return data.physical_plan->Make<BatchCollector>(data, schema, sink);
  };
}

}  // namespace silt
