#include "simcore/simgrid/power_properties.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <cmath>
#include <simgrid/s4u/Host.hpp>

#include "simcore/simgrid/host_properties.h"

namespace batchloop {

namespace {

using simgrid::s4u::Host;

constexpr const char* kGpuKey = "wattage_per_gpu";

// SimGrid has renamed two properties.
const char* KeyOf(const Host& host, const char* key, const char* older_key) {
  return host.get_property(key) == nullptr && host.get_property(older_key) != nullptr ? older_key
                                                                                      : key;
}

// Reads "1:2:3, 4:5:6".
std::vector<std::vector<double>> ReadTuples(const Host& host, const char* key,
                                            std::string_view expected) {
  std::vector<std::vector<double>> tuples;
  const char* text = host.get_property(key);
  if (text == nullptr) return tuples;
  for (const auto tuple : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    tuples.emplace_back();
    for (const auto word : absl::StrSplit(tuple, ':')) {
      double& number = tuples.back().emplace_back();
      if (!absl::SimpleAtod(word, &number) || !std::isfinite(number) || number < 0)
        RefuseProperty(host, key, expected);
    }
  }
  return tuples;
}

void ReadSleepStates(const Host& host, std::vector<PowerState>& states) {
  constexpr const char* kKey = "sleep_pstates";
  constexpr std::string_view kExpected =
      "sleep:going_off:going_on, as three power states of which the last two have a speed";
  for (const std::vector<double>& tuple : ReadTuples(host, kKey, kExpected)) {
    if (tuple.size() != 3) RefuseProperty(host, kKey, kExpected);
    for (size_t i = 0; i < tuple.size(); ++i) {
      if (tuple[i] >= static_cast<double>(states.size()) || tuple[i] != std::floor(tuple[i]))
        RefuseProperty(host, kKey, kExpected);
      PowerState& state = states[static_cast<size_t>(tuple[i])];
      const PowerRole role = i == 0 ? PowerRole::kSleep : PowerRole::kTransition;
      if ((state.role != PowerRole::kComputing && state.role != role) ||
          (i > 0 && state.flops_per_second <= 0))
        RefuseProperty(host, kKey, kExpected);
      state.role = role;
    }
    PowerState& sleep = states[static_cast<size_t>(tuple[0])];
    sleep.going_off = static_cast<uint32_t>(tuple[1]);
    sleep.going_on = static_cast<uint32_t>(tuple[2]);
  }
}

void ReadGpuWatts(const Host& host, PowerProfile& profile) {
  constexpr std::string_view kExpected = "idle:busy watts, such as 50:300";
  const auto tuples = ReadTuples(host, kGpuKey, kExpected);
  if (tuples.empty()) return;
  if (tuples.size() > 1 || tuples.front().size() != 2) RefuseProperty(host, kGpuKey, kExpected);
  profile.gpu_idle_watts = tuples.front().front();
  profile.gpu_busy_watts = tuples.front().back();
}

}  // namespace

PowerProfile ReadPowerProfile(const Host& host) {
  const char* key = KeyOf(host, "wattage_per_state", "watt_per_state");
  if (host.get_property(key) == nullptr) {
    if (host.get_property(kGpuKey) == nullptr) return {};
    RefuseProperty(host, key, fmt::format("the host's own watts besides those of {}", kGpuKey));
  }
  const std::string expected = fmt::format(
      "idle:full or idle:epsilon:full watts for each of its {} speeds", host.get_pstate_count());
  PowerProfile profile{.initial_state = static_cast<uint32_t>(host.get_pstate())};
  const auto tuples = ReadTuples(host, key, expected);
  if (tuples.size() != host.get_pstate_count()) RefuseProperty(host, key, expected);
  for (const std::vector<double>& watts : tuples) {
    if (watts.size() != 2 && watts.size() != 3) RefuseProperty(host, key, expected);
    profile.states.push_back({PowerRole::kComputing, host.get_pstate_speed(profile.states.size()),
                              watts.front(), watts[watts.size() - 2], watts.back()});
  }
  const char* off_key = KeyOf(host, "wattage_off", "watt_off");
  const auto off = ReadTuples(host, off_key, "watts");
  if (!off.empty()) profile.off_watts = off.front().front();
  ReadGpuWatts(host, profile);
  ReadSleepStates(host, profile.states);
  if (!profile.WorkingState() ||
      profile.states.at(profile.initial_state).role == PowerRole::kTransition) {
    RefuseProperty(
        host, "sleep_pstates",
        "a state left to compute in, and none of its transitions as the host's first state");
  }
  return profile;
}

}  // namespace batchloop
