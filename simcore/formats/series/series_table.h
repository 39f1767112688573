#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "simcore/formats/text/delimited_text.h"
#include "simcore/formats/text/input_source.h"

namespace batchloop {

using SeriesCells = std::span<const std::string_view>;

// The table in the file of a time series. It refers to the file's text.
struct SeriesTable {
  std::string file;
  std::string title;               // the lines above the header
  std::vector<std::string> names;  // of the columns; empty texts if there is no header
  std::vector<std::string_view> first_row;
  char separator = ',';
  Lines rows{""};  // from the first row on

  // `visit` gets a cell for each column. An error gets the file and the line in front.
  absl::Status ForEachRow(absl::FunctionRef<absl::Status(SeriesCells)> visit) const;
  // Its name or its number, for a message.
  std::string Describe(size_t column) const;
};

// The header is the line above the first one that has a time and a value.
absl::StatusOr<SeriesTable> FindSeriesTable(const InputFile& file);

// Turns the first list of objects in a JSON file into a table, with a line for each. Nested keys
// are joined.
absl::StatusOr<InputFile> SeriesJsonAsTable(const InputFile& file, const Limits& limits);

// In lower case, parted at all but letters and digits, and where a capital follows a small letter
// other than that of a unit: "dayAhead_kWh" has "day", "ahead" and "kwh".
std::vector<std::string> WordsOfName(std::string_view name);
// Whether the name has one of `words`, which are parted by blanks.
bool NameHasWord(std::string_view name, std::string_view words);

// Whether a cell says that there is no value.
bool IsMissingValue(std::string_view cell);

}  // namespace batchloop
