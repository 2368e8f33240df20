#include "load/new_fields.h"

#include "base/format.h"
#include "load/row_maker.h"
#include "protocol/schema_evolution.h"

namespace silt {
namespace {

class FieldSieve {
 public:
  FieldSieve(Context& context, const TableDefinition* table, UnfitKeys& unfit)
      : context_(context), table_(table), unfit_(unfit) {}

  /// What the table says against gaining the columns that `make` gives.
  std::optional<Error> Objection(const std::function<Schema()>& make) const {
    try {
      Metadata metadata = table_ != nullptr ? table_->metadata : Metadata();
      metadata.schema = MergeSchemas(metadata.schema, make(), false);
      PrepareDefinition("", std::move(metadata), table_, *context_.runtime().clock);
      return std::nullopt;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInvalidInput && error.kind() != ErrorKind::kSchemaMismatch)
        throw;
      return error;
    }
  }

  /// Keeps `field` whole if it can, or else those of its own fields that it can. `as_column` gives
  /// the column that holds nothing but such a field.
  void Sift(const Field& field, const std::string& path,
            const std::function<Field(Field)>& as_column) {
    const Schema column = {as_column(field)};
    const std::optional<Error> objection = Objection([&] { return Schema(column); });
    if (!objection) return Keep(column);
    unfit_.insert_or_assign(ToLower(path), *objection);
    if (field.type.id == TypeId::kMap) return;
    Field shell = field;
    shell.type.children.clear();
    for (const Field& child : field.type.children) {
      Sift(child, Format("{}.{}", path, child.name), [&](Field inner) {
        Field outer = shell;
        outer.type.children.push_back(std::move(inner));
        return as_column(std::move(outer));
      });
    }
  }

  void Keep(const Schema& columns) { kept_ = MergeSchemas(kept_, columns, false); }
  const Schema& kept() const { return kept_; }

 private:
  Context& context_;
  const TableDefinition* table_;
  UnfitKeys& unfit_;
  Schema kept_;
};

}  // namespace

Schema FieldsThatFit(Context& context, const LoadPlan& plan, const TableDefinition* table,
                     const Schema& source, const Schema& inferred, UnfitKeys& unfit) {
  FieldSieve sieve(context, table, unfit);
  if (!sieve.Objection([&] { return inferred; })) return inferred;
  LoadPlan trusting = plan;
  trusting.trusts_select = true;
  for (const Field& field : inferred) {
    // A select list may rename the key, or leave it out.
    const auto selected = [&] {
      return SelectedSchema(context.engine(), trusting, MergeSchemas(source, {field}, false));
    };
    if (plan.select && !sieve.Objection(selected)) {
      sieve.Keep({field});
    } else {
      sieve.Sift(field, field.name, [](Field column) { return column; });
    }
  }
  return sieve.kept();
}

}  // namespace silt
