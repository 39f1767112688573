#include "clients/bridges/slurm/dependency_book.h"

#include <fmt/format.h>

#include "absl/container/flat_hash_set.h"

namespace batchloop {

namespace {

// The id of its array or its heterogeneous job, or an empty text.
std::string WholeOf(const std::string& id) {
  std::optional<Sibling> member = ArrayTaskOf(id);
  if (!member) member = HeterogeneousPartOf(id);
  return member ? std::string(member->whole) : "";
}

DependencyList AllDependenciesOf(const JobRequest& request) {
  const std::string* text = FindOrNull(request.attributes, "dependency");
  DependencyList list = ReadDependencies(text != nullptr ? *text : "");
  if (list.needs_one) return list;
  absl::flat_hash_set<std::string> awaited;
  for (const DependencyTerm& term : list.terms) {
    if (term.awaits_end()) awaited.insert(term.job);
  }
  for (const std::string& id : request.dependencies) {
    if (!awaited.contains(id) && !awaited.contains(WholeOf(id)))
      list.terms.push_back({DependencyTerm::Kind::kAfterAny, id});
  }
  return list;
}

}  // namespace

void DependencyBook::NoteSubmission(const std::string& id, const std::string& name,
                                    const std::string& of_whole) {
  // A log may use an id again, as for the next run of a requeued job.
  Group& own = groups_[id];
  own.any_ended = own.any_failed = false;
  ++own.live[name];
  if (const std::string whole = WholeOf(id); !whole.empty()) ++groups_[whole].live[of_whole];
}

void DependencyBook::NoteStart(const std::string& id, double time) {
  groups_[id].last_start = time;
  if (const std::string whole = WholeOf(id); !whole.empty()) groups_[whole].last_start = time;
}

void DependencyBook::NoteEnd(const std::string& id, const std::string& name,
                             const std::string& of_whole, bool succeeded) {
  for (const auto& [key, in_slurm] : {std::pair{id, name}, {WholeOf(id), of_whole}}) {
    if (key.empty()) continue;
    Group& group = groups_[key];
    group.any_ended = true;
    group.any_failed |= !succeeded;
    if (const auto live = group.live.find(in_slurm);
        live != group.live.end() && --live->second == 0)
      group.live.erase(live);
  }
}

void DependencyBook::Forget(const std::string& id, const std::string& name) {
  groups_.erase(id);
  if (const auto whole = groups_.find(WholeOf(id)); whole != groups_.end())
    whole->second.live.erase(name);
}

DependencyBook::Verdict DependencyBook::Judge(DependencyTerm term, const JobRequest& request,
                                              Translation& result) const {
  DependencyList& list = result.list;
  using enum DependencyTerm::Kind;
  if (term.kind == kSingleton) {
    list.terms.push_back(term);
    return Verdict::kOpen;
  }
  auto found = groups_.find(term.job);
  if (found == groups_.end()) return Verdict::kUnknown;
  // Slurm pairs the tasks of two arrays only while it has all of them.
  if (term.kind == kAfterCorr && (found->second.any_ended || found->second.live.size() > 1)) {
    term.kind = kAfterOk;
    const std::optional<Sibling> task = ArrayTaskOf(request.id);
    const auto mate =
        task ? groups_.find(fmt::format("{}_{}", term.job, task->number)) : groups_.end();
    if (mate != groups_.end()) found = mate;
  }
  const Group& group = found->second;
  if (term.minutes > 0 && group.live.empty() && !list.needs_one)
    result.not_before = std::max(result.not_before, group.last_start + 60.0 * term.minutes);
  if (term.kind == kAfterOk && group.any_failed) return Verdict::kHopeless;
  if (term.kind == kAfterNotOk && group.any_failed) term.kind = kAfterAny;
  if (group.live.empty()) return term.kind == kAfterNotOk ? Verdict::kHopeless : Verdict::kMet;
  for (const auto& [name, count] : group.live)
    list.terms.push_back({term.kind, name, term.minutes});
  return Verdict::kOpen;
}

DependencyBook::Translation DependencyBook::Translate(const JobRequest& request) const {
  const DependencyList asked = AllDependenciesOf(request);
  Translation result{.list = {.needs_one = asked.needs_one}, .is_whole = asked.is_whole};
  bool any_met = false;
  for (const DependencyTerm& term : asked.terms) {
    const Verdict verdict = Judge(term, request, result);
    any_met |= verdict == Verdict::kMet || verdict == Verdict::kUnknown;
    result.is_hopeless |= verdict == Verdict::kHopeless;
    result.is_whole &= verdict != Verdict::kUnknown;
  }
  // Slurm may have only some tasks of an array that a term names.
  for (const std::string& id : request.dependencies) result.is_whole &= groups_.contains(id);
  if (asked.needs_one) {
    result.is_hopeless &= !any_met && result.list.terms.empty();
    if (any_met) result.list.terms.clear();
  }
  return result;
}

}  // namespace batchloop
