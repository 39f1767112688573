#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "simcore/formats/text/json_reader.h"
#include "simcore/formats/workloads/logs/column_names.h"
#include "simcore/formats/workloads/logs/table_rows.h"

namespace batchloop {

struct Column {
  size_t place = 0;
  std::string name;                    // as the file or --columns spells it
  std::optional<double> unit;          // the seconds or bytes that a bare 1 stands for, if known
  std::optional<double> first_of_two;  // the seconds in the first part of such as "02:00"
};

// A table of jobs, and what its columns mean.
class LogTable {
 public:
  // Finds the header, and applies `columns`, the flag of that name. Fails if the columns do not
  // tell when jobs came, how long they ran and how large they were.
  static absl::StatusOr<LogTable> Find(const InputFile& file, const std::string& columns,
                                       Findings& findings);
  // Whether the text has a header with some of the names that we know.
  static bool HasHeader(std::string_view text);

  const TableRows& rows() const { return rows_; }
  // The best first.
  std::span<const Column> operator[](Meaning meaning) const { return columns_[Raw(meaning)]; }
  std::vector<Column>& operator[](Meaning meaning) { return columns_[Raw(meaning)]; }
  // Gives the best column of one meaning another, behind the columns that have that already.
  void Reinterpret(Meaning from, Meaning to);
  // The first of those columns whose cell has a value, or null.
  const Column* Source(Meaning meaning, Cells cells) const;
  std::string_view Text(Meaning meaning, Cells cells) const;

  // For `workload inspect`.
  void Explain(Findings& findings) const;

 private:
  explicit LogTable(TableRows rows);

  void UnderstandNames();
  // Gives the column at `place` the meaning of `name`, ahead of any other that has it.
  absl::Status Assign(size_t place, std::string_view name, std::string_view unit);
  absl::Status AssignInOrder(std::span<const std::string> names, bool has_header,
                             const std::string& file, Findings& findings);
  absl::Status AssignByName(std::span<const std::string> pairs);
  std::optional<Meaning> MeaningAt(size_t place) const;
  std::string Lack() const;

  TableRows rows_;
  std::vector<std::string> names_;
  std::array<std::vector<Column>, kNumMeanings> columns_;
};

}  // namespace batchloop
