#pragma once

// The sharing law of docs/model.md, word for word. It shares no code with the engines, takes none
// of their short cuts, and computes in a higher precision.

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <string>
#include <vector>

namespace batchloop::exact {

using Real = long double;
using ByResource = std::map<std::string, Real>;

inline constexpr Real kInfinite = std::numeric_limits<Real>::infinity();
// Rounds can go on for ever with ever smaller raises, so a part this small counts as nothing.
inline constexpr Real kNothing = 1e-14L;

struct Activity {
  ByResource amounts;
  Real bound = kInfinite;
  Real latency = 0;  // still to wait
  Real part_left = 1;
  Real rate = 0;
};

// The activities of a chain run one after another. The chains of a stage run side by side, and a
// job's next stage begins when all have ended.
using Chain = std::deque<Activity>;
using Stage = std::vector<Chain>;
using Job = std::deque<Stage>;

// Raises the rates, which must be 0 at first.
inline void Share(std::vector<Activity*> unfinished, const ByResource& capacities) {
  ByResource remaining = capacities;
  while (!unfinished.empty()) {
    ByResource users;
    for (const Activity* activity : unfinished) {
      for (const auto& [resource, amount] : activity->amounts) ++users[resource];
    }
    const ByResource offered = remaining;
    for (Activity* activity : unfinished) {
      Real raise = activity->bound - activity->rate;
      for (const auto& [resource, amount] : activity->amounts)
        raise = std::min(raise, offered.at(resource) / users[resource] / amount);
      activity->rate += raise;
      for (const auto& [resource, amount] : activity->amounts)
        remaining[resource] -= raise * amount;
    }
    std::erase_if(unfinished, [&](const Activity* activity) {
      return activity->rate >= activity->bound * (1 - kNothing) ||
             std::any_of(activity->amounts.begin(), activity->amounts.end(), [&](const auto& use) {
               return remaining[use.first] <= kNothing * capacities.at(use.first);
             });
    });
  }
}

// Moves the first activity of each chain on to the next change. Returns how long that takes.
inline Real Advance(const std::vector<Chain*>& chains, const ByResource& capacities) {
  std::vector<Activity*> moving;
  Real seconds = kInfinite;
  for (Chain* chain : chains) {
    Activity& activity = chain->front();
    activity.rate = 0;
    if (activity.latency > 0) {
      seconds = std::min(seconds, activity.latency);
    } else {
      moving.push_back(&activity);
    }
  }
  Share(moving, capacities);
  for (const Activity* activity : moving)
    seconds = std::min(seconds, activity->part_left / activity->rate);
  for (Chain* chain : chains) {
    Activity& activity = chain->front();
    activity.latency -= seconds;
    activity.part_left -= activity.rate * seconds;
    if (activity.part_left <= kNothing) chain->pop_front();
  }
  return seconds;
}

// All jobs start at time 0.
inline std::vector<double> FinishTimes(std::vector<Job> jobs, const ByResource& capacities) {
  std::vector<double> finish_times(jobs.size());
  for (Real now = 0;;) {
    std::vector<Chain*> chains;
    for (size_t index = 0; index < jobs.size(); ++index) {
      for (Job& job = jobs[index]; !job.empty(); job.pop_front()) {
        finish_times[index] = static_cast<double>(now);
        std::erase_if(job.front(), [](const Chain& chain) { return chain.empty(); });
        for (Chain& chain : job.front()) chains.push_back(&chain);
        if (!job.front().empty()) break;
      }
    }
    if (chains.empty()) return finish_times;
    now += Advance(chains, capacities);
  }
}

}  // namespace batchloop::exact
