#pragma once

#include <duckdb.hpp>

#include <span>

#include "engine/spark/patterns.h"

namespace silt {

using Bound = duckdb::unique_ptr<duckdb::Expression>;

/// The bound arguments of a function or a rule, counted from 1 as in its pattern.
class Call {
 public:
  Call(duckdb::ClientContext& context, duckdb::vector<Bound> arguments)
      : context_(context), arguments_(std::move(arguments)) {}

  /// `pattern` of one argument.
  static Bound Apply(duckdb::ClientContext& context, const Pattern& pattern, Bound argument);

  duckdb::ClientContext& context() const { return context_; }
  size_t count() const { return arguments_.size(); }
  /// As the user's query has it, also within a pattern.
  const duckdb::Expression& argument(size_t n) const;
  const duckdb::LogicalType& type(size_t n) const { return arguments_[n - 1]->return_type; }
  bool Is(size_t n, duckdb::LogicalTypeId id) const { return type(n).id() == id; }
  bool IsLiteral(size_t n) const;

  /// Empty unless the argument is constant, and not NULL.
  std::optional<duckdb::Value> Constant(size_t n) const;
  std::optional<double> Number(size_t n) const;
  /// Throws, naming `what`, unless it is a constant.
  std::string Text(size_t n, std::string_view what) const;
  /// Empty unless the arguments that `pattern` uses are constant, and it succeeds.
  std::optional<duckdb::Value> Evaluate(const Pattern& pattern) const;

  /// Removes the first argument, with which a pattern has told its rule what to do.
  std::string TakeOption();
  void Append(const Pattern& pattern);
  /// Replaces an argument by `pattern` of it.
  void Convert(size_t n, const Pattern& pattern);

  bool is_spark_dialect() const;
  /// The session's time zone, in quotes.
  std::string zone() const;
  /// `sparks` in Spark's dialect. Otherwise `ours`, and a warning that `topic` differs: for
  /// constants if it does, and for columns if `is_likely`.
  Pattern Choose(std::string_view topic, const Pattern& ours, const Pattern& sparks,
                 bool is_likely = true) const;

  /// Uses up the arguments.
  Bound Bind(const Pattern& pattern);

 private:
  duckdb::ClientContext& context_;
  duckdb::vector<Bound> arguments_;
};

/// Gives the pattern that takes a call's place. It may convert the arguments first.
struct Rule {
  std::string_view name;
  Pattern (*pattern)(Call&);
};

std::span<const Rule> ArithmeticRules();
std::span<const Rule> CollectionRules();
std::span<const Rule> ComparisonRules();
std::span<const Rule> DocumentRules();
std::span<const Rule> TextRules();
std::span<const Rule> TimeRules();

/// Ends the binding with a refusal.
[[noreturn]] void Refuse(const std::string& cause, const std::string& remedy = "");

inline Pattern Place(size_t n) { return "$" + std::to_string(n); }

}  // namespace silt
