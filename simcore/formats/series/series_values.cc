#include "simcore/formats/series/series_values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>

#include "simcore/formats/text/cell_numbers.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/ids.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// It keeps every sum finite.
constexpr double kLargestSeriesValue = 1e15;

struct KindOfSeries {
  const char* flag;
  const char* what;
  const char* words;  // that name its column
  const char* example_unit;
};

const KindOfSeries& About(SeriesKind kind) {
  static constexpr KindOfSeries kKinds[] = {
      {"--carbon", "carbon intensity", "carbon intensity co2 emission emissions moer", "g/kWh"},
      {"--price", "price", "price prices preis prix precio cost tariff lmp spp rrp", "EUR/MWh"},
      {"--power-cap", "power", "cap limit power", "kW"}};
  return kKinds[Raw(kind)];
}

struct NumberCell {
  bool negative = false;
  std::string_view digits;
  std::string_view unit;  // after the number, as in "50 kW"
};

NumberCell PartsOfCell(std::string_view cell) {
  NumberCell parts;
  for (const std::string_view sign : {"-", "\u2212", "+"}) {
    if (!cell.starts_with(sign)) continue;
    cell.remove_prefix(sign.size());
    parts.negative = sign != "+";
    break;
  }
  const size_t end = cell.find_last_of("0123456789.") + 1;
  parts.digits = cell.substr(0, end);
  parts.unit = cell.substr(end);
  return parts;
}

bool HoldsNumber(std::string_view cell, SeriesKind kind) {
  const NumberCell parts = PartsOfCell(cell);
  return (parts.unit.empty() || (kind == SeriesKind::kPowerCap && UnitInName(parts.unit))) &&
         (ReadCellNumber(parts.digits, false) || ReadCellNumber(parts.digits, true));
}

bool NameContains(const std::string& name, const std::string& part) {
  return absl::AsciiStrToLower(name).find(absl::AsciiStrToLower(part)) != std::string::npos;
}

// CAISO lists each price with its three components, and calls their column "MW".
std::optional<size_t> CaisoComponentColumn(const SeriesTable& table) {
  const auto found = std::ranges::find_if(
      table.names, [](const std::string& name) { return EqualIgnoringCase(name, "LMP_TYPE"); });
  if (found == table.names.end()) return std::nullopt;
  return found - table.names.begin();
}

// Above 0 if the name suits the kind, and below 0 if it tells of something else.
int FitOfName(const std::string& name, SeriesKind kind) {
  if (const std::optional<SeriesUnit> unit = UnitInName(name)) return unit->kind == kind ? 2 : -1;
  if (name.find('%') != std::string::npos || NameHasWord(name, "percent percentage")) return -1;
  if (NameHasWord(name, About(kind).words)) return 1;
  const bool of_other_kind = NameHasWord(name, About(SeriesKind::kCarbon).words) ||
                             NameHasWord(name, About(SeriesKind::kPrice).words);
  return of_other_kind ? -1 : 0;
}

std::string ListOfColumns(const SeriesTable& table, const std::vector<size_t>& columns) {
  constexpr size_t kMost = 20;
  std::vector<std::string> names;
  for (const size_t column : std::span(columns).first(std::min(kMost, columns.size())))
    names.push_back(table.Describe(column));
  return fmt::format("{}{}", fmt::join(names, ", "), columns.size() > kMost ? " and more" : "");
}

// The columns besides the times in which most cells that say anything are numbers.
absl::StatusOr<std::vector<size_t>> ColumnsOfNumbers(const SeriesTable& table,
                                                     const SeriesTimes& times, SeriesKind kind) {
  constexpr int kEnoughCells = 20;
  std::vector<int> numbers(table.names.size());
  std::vector<int> texts(table.names.size());
  RETURN_IF_ERROR(table.ForEachRow([&](SeriesCells row) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (numbers[i] + texts[i] < kEnoughCells && !IsMissingValue(row[i]))
        ++(HoldsNumber(row[i], kind) && !IsDateOrTimeOfDay(row[i]) ? numbers : texts)[i];
    }
    return absl::OkStatus();
  }));
  std::vector<size_t> columns;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const bool is_named = FitOfName(table.names[i], kind) > 0;
    if (!times.Uses(i) && numbers[i] > 0 && (numbers[i] >= texts[i] || is_named))
      columns.push_back(i);
  }
  if (columns.empty())
    return BadInput("{}: expected a column of plain numbers, with their unit in the header",
                    table.file);
  return columns;
}

}  // namespace

