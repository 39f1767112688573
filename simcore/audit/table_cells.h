#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "simcore/formats/text/input_source.h"
#include "simcore/model/node_set.h"

namespace batchloop {

// One row of a result table, as we wrote it or as a spreadsheet has saved it. A column that the
// table lacks reads as empty. A cell that cannot be read makes the whole table fail.
class TableCells {
 public:
  // Calls `visit` with each row below the header, which must have the `required` columns.
  static absl::Status ForEachRow(const InputFile& file,
                                 std::initializer_list<std::string_view> required,
                                 absl::FunctionRef<void(TableCells&)> visit);

  std::string_view Raw(std::string_view column) const;
  // A user's text, without its guard.
  std::string Text(std::string_view column) const;
  // An empty cell is not a number.
  double Number(std::string_view column);
  double NumberOr(std::string_view column, double if_empty);
  // The cell must have a whole number.
  uint32_t Index(std::string_view column);
  NodeSet Nodes(std::string_view column);

 private:
  absl::flat_hash_map<std::string_view, size_t> places_;
  std::vector<std::string_view> fields_;
  absl::Status status_;
};

// A cell's text without the `'` that keeps a spreadsheet from running it.
std::string WithoutGuard(std::string text);

}  // namespace batchloop
