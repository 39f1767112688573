#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace batchloop {

// Reads seconds since 1970, or a date. One without a zone counts as UTC.
class TimeReader {
 public:
  // How to read 01/02/2024.
  explicit TimeReader(bool day_first);

  std::optional<double> Read(std::string_view text);
  // Whether the last date that it has read named no zone.
  bool lacked_zone() const { return !formats_.front().has_zone; }

 private:
  struct Format {
    std::string pattern;
    bool has_zone = false;
  };

  std::vector<Format> formats_;  // the one that fitted last is first
};

// Whether a TimeReader takes the text, with the day or with the month first.
bool IsTime(std::string_view text);

// Finds out from all the dates of a file whether 01/02/2024 begins with the day or with the month.
class DateOrder {
 public:
  // It takes any text, and heeds only such dates.
  void Note(std::string_view text);
  // Fails if the order matters and no date settles it.
  absl::StatusOr<bool> IsDayFirst() const;

 private:
  int64_t lead_of_day_first_ = 0;  // in dates that allow only one order
  std::string example_;            // of a date whose meaning depends on it
};

}  // namespace batchloop
