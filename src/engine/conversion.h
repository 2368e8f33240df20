#pragma once

#include <duckdb.hpp>
#include <duckdb/common/multi_file/multi_file_data.hpp>
#include <optional>
#include <vector>

#include "protocol/table_definition.h"

namespace silt {

/// How to turn vectors of one type into another, field by field. DuckDB's own casts between
/// nested types drop unmatched fields, and shift zone-less timestamps of data files.
struct Conversion {
  enum class Step {
    kKeep,
    kMissing,   ///< All NULL, whatever the source.
    kOnlyNull,  ///< The same, but any other value is an error.
    kCast,      ///< Also refuses infinite dates and lost nanoseconds.
    kReinterpret,
    kPad,  ///< Spark stores CHAR(n) values as they come, and pads them as it reads.
    kStruct,
    kList,  ///< Maps too.
  };

  /// For reading a column of a data file as the table has it now.
  static Conversion ForReading(const duckdb::MultiFileColumnDefinition& stored, const Field& field,
                               const TableDefinition& table);
  /// Spark's store assignment. Throws kSchemaMismatch for types that it does not connect.
  static Conversion ForAssignment(const duckdb::LogicalType& source, const Field& field);
  /// To a type that Arrow's export gets right.
  static Conversion ForExport(const duckdb::LogicalType& source, const std::string& name);

  /// For a file that counts old days in another calendar: makes such a value an error.
  void RefuseAncientTimes();

  void Apply(duckdb::ClientContext& context, duckdb::Vector& source, duckdb::Vector& result,
             duckdb::idx_t count) const;
  /// An expression that applies this to `source`.
  duckdb::unique_ptr<duckdb::Expression> Bind(duckdb::unique_ptr<duckdb::Expression> source) const;

  bool operator==(const Conversion&) const = default;

  Step step = Step::kKeep;
  duckdb::LogicalType target;
  /// A type to cast to first.
  std::optional<duckdb::LogicalType> via;
  /// Within a struct: the field of the source to convert; empty for the source as a whole.
  std::optional<size_t> source_field;
  std::vector<Conversion> children;
  int padded_length = 0;
  bool refuses_ancient_times = false;
  /// Of its first column, in place of DuckDB's cast.
  std::shared_ptr<const duckdb::Expression> cast;
  std::string column;  ///< "column 's.a' (int)", for messages.
};

/// The position of `field`, one of `siblings`, among the columns or fields of a data file.
std::optional<size_t> FindStored(const duckdb::vector<duckdb::MultiFileColumnDefinition>& stored,
                                 const Field& field, const Schema& siblings,
                                 const TableDefinition& table);

}  // namespace silt