const char* FlagOfSeries(SeriesKind kind) { return About(kind).flag; }

absl::StatusOr<SeriesValues> SeriesValues::Find(const SeriesTable& table, const SeriesTimes& times,
                                                SeriesKind kind, std::string_view choice,
                                                std::vector<std::string>& warnings) {
  SeriesValues values;
  values.unit_.kind = kind;
  const size_t colon = choice.rfind(':');
  const std::string name(choice.substr(0, colon));
  const std::string unit(colon == std::string_view::npos ? "" : choice.substr(colon + 1));
  ASSIGN_OR_RETURN(std::vector<size_t> columns, ColumnsOfNumbers(table, times, kind));

  std::vector<size_t> named;
  for (const size_t column : name.empty() ? std::vector<size_t>() : columns) {
    if (EqualIgnoringCase(table.names[column], name) || name == std::to_string(column + 1)) {
      named = {column};
      break;
    }
    if (NameContains(table.names[column], name)) named.push_back(column);
  }
  if (!name.empty() && named.empty()) {
    RETURN_IF_ERROR(table.ForEachRow([&](SeriesCells row) {
      for (size_t i = 0; i < row.size() && values.marks_.empty(); ++i) {
        if (EqualIgnoringCase(row[i], name)) values.marks_.push_back({i, name});
      }
      return absl::OkStatus();
    }));
    if (values.marks_.empty()) {
      return BadInput("{}: {}-column: expected a part of one of {}, found {}", table.file,
                      About(kind).flag, ListOfColumns(table, columns), Quoted(name));
    }
  }
  if (const std::optional<size_t> component = CaisoComponentColumn(table);
      component && kind == SeriesKind::kPrice) {
    if (values.marks_.empty() || values.marks_.front().column != *component)
      values.marks_.push_back({*component, "LMP"});
    for (const size_t column : columns) {
      if (named.empty() && NameHasWord(table.names[column], "mw value prc")) named = {column};
    }
  }
  if (named.size() == 1) {
    values.column_ = named.front();
  } else {
    RETURN_IF_ERROR(values.ChooseColumn(table, named.empty() ? columns : named, warnings));
  }
  RETURN_IF_ERROR(values.ChooseUnit(table, unit));

  DecimalMark mark;
  RETURN_IF_ERROR(table.ForEachRow([&](SeriesCells row) {
    for (const size_t column : columns) mark.Note(PartsOfCell(row[column]).digits, false);
    return absl::OkStatus();
  }));
  const absl::StatusOr<bool> is_comma = mark.IsComma(table.separator);
  RETURN_IF_ERROR(WithContext(table.file, is_comma.status()));
  values.decimal_comma_ = *is_comma;
  return values;
}

absl::Status SeriesValues::ChooseColumn(const SeriesTable& table, std::vector<size_t> columns,
                                        std::vector<std::string>& warnings) {
  const KindOfSeries& about = About(unit_.kind);
  const auto keep_best = [&columns](const auto& merit) {
    const auto best = merit(*std::ranges::max_element(columns, {}, merit));
    std::erase_if(columns, [&](size_t column) { return merit(column) != best; });
    return best;
  };
  // A column without a name, beside one that has a name, numbers the rows.
  const int fit = std::get<0>(keep_best([&](size_t column) {
    return std::tuple(FitOfName(table.names[column], unit_.kind), !table.names[column].empty());
  }));
  if (fit < 0) {
    return BadInput("{}: {} expects a column of {}, found {}", table.file, about.flag, about.what,
                    ListOfColumns(table, columns));
  }
  std::vector<size_t> others = columns;
  // Operators publish these beside the figure that they lead with.
  keep_best([&](size_t column) {
    return std::tuple(NameHasWord(table.names[column], "intensity"),
                      !NameHasWord(table.names[column], "forecast lca lifecycle life intraday"));
  });
  if (columns.size() > 1 && unit_.kind == SeriesKind::kPowerCap) {
    return BadInput("{}: expected one column of power, found {}", table.file,
                    ListOfColumns(table, columns));
  }
  if (columns.size() > 1) {
    return BadInput("{}: the {} can be {}; give a part of its name with {}-column", table.file,
                    about.what, ListOfColumns(table, columns), about.flag);
  }
  column_ = columns.front();
  std::erase(others, column_);
  if (!others.empty()) {
    warnings.push_back(fmt::format(
        "{}: the {} is that of {}{}", table.file, about.what, table.Describe(column_),
        unit_.kind == SeriesKind::kPowerCap
            ? ""
            : fmt::format("; {}-column can choose {}", about.flag, ListOfColumns(table, others))));
  }
  return absl::OkStatus();
}

