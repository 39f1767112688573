#include "simcore/slurm_model/admission.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "simcore/formats/text/host_list.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/features.h"
#include "simcore/model/request_fit.h"
#include "simcore/model/sbatch_terms.h"
#include "simcore/slurm_model/sizing.h"

namespace batchloop::slurm_model {

namespace {

// Slurm plans with this for a job that has no time limit.
constexpr double kYearSeconds = 365 * kSecondsInADay;

// sbatch's options that a job may carry for Slurm, and that the model does not follow.
constexpr const char* kUnmodelledOptions[] = {"contiguous",
                                              "core-spec",
                                              "cores-per-socket",
                                              "deadline",
                                              "gres",
                                              "hint",
                                              "mincpus",
                                              "ntasks-per-core",
                                              "ntasks-per-socket",
                                              "prefer",
                                              "sockets-per-node",
                                              "spread-job",
                                              "switches",
                                              "threads-per-core",
                                              "time-min",
                                              "tmp",
                                              "use-min-nodes"};

bool Lets(const Names& allowed, const Names& denied, const std::string& name) {
  return allowed.empty() ? !denied.contains(name) : allowed.contains(name);
}

std::vector<NodeBits> AlternativesOf(const JobRequest& request, const MachineInfo& machine,
                                     const Layout& layout) {
  const std::string& features = request.resources->features;
  const size_t count = CountFeatureChoices(features);
  if (count < 2 || request.nodes.max == 1 || !machine.states_features()) return {};
  std::vector<NodeBits> alternatives(count, NodeBits(layout.size()));
  for (size_t choice = 0; choice < count; ++choice) {
    for (const NodeGroup& group : machine.groups) {
      if (MeetsFeatures(features, group.features, choice))
        alternatives[choice].Add(layout.BitsOf(group.nodes));
    }
  }
  return alternatives;
}

// Those of the partition that suit the job in all else.
NodeBits NodesShortOfGpus(const JobRequest& request, const Demand& demand,
                          const MachineInfo& machine, const Layout& layout) {
  NodeBits nodes(layout.size());
  for (const NodeGroup& group : machine.groups) {
    const NodeShare has = group.capacity();
    if (has.gpus < demand.gpus && has.cores >= demand.least_cores &&
        std::cmp_greater_equal(has.memory, demand.memory_per_node) &&
        (!machine.states_features() || MeetsFeatures(request.resources->features, group.features)))
      nodes.Add(layout.BitsOf(group.nodes));
  }
  return nodes.Intersection(demand.partition->nodes);
}

}  // namespace

const Association& Admission::AssociationOf(const std::string& user, const std::string& account,
                                            const std::string& partition) {
  Accounts& accounts = site_.accounts;
  const std::string name = user.empty() ? "user" : absl::AsciiStrToLower(user);
  std::string group = absl::AsciiStrToLower(account);
  if (group.empty()) {
    const auto usual = accounts.default_accounts().find(name);
    group = usual != accounts.default_accounts().end() ? usual->second : "account";
  }
  for (const std::string& where : {absl::AsciiStrToLower(partition), std::string()}) {
    if (const Association* found = accounts.FindOrNull(group, name, where)) return *found;
  }
  return **made_up_.insert(&accounts.User(group, name)).first;
}

const Qos& Admission::QosOf(const JobRequest& request, const Association& association) {
  std::string name = absl::AsciiStrToLower(
      request.resources->qos.empty() ? Attribute(request, "qos") : request.resources->qos);
  const bool is_known = site_.accounts.QosOrNull(name) != nullptr;
  const bool has_file = !info_.slurm_accounts.empty();
  if (!name.empty() && has_file && !is_known) {
    complaints_.Add(request, fmt::format("given the QOS {} without a priority or limits, since "
                                         "--slurm-accounts lacks it",
                                         Quoted(name)));
    made_up_qos_.insert(name);
  } else if (!name.empty() && has_file && site_.rules.enforces_qos &&
             !made_up_qos_.contains(name) && !made_up_.contains(&association) &&
             !association.AllowedQos().contains(name)) {
    complaints_.Add(request, fmt::format("submitted without the qos {}, which the user may not use",
                                         Quoted(name)));
    name.clear();
  }
  if (name.empty()) name = association.DefaultQos();
  Qos& qos = site_.accounts.qos()[name];
  qos.name = name;
  return qos;
}

bool Admission::MayPreemptAny(const PartitionRules& partition, const Qos& qos) const {
  if (site_.rules.preemption.by == PreemptRules::By::kQos) return !qos.preempts.empty();
  return site_.rules.preemption.by == PreemptRules::By::kPartition &&
         std::ranges::any_of(site_.layout.partitions, [&partition](const PartitionRules& other) {
           return !other.name.empty() && other.tier < partition.tier &&
                  other.nodes.Overlaps(partition.nodes);
         });
}

NodeBits Admission::NodesNamed(const JobRequest& request, const char* attribute) {
  NodeBits nodes(site_.layout.size());
  const std::string list = Attribute(request, attribute);
  if (list.empty()) return nodes;
  for (const std::string& name : ExpandHosts(list).value_or(std::vector<std::string>{list})) {
    if (const auto node = site_.layout.node_of_name.find(name);
        node != site_.layout.node_of_name.end()) {
      nodes.Set(node->second);
    } else {
      complaints_.Add(request, fmt::format("scheduled without the node {} of --{}, which the "
                                           "machine lacks",
                                           Quoted(name), attribute));
      break;
    }
  }
  return nodes;
}

std::shared_ptr<Demand> Admission::DemandOf(const Job& job, const PartitionRules& partition,
                                            const Qos& qos) {
  const JobRequest& request = *job.request;
  Demand demand = SizeOf(job, partition, site_, info_.machine);
  demand.preempts = MayPreemptAny(partition, qos);
  if (demand.preempts) demand.qos = &qos;
  std::weak_ptr<Demand>& known =
      demands_[{job.eligibility ? job.eligibility->id : 0,
                &partition,
                demand.qos,
                {demand.min_nodes, demand.wanted_nodes, demand.max_nodes, demand.total_cores,
                 demand.least_cores, demand.cores_per_task, demand.cores_per_asked_core,
                 demand.gpus, demand.gpu_type.value_or(kGpus), demand.memory_per_node,
                 demand.memory_per_core, demand.all_memory ? 1 : 0},
                request.resources->features,
                Attribute(request, "nodelist"),
                Attribute(request, "exclude")}];
  const NodeBits excluded = NodesNamed(request, "exclude");
  const NodeBits listed = NodesNamed(request, "nodelist");
  if (std::shared_ptr<Demand> shared = known.lock()) return shared;

  demand.nodes = partition.nodes;
  if (job.eligibility) demand.nodes.Keep(site_.layout.BitsOf(job.eligibility->nodes));
  demand.searched_nodes = NodesShortOfGpus(request, demand, info_.machine, site_.layout);
  demand.searched_nodes.Add(demand.nodes);
  demand.searched_nodes.Remove(excluded);
  if (listed.Count() > demand.min_nodes) {
    demand.searched_nodes.Keep(listed);
  } else {
    listed.ForEach([&demand](uint32_t node) { demand.required_nodes.push_back(node); });
  }
  demand.nodes.Keep(demand.searched_nodes);
  demand.alternatives = AlternativesOf(request, info_.machine, site_.layout);
  demand.least_amounts = LeastAmountsOf(demand, site_.layout);
  demand.least_amounts[kBilling] = BillingOf(demand.least_amounts, partition, site_.rules);
  if (site_.rules.priority.size_weight > 0) demand.likely_cpus = LikelyCpusOf(demand, site_);
  auto shared = std::make_shared<Demand>(std::move(demand));
  known = shared;
  return shared;
}

std::string Admission::AddChoice(Job& job, const PartitionRules& partition, bool runs_already) {
  const JobRequest& request = *job.request;
  const Association& association = AssociationOf(request.user, request.account, partition.name);
  const Qos& qos =
      site_.rules.has_accounts ? QosOf(request, association) : site_.accounts.qos().at("normal");
  Choice choice{DemandOf(job, partition, qos), &standings_.Of(association, qos, partition)};
  // A log's job that has overrun its limit has its run time for a walltime.
  const double limit = ReadSlurmDuration(Attribute(request, "time")).value_or(request.walltime);
  choice.minutes = std::max(1.0, std::ceil(std::min(limit, partition.max_seconds) / 60));
  choice.seconds = std::min(choice.minutes * 60, kYearSeconds) + info_.launch_delay;
  job.exclusive_user |= partition.exclusive_users;

  const Demand& demand = *choice.demand;
  const auto is_open = [&demand](uint32_t node) { return demand.nodes.Has(node); };
  std::string refusal;
  if (demand.nodes.Count() < demand.min_nodes || demand.min_nodes < partition.min_nodes ||
      demand.min_nodes > partition.max_nodes ||
      !std::ranges::all_of(demand.required_nodes, is_open)) {
    refusal = "the partition has no such nodes, or not so few or so many";
  } else if (PassesMemoryLimit(demand, site_.layout)) {
    refusal = "MaxMemPerNode is too low";
  } else if (site_.rules.has_accounts &&
             !Lets(partition.allowed_qos, partition.denied_qos, qos.name)) {
    refusal = "the partition does not allow the QOS";
  } else if (!Lets(partition.allowed_accounts, partition.denied_accounts, association.account)) {
    refusal = "the partition does not allow the account";
  } else if (const std::string name = standings_.LimitThatRefuses(choice); !name.empty()) {
    refusal = fmt::format("the limit {} is in the way", name);
  }
  if (refusal.empty() || runs_already) job.choices.push_back(std::move(choice));
  return refusal;
}

std::string Admission::ClaimLicences(Job& job) {
  const JobRequest& request = *job.request;
  for (const std::string& licence : NamesIn(Attribute(request, "licenses"))) {
    const size_t mark = licence.find_first_of(":*=");
    const std::string name = licence.substr(0, mark);
    const double count =
        mark == std::string::npos ? 1 : ReadNumber(licence.substr(mark + 1)).value_or(1);
    const auto total = site_.rules.licences.find(name);
    if (total == site_.rules.licences.end()) {
      complaints_.Add(
          request,
          fmt::format("scheduled without the licence {}, which slurm.conf lacks", Quoted(name)));
    } else if (count > total->second) {
      return "there are not so many licences";
    } else {
      job.tokens.emplace_back(&tokens_.try_emplace(name, Tokens{total->second}).first->second,
                              count);
    }
  }
  return "";
}

// No licence has a blank in its name, so these tokens differ from all of those.
void Admission::ClaimTurns(Job& job) {
  const JobRequest& request = *job.request;
  const auto claim = [&](const std::string& name, double at_once) {
    job.tokens.emplace_back(&tokens_.try_emplace(name, Tokens{at_once}).first->second, 1);
  };
  const std::optional<Sibling> task = ArrayTaskOf(request.id);
  if (const uint32_t at_once = ThrottleOf(Attribute(request, "array")); task && at_once > 0)
    claim(fmt::format("array {}", task->whole), at_once);
  const DependencyList dependencies = ReadDependencies(Attribute(request, "dependency"));
  for (const DependencyTerm& term : dependencies.terms) {
    if (term.kind == DependencyTerm::Kind::kSingleton)
      claim(fmt::format("singleton {} {}", request.user, Attribute(request, "job-name")), 1);
  }
  const auto awaits_start = [](const DependencyTerm& term) {
    return term.kind == DependencyTerm::Kind::kAfter;
  };
  if (dependencies.needs_one || std::ranges::any_of(dependencies.terms, awaits_start))
    complaints_.Add(
        request,
        "scheduled without a dependency that is \"after\" or has \"?\", which is not modelled");
}

void Admission::NoteFailure(const JobRequest& request) {
  failed_jobs_.insert(request.id);
  if (const std::optional<Sibling> task = ArrayTaskOf(request.id))
    failed_jobs_.emplace(task->whole);
}

bool Admission::AreDependenciesMet(const JobRequest& request) const {
  const DependencyList dependencies = ReadDependencies(Attribute(request, "dependency"));
  return dependencies.needs_one ||
         std::ranges::all_of(dependencies.terms, [&](const DependencyTerm& term) {
           if (term.kind == DependencyTerm::Kind::kAfterOk) return !failed_jobs_.contains(term.job);
           // A job from before the run is taken to have ended as was needed.
           return term.kind != DependencyTerm::Kind::kAfterNotOk ||
                  failed_jobs_.contains(term.job) ||
                  std::ranges::count(request.dependencies, term.job) == 0;
         });
}

std::string Admission::Admit(Job& job, bool runs_already) {
  const JobRequest& request = *job.request;
  job.is_requeued = Attribute(request, "requeue") == "true" ||
                    (site_.rules.requeues && Attribute(request, "no-requeue") != "true");
  if (Attribute(request, "exclusive") == "mcs")
    complaints_.Add(request, "scheduled without --exclusive=mcs, which is not modelled");
  job.nice = ReadNumber(Attribute(request, "nice")).value_or(0);
  job.exclusive_user = Attribute(request, "exclusive") == "user";
  // sbatch has named the nodes that tasks need only since Slurm 24.05, and only if told their
  // number on each. Otherwise the job's size in its priority is one node.
  job.counts_one_node =
      !Attribute(request, "ntasks").empty() && Attribute(request, "nodes").empty() &&
      (site_.rules.is_for_old_slurm || Attribute(request, "ntasks-per-node").empty());
  job.reservation = FindOrNull(request.attributes, kReservationAttribute);
  if (job.reservation != nullptr && !runs_already &&
      std::ranges::count(info_.reservations, *job.reservation, &AdvanceReservation::name) == 0) {
    complaints_.Add(request,
                    fmt::format("scheduled without the reservation {}, which no --snapshot has",
                                Quoted(*job.reservation)));
    job.reservation = nullptr;
  }
  for (const char* option : kUnmodelledOptions) {
    if (FindOrNull(request.attributes, option) != nullptr)
      complaints_.Add(request,
                      fmt::format("scheduled without --{}, which is not modelled", option));
  }
  std::string refusal;
  for (const Partition* partition : PartitionsOf(info_.machine, request)) {
    const size_t index = partition - info_.machine.partitions.data();
    const PartitionRules& rules = site_.layout.partitions[index];
    const auto is_same = [&rules](const Choice& other) {
      return other.demand->partition == &rules;
    };
    if (std::ranges::none_of(job.choices, is_same)) refusal = AddChoice(job, rules, runs_already);
  }
  if (job.choices.empty() && refusal.empty())
    refusal = AddChoice(job, site_.layout.partitions.back(), runs_already);
  if (job.choices.empty()) return refusal;
  if (!info_.slurm_accounts.empty() && made_up_.contains(job.choices.front().standing->association))
    complaints_.Add(request, "run for a user and an account that --slurm-accounts does not join");
  ClaimTurns(job);
  refusal = ClaimLicences(job);
  return runs_already ? "" : refusal;
}

}  // namespace batchloop::slurm_model
