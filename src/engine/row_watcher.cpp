#include <duckdb/main/extension/extension_loader.hpp>

#include "engine/scope.h"

namespace silt {
namespace {

/// silt_watch(position in Scope::watchers, file, row)
void Watch(duckdb::DataChunk& input, duckdb::ExpressionState& state, duckdb::Vector& result) {
  Engine::Scope& scope = Engine::Scope::Of(state.GetContext());
  const auto values = [&](size_t column) {
    input.data[column].Flatten(input.size());
    return std::span<const int64_t>(duckdb::FlatVector::GetData<int64_t>(input.data[column]),
                                    input.size());
  };
  const std::scoped_lock lock(scope.mutex);
  Guarded(
      [&] { scope.watchers.at(input.GetValue(0, 0).GetValue<int32_t>())(values(1), values(2)); });
  result.Reference(input.data[2]);
}

}  // namespace

void RegisterRowWatcher(duckdb::DatabaseInstance& database) {
  const duckdb::LogicalType number = duckdb::LogicalType::BIGINT;
  duckdb::ScalarFunction watch("silt_watch", {duckdb::LogicalType::INTEGER, number, number}, number,
                               Watch);
  watch.stability = duckdb::FunctionStability::VOLATILE;
  duckdb::ExtensionLoader(database, "silt").RegisterFunction(std::move(watch));
}

}  // namespace silt
