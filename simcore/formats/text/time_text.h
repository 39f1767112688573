#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace batchloop {

// Reads seconds since 1970, or a date. A date without a zone counts as UTC.
class TimeReader {
 public:
  // If `day_first`, 01/02/2024 is 1 February; otherwise it is 2 January.
  explicit TimeReader(bool day_first);

  std::optional<double> Read(std::string_view text);
  // Whether the last date that it has read named no zone.
  bool lacked_zone() const { return !formats_.front().has_zone; }

 private:
  struct Format {
    std::string pattern;
    bool has_zone = false;
  };

  std::vector<Format> formats_;  // The format that matched last comes first.
};

// Whether a TimeReader takes the text, with the day or with the month first.
bool IsTime(std::string_view text);

// Finds out from all the dates of a file whether 01/02/2024 begins with the day or with the month.
class DateOrder {
 public:
  // Ignores any text that is not a date of that form.
  void Note(std::string_view text);
  // Fails if the order matters and no date settles it.
  absl::StatusOr<bool> IsDayFirst() const;

 private:
  // The number of dates that can only have the day first, less those that can only have it second.
  int64_t lead_of_day_first_ = 0;
  std::string example_;  // A date whose meaning depends on the order, for the error.
};

}  // namespace batchloop
