#include "engine/stowing.h"

#include <algorithm>
#include <deque>
#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_extension_operator.hpp>
#include <duckdb/storage/buffer_manager.hpp>
#include <mutex>

#include "engine/large_rows.h"

namespace silt {
namespace {

using duckdb::ColumnBinding;
using duckdb::DataChunk;
using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::OperatorResultType;
using duckdb::unique_ptr;
using duckdb::Vector;

constexpr int64_t kFetchedBytes = int64_t{4} << 20;

/// The values that were taken out, in memory that spills. In their place, a column has a struct of
/// the value, if it was small, and otherwise of its position here.
struct Hold {
  struct Item {
    std::unique_ptr<duckdb::ColumnDataCollection> value;
    int64_t size_bytes;
  };

  int64_t Add(Item item) {
    const std::scoped_lock lock(mutex);
    items.push_back(std::move(item));
    return std::ssize(items) - 1;
  }
  const Item& At(int64_t position) {
    const std::scoped_lock lock(mutex);
    return items[position];
  }

  std::mutex mutex;
  std::deque<Item> items;
};

/// Changes the columns at `columns`, and hands on the others.
class Mover : public duckdb::PhysicalOperator {
 public:
  Mover(duckdb::PhysicalPlan& plan, duckdb::vector<LogicalType> types, idx_t rows,
        std::vector<idx_t> columns, std::shared_ptr<Hold> hold)
      : PhysicalOperator(plan, duckdb::PhysicalOperatorType::EXTENSION, std::move(types), rows),
        columns_(std::move(columns)),
        hold_(std::move(hold)) {}

  bool ParallelOperator() const override { return true; }
  unique_ptr<duckdb::OperatorState> GetOperatorState(duckdb::ExecutionContext&) const override {
    return duckdb::make_uniq<State>();
  }

 protected:
  struct State final : duckdb::OperatorState {
    duckdb::shared_ptr<duckdb::ColumnDataAllocator> blocks;
    idx_t next_row = 0;
  };

  bool Moves(idx_t column) const { return std::ranges::binary_search(columns_, column); }

  std::vector<idx_t> columns_;
  std::shared_ptr<Hold> hold_;
};

class Stower final : public Mover {
 public:
  using Mover::Mover;

  OperatorResultType Execute(duckdb::ExecutionContext& context, DataChunk& input, DataChunk& output,
                             duckdb::GlobalOperatorState&,
                             duckdb::OperatorState& state) const override {
    auto& blocks = state.Cast<State>().blocks;
    if (!blocks) {
      blocks = duckdb::make_shared_ptr<duckdb::ColumnDataAllocator>(
          duckdb::BufferManager::GetBufferManager(*context.client.db));
    }
    for (idx_t i = 0; i < input.ColumnCount(); ++i) {
      if (Moves(i)) {
        Stow(input.data[i], input.size(), output.data[i], blocks);
      } else {
        output.data[i].Reference(input.data[i]);
      }
    }
    output.SetCardinality(input);
    return OperatorResultType::NEED_MORE_INPUT;
  }

 private:
  void Stow(Vector& values, idx_t count, Vector& result,
            const duckdb::shared_ptr<duckdb::ColumnDataAllocator>& blocks) const {
    Vector& kept = *duckdb::StructVector::GetEntries(result)[0];
    Vector& positions = *duckdb::StructVector::GetEntries(result)[1];
    DataChunk column;
    column.data.emplace_back(values);
    column.SetCardinality(count);
    const int64_t row_bytes =
        ChunkBytes(column) / std::max(static_cast<int64_t>(count), int64_t{1});
    if (row_bytes < kLargeRowBytes / 4) {
      duckdb::VectorOperations::Copy(values, kept, count, 0, 0);
      duckdb::FlatVector::Validity(positions).SetAllInvalid(count);
      return;
    }
    column.SetCardinality(1);
    for (idx_t row = 0; row < count; ++row) {
      duckdb::SelectionVector one(1);
      one.set_index(0, row);
      column.data[0].Slice(values, one, 1);
      auto value = std::make_unique<duckdb::ColumnDataCollection>(blocks, column.GetTypes());
      value->Append(column);
      duckdb::FlatVector::SetNull(kept, row, true);
      duckdb::FlatVector::GetData<int64_t>(positions)[row] =
          hold_->Add({std::move(value), row_bytes});
    }
  }
};

class Fetcher final : public Mover {
 public:
  using Mover::Mover;

  OperatorResultType Execute(duckdb::ExecutionContext& context, DataChunk& input, DataChunk& output,
                             duckdb::GlobalOperatorState&,
                             duckdb::OperatorState& state) const override {
    idx_t& next_row = state.Cast<State>().next_row;
    const idx_t first = next_row;
    if (first == 0) input.Flatten();
    for (int64_t bytes = 0; next_row < input.size() && bytes < kFetchedBytes; ++next_row) {
      for (const idx_t column : columns_) {
        if (const Hold::Item* item = ItemAt(input.data[column], next_row))
          bytes += item->size_bytes;
      }
    }
    for (idx_t i = 0; i < input.ColumnCount(); ++i) {
      Vector& kept = Moves(i) ? *duckdb::StructVector::GetEntries(input.data[i])[0] : input.data[i];
      duckdb::VectorOperations::Copy(kept, output.data[i], next_row, first, 0);
      for (idx_t row = first; Moves(i) && row < next_row; ++row) {
        const Hold::Item* item = ItemAt(input.data[i], row);
        if (item == nullptr) continue;
        duckdb::ColumnDataScanState scan;
        DataChunk value;
        value.Initialize(context.client, item->value->Types());
        item->value->InitializeScan(scan);
        item->value->Scan(scan, value);
        duckdb::VectorOperations::Copy(value.data[0], output.data[i], 1, 0, row - first);
      }
    }
    output.SetCardinality(next_row - first);
    if (next_row < input.size()) return OperatorResultType::HAVE_MORE_OUTPUT;
    next_row = 0;
    return OperatorResultType::NEED_MORE_INPUT;
  }

