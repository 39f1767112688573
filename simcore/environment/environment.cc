#include "simcore/environment/environment.h"

#include <bit>

#include "simcore/model/status.h"
#include "simcore/policy/policies.h"

namespace batchloop {

namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kMaxSlots = 1 << 22;  // of all members; they must fit one message
constexpr uint32_t kMaxMembers = 4096;
constexpr uint32_t kMaxLevels = 64;

template <typename Number>
void Append(std::string& bytes, std::span<const Number> numbers) {
  bytes.append(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes());
}

template <typename Number>
void Append(std::string& bytes, Number number) {
  Append<Number>(bytes, {&number, 1});
}

absl::Status Check(const EnvironmentOptions& options, const MachineInfo& machine) {
  if (options.members > kMaxMembers || options.size_levels > kMaxLevels ||
      uint64_t{options.members} * options.queue_slots > kMaxSlots) {
    return PastLimit("the environment is", "{} members, {} slots in all, or {} size levels",
                     kMaxMembers, kMaxSlots, kMaxLevels);
  }
  if (options.size_levels == 1)
    return BadInput("size_levels: expected 2 or more, for the least and the largest size");
  if (options.size_levels > 0 && options.holds())
    return BadInput("hold and backfill are for an agent that does not choose sizes");
  const auto has_power = [](const NodeGroup& group) { return !group.power.states.empty(); };
  if (options.objective == Objective::kEnergy &&
      std::none_of(machine.groups.begin(), machine.groups.end(), has_power)) {
    return BadInput(
        "for energy as the reward, expected a platform with the host property wattage_per_state");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Environment>> Environment::Open(const EnvironmentOptions& options,
                                                               const LocalSimulation& model) {
  RETURN_IF_ERROR(Check(options, model.info().machine));
  Parameters parameters(options.parameters);
  const ViewOptions view_options = ReadViewOptions(parameters);
  RETURN_IF_ERROR(WithContext("parameters", parameters.Finish()));
  RETURN_IF_ERROR(PowerManager::Check(view_options.power, model.info().machine));
  auto environment = std::make_unique<Environment>(options);
  environment->options_.shows_resources = ResourceColumns::AreFor(model.info());
  for (uint32_t member = 0; member < options.members; ++member) {
    ASSIGN_OR_RETURN(std::unique_ptr<LocalSimulation> copy, model.Copy());
    environment->members_.emplace_back(environment->options_, view_options, std::move(copy));
  }
  return environment;
}

absl::Status Environment::Act(std::span<const uint32_t> actions) {
  if (!actions.empty() && actions.size() != members_.size())
    return BadInput("expected {} actions, found {}", members_.size(), actions.size());
  for (size_t member = 0; member < actions.size(); ++member) {
    if (actions[member] > options_.wait_action())
      return BadInput("expected an action from 0 to {}, found {}", options_.wait_action(),
                      actions[member]);
    members_[member].Act(actions[member]);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Environment::Continue(const Pause& pause) {
  for (Member& member : members_) {
    ASSIGN_OR_RETURN(const bool ready, member.Continue(pause));
    if (!ready) return false;
  }
  return true;
}

void Environment::Pack(const Arrays& arrays) {
  size_t slots = 0;
  for (const Member& member : members_) slots += member.filled_slots();
  rows_.resize(slots * options_.num_features());
  arrays.masks.assign(members_.size() * options_.num_actions(), 0);
  float* rows = rows_.data();
  char* mask = arrays.masks.data();
  for (Member& member : members_) {
    member.Observe(rows, mask);
    rows += member.filled_slots() * options_.num_features();
    mask += options_.num_actions();
    Append(arrays.filled_slots, static_cast<uint32_t>(member.filled_slots()));
    Append(arrays.rewards, member.TakeReward());
    Append(arrays.times, member.time());
  }
  Append<float>(arrays.observations, std::span<const float>(rows_));
}

}  // namespace batchloop
