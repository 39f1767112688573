#include "simcore/formats/platforms/platform_wattages.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "simcore/formats/text/spelling.h"

namespace batchloop {

namespace {

constexpr const char* kWattageKeys[] = {"wattage_per_state", "watt_per_state"};
constexpr const char* kSleepKey = "sleep_pstates";

using Items = std::vector<std::string>;
using Sleep = std::vector<uint32_t>;  // a sleep state and its two transitions

Items ItemsOf(pugi::xml_attribute list) {
  return absl::StrSplit(list.value(), ',', absl::SkipWhitespace());
}

void KeepFirst(size_t count, pugi::xml_attribute list) {
  Items items = ItemsOf(list);
  items.resize(count);
  list = absl::StrJoin(items, ",").c_str();
}

pugi::xml_attribute WattagesOf(const HostTag& host) {
  const pugi::xml_attribute wattages = host.Property(kWattageKeys[0]);
  return wattages.empty() ? host.Property(kWattageKeys[1]) : wattages;
}

uint32_t FirstStateOf(const HostTag& host) { return host.node.attribute("pstate").as_uint(); }

// None if the property is faulty.
std::optional<std::vector<Sleep>> SleepsOf(const HostTag& host) {
  std::vector<Sleep> sleeps;
  for (const std::string& item : ItemsOf(host.Property(kSleepKey))) {
    Sleep& sleep = sleeps.emplace_back();
    for (const auto state : absl::StrSplit(item, ':')) {
      if (!absl::SimpleAtoi(state, &sleep.emplace_back())) return std::nullopt;
    }
  }
  return sleeps;
}

bool StartsAsleep(const HostTag& host) {
  return std::ranges::any_of(
      SleepsOf(host).value_or(std::vector<Sleep>()),
      [&host](const Sleep& sleep) { return sleep.front() == FirstStateOf(host); });
}

// A node whose two lists differ in length, and what it can keep.
struct Mismatch {
  const HostTag* host;
  size_t speeds;
  size_t wattages;
  size_t kept_states = std::min(speeds, wattages);
  std::vector<Sleep> kept_sleeps;
};

// A sleep is kept if all three of its states are. A state that belongs only to a lost sleep must
// not pass for one that computes, so then only the states before all sleeps are kept.
void KeepWholeSleeps(const std::vector<Sleep>& sleeps, Mismatch& mismatch) {
  std::set<uint32_t> of_all;
  std::set<uint32_t> of_kept;
  for (const Sleep& sleep : sleeps) {
    of_all.insert(sleep.begin(), sleep.end());
    if (std::ranges::max(sleep) >= mismatch.kept_states) continue;
    of_kept.insert(sleep.begin(), sleep.end());
    mismatch.kept_sleeps.push_back(sleep);
  }
  const auto is_stray = [&](uint32_t state) {
    return state < mismatch.kept_states && !of_kept.contains(state);
  };
  if (std::ranges::none_of(of_all, is_stray)) return;
  mismatch.kept_states = *of_all.begin();
  mismatch.kept_sleeps.clear();
}

std::vector<Mismatch> FindMismatches(std::span<const HostTag> hosts) {
  std::vector<Mismatch> mismatches;
  for (const HostTag& host : hosts) {
    const pugi::xml_attribute wattages = WattagesOf(host);
    if (wattages.empty() || !host.RunsJobs()) continue;
    Mismatch mismatch{&host, ItemsOf(host.node.attribute("speed")).size(),
                      ItemsOf(wattages).size()};
    if (mismatch.speeds == mismatch.wattages) continue;
    // Other faults are left for the machine's checks to report.
    if (const auto sleeps = SleepsOf(host)) {
      KeepWholeSleeps(*sleeps, mismatch);
      mismatches.push_back(std::move(mismatch));
    }
  }
  return mismatches;
}

void KeepSoundStates(const Mismatch& mismatch) {
  const HostTag& host = *mismatch.host;
  KeepFirst(mismatch.kept_states, host.node.attribute("speed"));
  KeepFirst(mismatch.kept_states, WattagesOf(host));
  Items sleeps;
  for (const Sleep& sleep : mismatch.kept_sleeps) sleeps.push_back(absl::StrJoin(sleep, ":"));
  host.Property(kSleepKey).set_value(absl::StrJoin(sleeps, ",").c_str());
}

void RemoveWattages(pugi::xml_node host) {
  for (const char* key : kWattageKeys) {
    while (host.remove_child(host.find_child_by_attribute("prop", "id", key))) {
    }
  }
}

std::string Describe(const Mismatch& mismatch) {
  return fmt::format("the host {} has {} speeds, but wattages for {} power states",
                     Quoted(mismatch.host->first_name), mismatch.speeds, mismatch.wattages);
}

}  // namespace

void MatchSpeedsToWattages(std::span<const HostTag> hosts, TagWarner warn) {
  const std::vector<Mismatch> mismatches = FindMismatches(hosts);
  if (mismatches.empty()) return;
  const auto unmetered = std::ranges::find_if(mismatches, [](const Mismatch& mismatch) {
    return FirstStateOf(*mismatch.host) >= mismatch.kept_states;
  });
  if (unmetered == mismatches.end()) {
    for (const Mismatch& mismatch : mismatches) KeepSoundStates(mismatch);
    const Mismatch& first = mismatches.front();
    warn(first.host->node,
         fmt::format("{}; it keeps its first {} states{}", Describe(first), first.kept_states,
                     mismatches.size() > 1
                         ? fmt::format(". Hosts or clusters with this fault: {}", mismatches.size())
                         : ""));
    return;
  }
  // Without wattages a node never changes its state, and would run jobs at the speed of its sleep.
  // The machine's checks refuse such a platform.
  if (std::ranges::any_of(hosts, StartsAsleep)) return;
  for (const HostTag& host : hosts) RemoveWattages(host.node);
  warn(unmetered->host->node,
       fmt::format("{}, and none that is sure to be for its first state, {}; the run has no energy "
                   "and no power states",
                   Describe(*unmetered), FirstStateOf(*unmetered->host)));
}

}  // namespace batchloop
