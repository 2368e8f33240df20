#include "display/table_layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/format.h"

namespace silt {
namespace {

constexpr size_t kPageRows = 10'000;
constexpr size_t kPageBytes = size_t{16} << 20;
constexpr size_t kWriteBytes = size_t{1} << 16;
/// Shorter than this, a value says too little.
constexpr size_t kLeastWidth = 12;
/// One huge value sticks out, instead of having every row padded to its length.
constexpr size_t kMostWidth = 1000;
constexpr std::string_view kNull = "NULL";

std::string Repeat(std::string_view text, size_t count) {
  std::string repeated;
  for (size_t i = 0; i < count; ++i) repeated += text;
  return repeated;
}

std::string Pad(std::string_view text, size_t width, bool on_the_left) {
  const std::string padding(width - std::min(width, DisplayWidth(text)), ' ');
  return on_the_left ? padding + std::string(text) : std::string(text) + padding;
}

}  // namespace

TableLayout::TableLayout(std::vector<Column> columns, std::optional<size_t> terminal_width,
                         Sink sink)
    : columns_(std::move(columns)), terminal_width_(terminal_width), sink_(std::move(sink)) {
  for (const Column& column : columns_) natural_widths_.push_back(DisplayWidth(column.name));
}

void TableLayout::Add(Row row) {
  for (size_t i = 0; i < row.size(); ++i) {
    const std::string_view text = row[i] ? std::string_view(*row[i]) : kNull;
    natural_widths_[i] = std::max(natural_widths_[i], std::min(DisplayWidth(text), kMostWidth));
    page_bytes_ += sizeof(row[i]) + text.size();
  }
  page_.push_back(std::move(row));
  if (page_.size() >= kPageRows || page_bytes_ >= kPageBytes) PrintPage();
}

void TableLayout::Finish() {
  if (!page_.empty() || printed_rows_ == 0) PrintPage();
  if (grid_open_) sink_.print(Rule("└", "┴", "┘"));
}

bool TableLayout::Fit() {
  widths_ = natural_widths_;
  if (!terminal_width_) return true;
  size_t total = std::accumulate(widths_.begin(), widths_.end(), 1 + (3 * widths_.size()));
  // A single row is better shown whole.
  if (total > *terminal_width_ && printed_rows_ == 0 && page_.size() == 1) return false;
  for (; total > *terminal_width_; --total) {
    size_t* widest = nullptr;
    for (size_t i = 0; i < widths_.size(); ++i) {
      const bool has_slack = columns_[i].may_shorten && widths_[i] > kLeastWidth;
      if (has_slack && (widest == nullptr || widths_[i] > *widest)) widest = &widths_[i];
    }
    if (widest == nullptr) return false;
    --*widest;
  }
  return true;
}

void TableLayout::PrintPage() {
  std::string text;
  const std::string closing = Rule("└", "┴", "┘");
  const bool as_grid = Fit();
  if (as_grid && !grid_open_) text = Heading();
  if (!as_grid && grid_open_) text = closing;
  grid_open_ = as_grid;
  if (!as_grid && page_.empty()) text = Record(Row(columns_.size(), ""), 0);
  for (const Row& row : page_) {
    ++printed_rows_;
    text += as_grid ? GridRow(row) : Record(row, printed_rows_);
    if (text.size() >= kWriteBytes) sink_.print(std::exchange(text, ""));
  }
  sink_.print(text);
  page_.clear();
  page_bytes_ = 0;
}

std::string TableLayout::Rule(std::string_view left, std::string_view middle,
                              std::string_view right) const {
  std::string rule(left);
  for (size_t i = 0; i < widths_.size(); ++i) {
    if (i > 0) rule += middle;
    rule += Repeat("─", widths_[i] + 2);
  }
  rule += right;
  return Dim(rule) + "\n";
}

std::string TableLayout::Heading() const {
  std::string line = Dim("│");
  for (size_t i = 0; i < columns_.size(); ++i) {
    const std::string name =
        Pad(Shorten(columns_[i].name, widths_[i]), widths_[i], columns_[i].is_number);
    line += " " + sink_.paint(Colour::kBold, name) + " " + Dim("│");
  }
  return Rule("┌", "┬", "┐") + line + "\n" + Rule("├", "┼", "┤");
}

std::string TableLayout::GridRow(const Row& row) const {
  const std::string bar = Dim("│");
  std::string line = bar;
  for (size_t i = 0; i < row.size(); ++i) {
    std::string cell(row[i] ? std::string_view(*row[i]) : kNull);
    if (terminal_width_) cell = Shorten(cell, widths_[i]);
    cell = Pad(cell, widths_[i], columns_[i].is_number);
    line += " " + (row[i] ? cell : Dim(cell)) + " " + bar;
  }
  return line + "\n";
}

std::string TableLayout::Record(const Row& row, int64_t number) const {
  size_t name_width = 0;
  for (const Column& column : columns_)
    name_width = std::max(name_width, DisplayWidth(column.name));
  name_width = std::min(name_width, *terminal_width_ / 2);
  const size_t value_width =
      std::max(*terminal_width_ - std::min(*terminal_width_, name_width + 3), kLeastWidth);

  const std::string title = number == 0 ? "── no rows " : Format("── row {} ", number);
  std::string text =
      Dim(title + Repeat("─", *terminal_width_ - std::min(*terminal_width_, DisplayWidth(title)))) +
      "\n";
  for (size_t i = 0; i < row.size(); ++i) {
    const std::string name = Pad(Shorten(columns_[i].name, name_width), name_width, false);
    std::string margin = sink_.paint(Colour::kBold, name) + Dim(" │ ");
    std::string_view rest = row[i] ? std::string_view(*row[i]) : kNull;
    do {
      const std::string_view line = Prefix(rest, value_width);
      text += margin + (row[i] ? std::string(line) : Dim(line)) + "\n";
      rest.remove_prefix(line.size());
      margin = std::string(name_width, ' ') + Dim(" │ ");
    } while (!rest.empty());
  }
  return text;
}

}  // namespace silt
