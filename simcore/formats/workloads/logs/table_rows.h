#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "simcore/formats/text/delimited_text.h"

namespace batchloop {

using Cells = std::span<const std::string_view>;

// The rows of a table of jobs, as sacct or a spreadsheet writes them.
class TableRows {
 public:
  // Below a header that FindHeader has found.
  static TableRows Below(Header header, Lines rows);
  // Of a text without a header, whose columns have these names.
  static absl::StatusOr<TableRows> Named(std::vector<std::string> names, std::string_view text);

  const Header& header() const { return header_; }
  // Where each column begins and how wide it is, in sacct's default table; else empty.
  std::span<const std::pair<size_t, size_t>> spans() const { return spans_; }

  // Calls `visit` with the number of each row's line and with its cells, one for each column. It
  // gets no cells for a row that does not fit the columns. It returns whether to go on.
  void ForEach(absl::FunctionRef<bool(uint64_t, Cells)> visit) const;

 private:
  TableRows(Header header, Lines rows) : header_(std::move(header)), rows_(rows) {}

  Header header_;
  Lines rows_;
  std::vector<std::pair<size_t, size_t>> spans_;
};

}  // namespace batchloop
