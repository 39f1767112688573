#include "clients/bridges/oar/oar_reservations.h"

#include <algorithm>
#include <cmath>

#include "clients/bridges/oar/oar.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// OAR goes through all that it knows in each pass, and maintenance may recur for years.
constexpr size_t kPeriodsBeyondHorizon = 20;

}  // namespace

OarReservations::OarReservations(const SimulationInfo& info, const OarResources& resources,
                                 int64_t offset, Call call)
    : offset_(offset), before_all_jobs_(std::floor(info.start_time) - 1), call_(std::move(call)) {
  for (const Outage& window : info.maintenance)
    unannounced_.push_back(
        {"", std::floor(window.start), window.end, resources.SpansOf(window.nodes)});
  for (const AdvanceReservation& reservation : info.reservations) {
    unannounced_.push_back({reservation.name, std::floor(reservation.start), reservation.end,
                            resources.SpansOf(reservation)});
  }
  std::erase_if(unannounced_, [](const Period& period) { return period.spans.empty(); });
  std::ranges::stable_sort(unannounced_, {}, &Period::start);
}

nlohmann::json OarReservations::Describe(const char* call, const Period& period,
                                         double start) const {
  return {{"call", call},
          {"id", period.id},
          {"start", static_cast<int64_t>(start) + offset_},
          {"walltime", OarWalltime(period.end - start)},
          {"is_container", !period.name.empty()},
          {"spans", period.spans}};
}

absl::Status OarReservations::Announce(Period& period) {
  ASSIGN_OR_RETURN(const nlohmann::json reply,
                   call_(Describe("reserve", period, std::max(period.start, before_all_jobs_))));
  period.id = reply.at("id");
  return absl::OkStatus();
}

// Within a container, OAR sees only the jobs that have begun after it.
absl::Status OarReservations::Begin(Period& period) {
  period.has_begun = true;
  return call_(Describe("begin_reservation", period, before_all_jobs_)).status();
}

absl::Status OarReservations::Update(double now, double horizon) {
  for (auto period = announced_.begin(); period != announced_.end();) {
    if (period->end > now) {
      ++period;
      continue;
    }
    RETURN_IF_ERROR(call_({{"call", "end"}, {"id", period->id}, {"state", "Terminated"}}).status());
    period = announced_.erase(period);
  }
  size_t beyond = std::ranges::count_if(
      announced_, [horizon](const Period& period) { return period.start > horizon; });
  while (!unannounced_.empty() && beyond < kPeriodsBeyondHorizon) {
    Period period = std::move(unannounced_.front());
    unannounced_.pop_front();
    if (period.end <= now) continue;
    if (period.start > horizon) ++beyond;
    RETURN_IF_ERROR(Announce(announced_.emplace_back(std::move(period))));
  }
  for (Period& period : announced_) {
    if (!period.has_begun && period.start <= now) RETURN_IF_ERROR(Begin(period));
  }
  return absl::OkStatus();
}

int64_t OarReservations::ContainerOf(const std::string& name) const {
  const auto period = std::ranges::find(announced_, name, &Period::name);
  return name.empty() || period == announced_.end() ? 0 : period->id;
}

double OarReservations::NextPassAfter(double now) const {
  double next = kNever;
  for (const Period& period : announced_)
    next = std::min(next, period.start - 1 > now ? period.start - 1 : period.end);
  return next;
}

}  // namespace batchloop