 private:
  const Hold::Item* ItemAt(Vector& stowed, idx_t row) const {
    Vector& positions = *duckdb::StructVector::GetEntries(stowed)[1];
    if (duckdb::FlatVector::IsNull(stowed, row) || duckdb::FlatVector::IsNull(positions, row)) {
      return nullptr;
    }
    return &hold_->At(duckdb::FlatVector::GetData<int64_t>(positions)[row]);
  }
};

/// A Stower or a Fetcher in a logical plan. The columns keep their bindings.
class Move final : public duckdb::LogicalExtensionOperator {
 public:
  Move(unique_ptr<LogicalOperator> child, bool stows, std::vector<ColumnBinding> moved,
       std::shared_ptr<Hold> hold)
      : stows_(stows), moved_(std::move(moved)), hold_(std::move(hold)) {
    if (child->has_estimated_cardinality) SetEstimatedCardinality(child->estimated_cardinality);
    children.push_back(std::move(child));
  }

  std::string GetExtensionName() const override { return "silt"; }
  duckdb::vector<ColumnBinding> GetColumnBindings() override {
    return children[0]->GetColumnBindings();
  }

  duckdb::PhysicalOperator& CreatePlan(duckdb::ClientContext&,
                                       duckdb::PhysicalPlanGenerator& planner) override {
    duckdb::PhysicalOperator& child = planner.CreatePlan(*children[0]);
    duckdb::PhysicalOperator& mover =
        stows_ ? planner.Make<Stower>(types, estimated_cardinality, columns_, hold_)
               : planner.Make<Fetcher>(types, estimated_cardinality, columns_, hold_);
    mover.children.push_back(child);
    return mover;
  }

 protected:
  void ResolveTypes() override {
    types = children[0]->types;
    columns_.clear();
    const duckdb::vector<ColumnBinding> bindings = GetColumnBindings();
    for (idx_t i = 0; i < bindings.size(); ++i) {
      if (std::find(moved_.begin(), moved_.end(), bindings[i]) == moved_.end()) continue;
      columns_.push_back(i);
      types[i] = stows_
                     ? LogicalType::STRUCT({{"value", types[i]}, {"position", LogicalType::BIGINT}})
                     : LogicalType(duckdb::StructType::GetChildType(types[i], 0));
    }
  }

 private:
  bool stows_;
  std::vector<ColumnBinding> moved_;
  std::shared_ptr<Hold> hold_;
  std::vector<idx_t> columns_;
};

/// The columns of `input` that can be large, and that `node` only carries along.
std::vector<ColumnBinding> Payload(duckdb::LogicalOperator& node, duckdb::LogicalOperator& input) {
  input.ResolveOperatorTypes();
  const duckdb::vector<ColumnBinding> bindings = input.GetColumnBindings();
  std::vector<ColumnBinding> payload;
  for (idx_t i = 0; i < bindings.size(); ++i) {
    if (!duckdb::TypeIsConstantSize(input.types[i].InternalType())) payload.push_back(bindings[i]);
  }
  duckdb::LogicalOperatorVisitor::EnumerateExpressions(node, [&](const auto* expression) {
    duckdb::ExpressionIterator::VisitExpression<duckdb::BoundColumnRefExpression>(
        **expression, [&](const auto& column) { std::erase(payload, column.binding); });
  });
  return payload;
}

void AddMoves(unique_ptr<duckdb::LogicalOperator>& node) {
  using Type = duckdb::LogicalOperatorType;
  for (auto& child : node->children) AddMoves(child);
  if (node->type != Type::LOGICAL_ORDER_BY && node->type != Type::LOGICAL_COMPARISON_JOIN) return;
  auto& input = node->children.back();
  const std::vector<ColumnBinding> payload = Payload(*node, *input);
  if (payload.empty()) return;
  const auto hold = std::make_shared<Hold>();
  input = duckdb::make_uniq<Move>(std::move(input), /*stows=*/true, payload, hold);
  node = duckdb::make_uniq<Move>(std::move(node), /*stows=*/false, payload, hold);
}

}  // namespace

void RegisterStowing(duckdb::DatabaseInstance& database) {
  duckdb::OptimizerExtension extension;
  extension.optimize_function = [](duckdb::OptimizerExtensionInput& input,
                                   unique_ptr<duckdb::LogicalOperator>& plan) {
    if (ExpectsLargeRows(input.context)) AddMoves(plan);
  };
  duckdb::OptimizerExtension::Register(duckdb::DBConfig::GetConfig(database), extension);
}

}  // namespace silt
