#include "simcore/formats/series/series_units.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <span>
#include <vector>

#include "simcore/formats/series/series_table.h"

namespace batchloop {

namespace {

struct UnitWords {
  const char* words;
  double factor;
  const char* currency = "";
};

constexpr UnitWords kEnergyUnits[] = {{"kwh", 1}, {"mwh", 1e3}, {"gwh", 1e6}};
constexpr UnitWords kPowerUnits[] = {
    {"w watt watts", 1}, {"kw kilowatts", 1e3}, {"mw megawatts", 1e6}};
constexpr UnitWords kMassUnits[] = {
    {"g gram grams", 1}, {"kg", 1e3}, {"t tonne tonnes", 1e6}, {"lb lbs pounds", 453.59237}};
constexpr UnitWords kMoneyUnits[] = {{"euro euros", 1, "EUR"},
                                     {"dollar dollars", 1, "$"},
                                     {"p pence", 0.01, "GBP"},
                                     {"c ct cent cents ore", 0.01},
                                     {"currency", 1}};
constexpr std::string_view kCurrencyCodes =
    "eur usd gbp chf dkk nok sek pln czk huf ron bgn try uah aud nzd cad brl mxn jpy cny krw inr "
    "sgd zar";

const UnitWords* UnitOfWord(const std::string& word, std::span<const UnitWords> units) {
  const auto found = std::ranges::find_if(
      units, [&word](const UnitWords& unit) { return NameHasWord(word, unit.words); });
  return found != units.end() ? &*found : nullptr;
}

// What `word` makes of a unit, if it stands before "per kWh".
std::optional<SeriesUnit> UnitOfAmount(const std::string& word) {
  if (const UnitWords* mass = UnitOfWord(word, kMassUnits))
    return SeriesUnit{SeriesKind::kCarbon, mass->factor, ""};
  if (const UnitWords* money = UnitOfWord(word, kMoneyUnits))
    return SeriesUnit{SeriesKind::kPrice, money->factor, money->currency};
  if (NameHasWord(word, kCurrencyCodes))
    return SeriesUnit{SeriesKind::kPrice, 1, absl::AsciiStrToUpper(word)};
  return std::nullopt;
}

}  // namespace

std::optional<SeriesUnit> UnitInName(std::string_view name) {
  std::string text = absl::AsciiStrToLower(std::string(name));
  absl::StrReplaceAll({{"\u20ac", " eur "},
                       {"\u00a3", " gbp "},
                       {"$", " dollar "},
                       {"\u00a2", " cent "},
                       {"\u00f6re", " ore "},
                       {"\u00f8re", " ore "},
                       {"co\u2082", " co2"},
                       {"co2", " co2"},
                       {"kwh", " kwh "},
                       {"mwh", " mwh "}},
                      &text);
  const std::vector<std::string> words = WordsOfName(text);
  for (size_t i = 0; i < words.size(); ++i) {
    const UnitWords* energy = UnitOfWord(words[i], kEnergyUnits);
    if (energy == nullptr) continue;
    // As in "g CO2 eq per kWh", other words may stand between the two.
    constexpr size_t kFarthest = 4;
    for (size_t back = 1; back <= std::min(i, kFarthest); ++back) {
      std::optional<SeriesUnit> unit = UnitOfAmount(words[i - back]);
      if (!unit) continue;
      unit->factor /= energy->factor;
      return unit;
    }
    if (i > 0 && (words[i - 1] == "per" || text.find("/ " + words[i]) != std::string::npos) &&
        NameHasWord(text, "price cost tariff"))
      return SeriesUnit{SeriesKind::kPrice, 1 / energy->factor, ""};
    return std::nullopt;
  }
  for (const std::string& word : words) {
    if (const UnitWords* power = UnitOfWord(word, kPowerUnits))
      return SeriesUnit{SeriesKind::kPowerCap, power->factor, ""};
  }
  return std::nullopt;
}

}  // namespace batchloop
