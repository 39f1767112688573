#include "simcore/formats/workloads/logs/logged_memory.h"

#include <absl/strings/ascii.h>

#include <cmath>
#include <string>

#include "simcore/model/quantities.h"

namespace batchloop {

namespace {

constexpr std::string_view kPrefixes = "kmgtp";
constexpr uint64_t kPerCpuFlag = uint64_t{1} << 63;
constexpr uint64_t kOldPerCpuFlag = uint64_t{1} << 31;  // from when the number had 32 bits

}  // namespace

std::optional<double> BytesIn(std::string_view unit) {
  if (unit == "b" || unit == "bytes") return 1;
  if (unit.size() < 2 || (unit.substr(1) != "b" && unit.substr(1) != "ib")) return std::nullopt;
  const size_t power = kPrefixes.find(unit.front());
  return power != std::string_view::npos ? std::optional(std::pow(1024, power + 1)) : std::nullopt;
}

std::optional<double> ReadLoggedBytes(std::string_view text, double bare_unit) {
  if (const std::optional<double> number = ReadNumber(text))
    return *number >= 0 ? std::optional(std::round(*number * bare_unit)) : std::nullopt;
  std::string size = absl::AsciiStrToLower(std::string(text));
  if (size.empty() || !absl::ascii_isalpha(size.back())) return std::nullopt;
  if (size.size() > 2 && size.back() == 'b' &&
      kPrefixes.find(size[size.size() - 2]) != std::string_view::npos)
    size.pop_back();
  const absl::StatusOr<double> bytes = ParseSize(size);
  return bytes.ok() ? std::optional(*bytes) : std::nullopt;
}

LoggedMemory DecodeSlurmMemory(uint64_t number) {
  // The two highest numbers of each width stand for no value and for no limit.
  if (number >= UINT64_MAX - 1 || number == UINT32_MAX || number == UINT32_MAX - 1) return {};
  const uint64_t flag = number & (number > UINT32_MAX ? kPerCpuFlag : kOldPerCpuFlag);
  return {static_cast<double>(number - flag) * kMebibyte,
          flag != 0 ? LoggedMemory::Per::kCpu : LoggedMemory::Per::kHost};
}

std::optional<LoggedMemory> ReadRequestedMemory(std::string_view text, double bare_unit) {
  if (text.empty() || text == "0?") return LoggedMemory{};
  const char last = absl::ascii_tolower(text.back());
  const bool has_scope = last == 'n' || last == 'c';
  if (has_scope) text.remove_suffix(1);
  const std::optional<double> bytes = ReadLoggedBytes(text, bare_unit);
  if (!bytes) return std::nullopt;
  if (!has_scope) return LoggedMemory{*bytes};
  // A database that was upgraded shows the old flag as a part of the amount.
  const double mebibytes = *bytes / kMebibyte;
  if (mebibytes >= kOldPerCpuFlag && mebibytes <= UINT32_MAX)
    return DecodeSlurmMemory(static_cast<uint64_t>(mebibytes));
  return LoggedMemory{*bytes, last == 'c' ? LoggedMemory::Per::kCpu : LoggedMemory::Per::kHost};
}

}  // namespace batchloop
