#include "simcore/formats/platforms/machine_fields.h"

#include <charconv>

#include "absl/strings/str_replace.h"
#include "simcore/model/inventory.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Quantity = MachineFields::Quantity;

struct Scale {
  const char* expected;
  double least;
  double most;
  std::vector<std::pair<std::string_view, double>> units;
};

const Scale& Bandwidth() {
  static const auto* const bandwidth =
      new Scale{R"(bytes a second from 1 to 1e24, or such as "12.5GBps" or "100Gbps")",
                1,
                1e24,
                {{"Bps", 1}, {"B/s", 1}, {"bps", 0.125}, {"b/s", 0.125}, {"bit/s", 0.125}}};
  return *bandwidth;
}

const Scale& Time() {
  static const auto* const time =
      new Scale{R"(seconds from 0 to 1e6, or such as "1.5us")", 0, 1e6, {{"s", 1}}};
  return *time;
}

const Scale& Speed() {
  static const auto* const speed = new Scale{
      R"(flops a second from 1 to 1e24, or such as "1Tf")", 1, 1e24, {{"f", 1}, {"flops", 1}}};
  return *speed;
}

std::optional<double> WithUnit(const std::string& written, const Scale& scale) {
  constexpr std::pair<std::string_view, double> kPrefixes[] = {
      {"", 1},    {"n", 1e-9}, {"u", 1e-6}, {"µ", 1e-6}, {"m", 1e-3},
      {"k", 1e3}, {"M", 1e6},  {"G", 1e9},  {"T", 1e12}};
  const std::string text = absl::StrReplaceAll(written, {{" ", ""}});
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  for (const auto& [prefix, factor] : kPrefixes) {
    for (const auto& [unit, size] : scale.units) {
      if (error == std::errc() && rest == fmt::format("{}{}", prefix, unit))
        return number * factor * size;
    }
  }
  return std::nullopt;
}

double ReadOn(const JsonValue& given, const Scale& scale) {
  std::optional<double> number = given.NumberIfAny();
  if (!number && given.is_string()) number = WithUnit(given.Text(), scale);
  if (number && *number >= scale.least && *number <= scale.most) return *number;
  given.Expected(scale.expected);
  return scale.least;
}

const Scale& ScaleOf(Quantity quantity) {
  if (quantity == Quantity::kBandwidth) return Bandwidth();
  return quantity == Quantity::kTime ? Time() : Speed();
}

}  // namespace

JsonValue MachineFields::Take(std::string_view key) {
  known_.push_back(key);
  return object_[key];
}

void MachineFields::Count(std::string_view key, uint32_t& value, uint32_t least, uint32_t most) {
  value = Take(key).Count(least, most, value);
}

void MachineFields::Number(std::string_view key, double& value, double least, double most) {
  value = Take(key).Number(least, most, value);
}

void MachineFields::Measure(std::string_view key, double& value, Quantity quantity) {
  if (const JsonValue given = Take(key); given.present()) value = ReadOn(given, ScaleOf(quantity));
}

void MachineFields::Measures(std::string_view key, std::vector<double>& values, Quantity quantity) {
  const JsonValue given = Take(key);
  if (!given.present()) return;
  values.clear();
  const auto add = [&](const JsonValue& item) {
    values.push_back(ReadOn(item, ScaleOf(quantity)));
  };
  given.is_array() ? given.ForEachElement(add) : add(given);
}

void MachineFields::Memory(std::string_view key, uint64_t& bytes) {
  const JsonValue given = Take(key);
  if (!given.present()) return;
  const absl::StatusOr<uint64_t> size = ParseNodeMemory(given.AsWritten());
  if (!size.ok()) given.Fail(size.status());
  bytes = size.value_or(0);
}

}  // namespace batchloop
