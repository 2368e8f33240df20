#pragma once

#include <string>
#include <vector>

#include "exec/context.h"

namespace silt {

/// Files that left a table and files that entered it. One that got another deletion vector is in
/// both.
struct FileSwap {
  std::vector<AddFile> removed;
  std::vector<AddFile> added;

  bool empty() const { return removed.empty() && added.empty(); }
};

/// The same for all actions on one data file.
std::string KeyOf(const FileAction& file);

/// Whether `newer` finds all its columns, in a type that it can widen, in the files of `older`.
bool ReadsFilesOf(const TableDefinition& newer, const TableDefinition& older);

/// Writes the queries that tell which rows a change of files comes to. Rows are equal if their
/// values are, as in GROUP BY. The queries have columns(), and most then __silt$count: how many
/// such rows were added or, if negative, removed.
class RowDiff {
 public:
  /// All files are read with the definition of `table`. With `tracked`, a row's id is one more
  /// column of it.
  RowDiff(Context& context, OpenTable table, bool tracked);

  /// Quoted.
  const std::vector<std::string>& columns() const { return columns_; }
  /// A relation with the hidden columns of a TableScan.
  std::string Scan(const std::vector<AddFile>& files) const;
  /// Gives columns() from such a relation.
  std::string SelectList() const;

  /// Each row of the files with a count of 1 or -1. Of a file on both sides, it reads only the
  /// rows on which the deletion vectors differ.
  std::string Signed(const FileSwap& swap) const;
  /// Adds up the equal rows of such a query, and leaves out those that cancel.
  std::string Sum(const std::string& query) const;
  /// Sum(Signed(swap)), though equal rows stay apart where none can cancel.
  std::string Net(const FileSwap& swap) const;
  /// Repeats each row of `query` as often as it counts, with a count of 1 or -1.
  std::string Repeated(const std::string& query) const;

 private:
  Context& context_;
  OpenTable table_;
  bool tracked_;
  std::vector<std::string> columns_;
};

}  // namespace silt
