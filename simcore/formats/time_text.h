#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace batchloop {

// A finite number, and nothing else.
std::optional<double> ReadNumber(std::string_view text);

// Slurm's forms: "MM", "MM:SS", "HH:MM:SS", "D-HH", "D-HH:MM" and "D-HH:MM:SS".
std::optional<double> ReadSlurmDuration(std::string_view text);

// Reads seconds since 1970, or a date. One without a zone counts as UTC.
class TimeReader {
 public:
  // How to read 01/02/2024.
  explicit TimeReader(bool day_first);

  std::optional<double> Read(std::string_view text);
  // Whether the other order could have made a difference.
  bool relied_on_order() const { return relied_on_order_; }

 private:
  struct Format {
    std::string pattern;
    bool relies_on_order = false;
  };

  std::vector<Format> formats_;  // the one that fitted last is first
  bool relied_on_order_ = false;
};

}  // namespace batchloop
