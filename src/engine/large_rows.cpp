#include "engine/large_rows.h"

namespace silt {
namespace {

using duckdb::idx_t;
using duckdb::PhysicalType;

/// The elements of a list count with their average size.
idx_t VectorBytes(duckdb::Vector& vector, idx_t count) {
  const PhysicalType type = vector.GetType().InternalType();
  idx_t bytes = count * duckdb::GetTypeIdSize(type);
  if (count == 0 || duckdb::TypeIsConstantSize(type)) return bytes;
  if (type == PhysicalType::ARRAY) {
    return VectorBytes(duckdb::ArrayVector::GetEntry(vector),
                       duckdb::ArrayVector::GetTotalSize(vector));
  }
  if (type == PhysicalType::STRUCT) {
    duckdb::Vector flat(vector);
    if (flat.GetVectorType() == duckdb::VectorType::DICTIONARY_VECTOR) flat.Flatten(count);
    for (auto& field : duckdb::StructVector::GetEntries(flat)) bytes += VectorBytes(*field, count);
    return bytes;
  }
  duckdb::UnifiedVectorFormat format;
  vector.ToUnifiedFormat(count, format);
  idx_t length = 0;
  for (idx_t row = 0; row < count; ++row) {
    const idx_t index = format.sel->get_index(row);
    if (!format.validity.RowIsValid(index)) continue;
    length += type == PhysicalType::LIST
                  ? reinterpret_cast<const duckdb::list_entry_t*>(format.data)[index].length
                  : reinterpret_cast<const duckdb::string_t*>(format.data)[index].GetSize();
  }
  if (type != PhysicalType::LIST || length == 0) return bytes + length;
  const idx_t elements = duckdb::ListVector::GetListSize(vector);
  return bytes + (length * (VectorBytes(duckdb::ListVector::GetEntry(vector), elements) /
                            std::max<idx_t>(elements, 1)));
}

}  // namespace

int64_t ChunkBytes(duckdb::DataChunk& chunk) {
  idx_t bytes = 0;
  for (duckdb::Vector& column : chunk.data) bytes += VectorBytes(column, chunk.size());
  return static_cast<int64_t>(bytes);
}

void ExpectLargeRows(duckdb::ClientContext& context) {
  context.config.enable_caching_operators = false;
  // The text of a string does not count towards this.
  context.config.streaming_buffer_size = 256;
}

bool ExpectsLargeRows(const duckdb::ClientContext& context) {
  return !context.config.enable_caching_operators;
}

}  // namespace silt
