#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "exec/context.h"

namespace silt {

/// Rows on their way into a table.
struct NewRows {
  /// What follows FROM, a WHERE clause included.
  std::string from;
  /// For each column of the table, an expression over `from`; empty if the rows leave it out.
  std::vector<std::optional<std::string>> values;
  /// The values have been through Engine::Assign already.
  bool assigned = false;
  /// See Engine::Assign.
  bool by_position = false;
  /// An expression for each row's Origin, which the sink then gets as kOriginColumn.
  std::optional<std::string> origin;
};

/// An expression for a column, or a field within one.
std::string QuotePath(const ColumnPath& path);

/// Lines the columns of `query` up with the table's by name, ignoring case. Throws
/// kSchemaMismatch for one that the table lacks.
NewRows MatchByName(const Schema& schema, const std::string& query, const QueryShape& shape);

/// Throws if a column has a name that generated queries could take for their own.
void CheckNotReserved(const std::string& name);

/// Throws kSchemaMismatch if a struct within `value`, an expression over `from`, has fewer fields
/// than its place in `field`.
void CheckNoFieldIsMissing(Engine& engine, const std::string& value, const std::string& from,
                           const Field& field);

/// The rules that a table has for its rows, as SQL: casts on assignment, defaults, generated and
/// identity columns, CHECK constraints and invariants. Every write passes through here. NOT NULL
/// and lengths are left to the writer.
class RowRules {
 public:
  /// Throws kUnsupported if the table holds an expression that silt cannot evaluate.
  RowRules(Engine& engine, const TableDefinition& table);

  /// Whether rows that give every column in its own type need no evaluation.
  static bool HasNone(const TableDefinition& table);

  /// Makes a further condition hold for all new rows. `description` starts the message.
  void Require(std::string description, std::string condition, std::string remedy);

  /// A query for the table's columns in their types, any origin, and then one column that throws
  /// for a row that breaks a rule.
  std::string InsertQuery(const NewRows& rows);
  /// Runs that query into `sink`, from all threads. Returns the number of rows.
  int64_t Insert(const NewRows& rows, const std::function<void(const Batch&)>& sink);

  /// The value of DEFAULT for a column that is not generated.
  std::string DefaultFor(size_t column);
  /// `assigned` and the generated columns that depend on them, ascending.
  std::vector<size_t> WithDependents(const std::vector<size_t>& assigned) const;
  /// Given a query with all the table's columns as updated, and any others: the same with the
  /// dependents of `assigned` computed anew, and a column __silt$checked that throws for a row
  /// that breaks a rule. Both apply only to rows for which `is_updated` is true. For each generated
  /// column in `assigned`, `query` says in the column GivenFlag whether the row has a value for it.
  std::string UpdateQuery(const std::string& query, const std::vector<size_t>& assigned,
                          const std::string& is_updated);

  static std::string GivenFlag(size_t column);
  bool IsGenerated(size_t column) const { return generated_.contains(column); }

  /// Throws, showing a row, unless all rows of `relation` keep the rules.
  void CheckExisting(const std::string& relation);

  /// Stages the high-water marks of the identity columns that have given out values.
  void StageIdentities(Transaction& transaction) const;

 private:
  struct Check {
    std::string description;
    std::string condition;
    std::string remedy;
    std::vector<ColumnPath> columns;
  };
  struct Generated {
    std::string expression;
    Check matches;
    std::vector<size_t> sources;
  };
  struct Identity {
    int64_t first = 0;
    int64_t step = 1;
    std::shared_ptr<std::atomic<int64_t>> used;
  };

  /// An empty partition value is stored as NULL, and the rules must see it so.
  std::string AsStored(size_t column, const std::string& value) const;
  void AddInvariants(const Schema& fields, const ColumnPath& parent);
  std::string CheckExpression(const std::vector<Check>& checks) const;

  Engine& engine_;
  Schema schema_;
  std::vector<Check> checks_;
  std::set<size_t> text_partitions_;
  std::map<size_t, Generated> generated_;
  std::map<size_t, Identity> identities_;
};

}  // namespace silt
