#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string_view>

// Quantities as people type them, in flags, parameters and files. A parser takes all of its text or
// refuses it. tests/data/spellings.csv lists the forms, and holds Python's parsers to them too.

namespace batchloop {

inline constexpr double kSecondsInADay = 86400;

// A finite number as a program writes it, and nothing else.
std::optional<double> ReadNumber(std::string_view text);

// Whether the text is a number such as "1,500" or "1.500", whose one mark may as well part
// thousands as decimals.
bool MayGroupThousands(std::string_view text, char mark);

// Slurm's forms: "MM", "MM:SS", "HH:MM:SS", "D-HH", "D-HH:MM" and "D-HH:MM:SS".
std::optional<double> ReadSlurmDuration(std::string_view text);

// The seconds in a unit such as "h", "min" or "days".
std::optional<double> SecondsIn(std::string_view unit);

// Seconds, from such as "90", "1w", "2 days", "1d12h", "36:00:00" or "1-00:00:00".
absl::StatusOr<double> ParseDuration(std::string_view text);
// Of 0 or more, from such as "1.5" or "150%".
absl::StatusOr<double> ParseFactor(std::string_view text);
// From 0 to 1, from such as "0.25" or "25%".
absl::StatusOr<double> ParseShare(std::string_view text);
// Bytes. "64G" and "64GiB" count in powers of 1,024, and "64GB" in powers of 1,000.
absl::StatusOr<double> ParseSize(std::string_view text);

}  // namespace batchloop