absl::Status SeriesValues::ChooseUnit(const SeriesTable& table, const std::string& given) {
  const KindOfSeries& about = About(unit_.kind);
  const auto take = [this](std::string_view text) {
    const std::optional<SeriesUnit> unit = UnitInName(text);
    if (!unit || unit->kind != unit_.kind) return false;
    unit_ = *unit;
    return true;
  };
  if (!given.empty()) {
    if (take(given) || take("price " + given)) return absl::OkStatus();
    return BadInput("{}-column: expected a unit such as {}, found {}", about.flag,
                    about.example_unit, Quoted(given));
  }
  const std::string& name = table.names[column_];
  if (take(name) || (CaisoComponentColumn(table) && take("USD/MWh"))) return absl::OkStatus();
  // With such a name, the usual unit would be a wrong guess.
  const bool names_other_unit = UnitInName(name) || NameContains(name, "mwh");
  for (size_t column = 0; column < table.names.size() && !names_other_unit; ++column) {
    if (NameHasWord(table.names[column], "unit units") && take(table.first_row[column]))
      return absl::OkStatus();
  }
  if (!names_other_unit && unit_.kind != SeriesKind::kPowerCap && take(table.title))
    return absl::OkStatus();
  states_unit_ = false;
  if (!names_other_unit && unit_.kind != SeriesKind::kPrice) return absl::OkStatus();
  return BadInput("{}: expected a unit of {} in the name of column {}, such as ({}){}", table.file,
                  about.what, table.Describe(column_), about.example_unit,
                  unit_.kind == SeriesKind::kPowerCap
                      ? ""
                      : fmt::format(", or {}-column :{}", about.flag, about.example_unit));
}

bool SeriesValues::Wants(SeriesCells row) const {
  return std::ranges::all_of(
      marks_, [&row](const Mark& mark) { return EqualIgnoringCase(row[mark.column], mark.cell); });
}

absl::StatusOr<double> SeriesValues::Read(SeriesCells row) const {
  const std::string_view cell = row[column_];
  const bool is_cap = unit_.kind == SeriesKind::kPowerCap;
  if (IsMissingValue(cell)) return is_cap ? kNever : NAN;
  if (is_cap && (EqualIgnoringCase(cell, "inf") || EqualIgnoringCase(cell, "unlimited")))
    return kNever;
  const NumberCell parts = PartsOfCell(cell);
  const std::optional<SeriesUnit> unit = parts.unit.empty() ? unit_ : UnitInName(parts.unit);
  const std::optional<double> number = ReadCellNumber(parts.digits, decimal_comma_);
  if (!number || *number < 0 || !unit || unit->kind != unit_.kind ||
      (!is_cap && !parts.unit.empty()))
    return BadInput("expected a number, found {}", Quoted(cell));
  const double value = *number * unit->factor;
  if (value > kLargestSeriesValue) return PastLimit("the value is", "{}", kLargestSeriesValue);
  if (parts.negative && value > 0 && unit_.kind != SeriesKind::kPrice)
    return BadInput("expected a {} of 0 or more, found {}", About(unit_.kind).what, Quoted(cell));
  return parts.negative ? -value : value;
}

}  // namespace batchloop
