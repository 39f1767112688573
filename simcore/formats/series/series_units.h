#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace batchloop {

enum class SeriesKind : uint8_t { kCarbon, kPrice, kPowerCap };

struct SeriesUnit {
  SeriesKind kind = SeriesKind::kCarbon;
  double factor = 1;     // to grams for each kWh, to the currency for each kWh, or to watts
  std::string currency;  // of a price, if it names one
};

// The unit in a text such as "Carbon Intensity gCO₂eq/kWh", "price_eur_per_mwh" or "Limit [kW]".
std::optional<SeriesUnit> UnitInName(std::string_view name);

}  // namespace batchloop
