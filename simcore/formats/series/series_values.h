#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "simcore/formats/series/series_table.h"
#include "simcore/formats/series/series_times.h"
#include "simcore/formats/series/series_units.h"

namespace batchloop {

// Such as "--carbon".
const char* FlagOfSeries(SeriesKind kind);

// The column of a table that has the values, and the rows that count.
class SeriesValues {
 public:
  // `choice` is the user's "NAME[:UNIT]", or empty. NAME is a part of a column's name or, where one
  // column has several series, a cell that marks the rows of one.
  static absl::StatusOr<SeriesValues> Find(const SeriesTable& table, const SeriesTimes& times,
                                           SeriesKind kind, std::string_view choice,
                                           std::vector<std::string>& warnings);

  const SeriesUnit& unit() const { return unit_; }
  // False if the unit is only the usual one for its kind.
  bool states_unit() const { return states_unit_; }
  size_t column() const { return column_; }

  bool Wants(SeriesCells row) const;
  // In the unit of its kind. NaN if it is missing.
  absl::StatusOr<double> Read(SeriesCells row) const;

 private:
  struct Mark {
    size_t column = 0;
    std::string cell;
  };

  absl::Status ChooseColumn(const SeriesTable& table, std::vector<size_t> columns,
                            std::vector<std::string>& warnings);
  absl::Status ChooseUnit(const SeriesTable& table, const std::string& given);

  SeriesUnit unit_;
  bool states_unit_ = true;
  size_t column_ = 0;
  std::vector<Mark> marks_;
  bool decimal_comma_ = false;
};

}  // namespace batchloop
