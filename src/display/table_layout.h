#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "display/terminal_text.h"

namespace silt {

/// Draws rows of escaped text. Given a width, it shortens the widest text to fit, and where that
/// would leave too little, shows each row as a list of its columns. Rows are measured a page at a
/// time, so a later page may be wider.
class TableLayout {
 public:
  struct Column {
    std::string name;
    bool is_number = false;
    /// A number or date without its end would mislead.
    bool may_shorten = false;
  };
  /// Empty is NULL.
  using Row = std::vector<std::optional<std::string>>;
  struct Sink {
    std::function<void(std::string_view)> print;
    std::function<std::string(Colour, std::string_view)> paint;
  };

  TableLayout(std::vector<Column> columns, std::optional<size_t> terminal_width, Sink sink);

  void Add(Row row);
  void Finish();

 private:
  /// False if the columns cannot be made to fit.
  bool Fit();
  void PrintPage();
  std::string Dim(std::string_view text) const { return sink_.paint(Colour::kDim, text); }
  std::string Rule(std::string_view left, std::string_view middle, std::string_view right) const;
  std::string Heading() const;
  std::string GridRow(const Row& row) const;
  std::string Record(const Row& row, int64_t number) const;

  std::vector<Column> columns_;
  std::optional<size_t> terminal_width_;
  Sink sink_;
  std::vector<size_t> natural_widths_;
  std::vector<size_t> widths_;
  std::vector<Row> page_;
  size_t page_bytes_ = 0;
  int64_t printed_rows_ = 0;
  bool grid_open_ = false;
};

}  // namespace silt
