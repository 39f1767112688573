#include "server/worker/play.h"

#include "proto/wire/enums.h"
#include "proto/wire/wire.h"
#include "simcore/environment/environment.h"
#include "simcore/model/status.h"

namespace batchloop {

// As in proto/wire/enums.h, which lies below the environment and cannot name this enum.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"
constexpr v1::Objective EnumToWire(Objective value) {
  switch (value) {
    case Objective::kSlowdown:
      return v1::OBJECTIVE_SLOWDOWN;
    case Objective::kWait:
      return v1::OBJECTIVE_WAIT;
    case Objective::kUtilization:
      return v1::OBJECTIVE_UTILIZATION;
    case Objective::kEnergy:
      return v1::OBJECTIVE_ENERGY;
  }
  return v1::OBJECTIVE_UNSPECIFIED;
}
#pragma GCC diagnostic pop
static_assert(MatchesWire<Objective>(v1::Objective_MAX));

namespace {

absl::StatusOr<EnvironmentOptions> OptionsFrom(const v1::EnvironmentOptions& wire) {
  if (!v1::Objective_IsValid(wire.objective()))
    return BadInput("objective: this server does not know the value {}",
                    static_cast<int>(wire.objective()));
  EnvironmentOptions options{.size_levels = wire.size_levels(),
                             .hold = wire.hold(),
                             .backfill = wire.backfill(),
                             .final_reward = wire.final_reward(),
                             .parameters = wire.parameters()};
  if (wire.objective() != v1::OBJECTIVE_UNSPECIFIED)
    options.objective = EnumFromWire<Objective>(wire.objective());
  if (wire.members() > 0) options.members = wire.members();
  if (wire.queue_slots() > 0) options.queue_slots = wire.queue_slots();
  return options;
}

}  // namespace

Play::Play() = default;
Play::~Play() = default;

absl::Status Play::Begin(const v1::PlayRequest& request, const LocalSimulation& model) {
  if (request.has_options() == (environment_ != nullptr))
    return BadInput("expected options in the first message, and in no other");
  if (request.has_options()) {
    ASSIGN_OR_RETURN(const EnvironmentOptions options, OptionsFrom(request.options()));
    ASSIGN_OR_RETURN(environment_, Environment::Open(options, model));
  }
  std::deque<Member>& members = environment_->members();
  if (static_cast<size_t>(request.restarts_size()) > members.size())
    return BadInput("expected at most one restart for each member");
  for (const v1::Restart& restart : request.restarts()) {
    if (restart.member() >= members.size())
      return BadInput("expected a member below {}, found {}", members.size(), restart.member());
    RETURN_IF_ERROR(members[restart.member()].Restart(
        {{restart.window().first_job(), restart.window().num_jobs()}, restart.seed()},
        restart.policy()));
  }
  return environment_->Act({request.actions().data(), static_cast<size_t>(request.actions_size())});
}

absl::Status Play::Handle(const worker::PlaySlice& slice, const LocalSimulation& model,
                          const Pause& pause, worker::Played& out) {
  if (slice.has_request()) RETURN_IF_ERROR(Begin(slice.request(), model));
  ASSIGN_OR_RETURN(const bool ready, environment_->Continue(pause));
  if (!ready) return absl::OkStatus();
  v1::PlayResponse& response = *out.mutable_response();
  response.set_num_features(environment_->options().num_features());
  response.set_num_actions(environment_->options().num_actions());
  environment_->Pack({*response.mutable_filled_slots(), *response.mutable_observations(),
                      *response.mutable_masks(), *response.mutable_rewards(),
                      *response.mutable_times()});
  for (uint32_t member = 0; member < environment_->members().size(); ++member) {
    const std::optional<Member::End> end = environment_->members()[member].TakeEnd();
    if (!end) continue;
    v1::EpisodeEnd& told = *response.add_ends();
    told.set_member(member);
    told.set_truncated(end->truncated);
    ToWire(end->summary, *told.mutable_summary());
  }
  return absl::OkStatus();
}

}  // namespace batchloop
