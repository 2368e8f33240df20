#pragma once

#include "exec/context.h"

// What CREATE TABLE and ALTER TABLE share: putting expressions into a table's metadata.
namespace silt {

void DefineDefault(Field& column, const SqlText& value);
void DefineConstraint(Metadata& metadata, const CheckConstraint& constraint);

/// Throws unless each constraint, default and generated column of the table can be evaluated
/// and gives a value that fits.
void CheckDefinitions(Context& context, const TableDefinition& table);

}  // namespace silt
