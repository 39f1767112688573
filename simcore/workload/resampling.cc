#include "simcore/workload/resampling.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "simcore/base/random.h"
#include "simcore/model/reservation.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr double kSecondsPerWeek = 7 * 86400;
// No export ends with a submission in its last second, so a week that lacks this part is whole.
constexpr double kMissingPartOfWeek = 1.0 / 14;

// The others belong to the start of a run, to its drain, or to a reservation's time.
bool MayChangeWeek(const Job& job) {
  return job.at_start == AtStart::kNotSubmitted &&
         FindOrNull(job.request.attributes, kReservationAttribute) == nullptr;
}

struct WholeWeeks {
  double begin = 0;
  double length = 0;  // of one, on the workload's clock
  double count = 0;

  // Counted from 0. It may lie outside.
  double WeekOf(const Job& job) const {
    return std::floor((job.request.submit_time - begin) / length);
  }
  bool Hold(const Job& job) const {
    return MayChangeWeek(job) && WeekOf(job) >= 0 && WeekOf(job) < count;
  }
};

// An export also has a few jobs that were submitted long before its span and ended in it. Their
// almost empty weeks would thin out all the others, so the weeks begin with the first logged end.
WholeWeeks WholeWeeksOf(const std::vector<Job>& jobs, double load) {
  double first_end = kNever;
  double last = -kNever;
  for (const Job& job : jobs) {
    if (!MayChangeWeek(job)) continue;
    const double stay = job.recorded_wait >= 0 ? job.recorded_wait + job.run_time : 0;
    first_end = std::min(first_end, job.request.submit_time + stay / load);
    last = std::max(last, job.request.submit_time);
  }
  const double length = kSecondsPerWeek / load;
  if (last < first_end) return {0, length, 0};
  return {first_end, length, std::floor((last - first_end) / length + kMissingPartOfWeek)};
}

// By the name, so that a user moves in the same way whichever other users there are.
double WeeksToMove(std::string_view user, double count, uint64_t seed) {
  uint64_t key = 0;
  for (const char letter : user)
    key = Random(key, Random::Stream::kResample, static_cast<unsigned char>(letter)).Bits();
  return std::floor(Random(seed, Random::Stream::kResample, key).Uniform() * count);
}

// A job would otherwise wait for weeks for one that used to come before it.
void DropOvertakenDependencies(const std::vector<double>& moves, std::vector<Job>& jobs) {
  const auto depends = [](const Job& job) { return !job.request.dependencies.empty(); };
  if (std::ranges::none_of(jobs, depends)) return;
  absl::flat_hash_map<std::string, double> furthest;  // by id, which a log may repeat
  for (size_t i = 0; i < jobs.size(); ++i) {
    double& move = furthest.try_emplace(jobs[i].request.id, moves[i]).first->second;
    move = std::max(move, moves[i]);
  }
  for (size_t i = 0; i < jobs.size(); ++i) {
    JobRequest& request = jobs[i].request;
    const size_t dropped = std::erase_if(request.dependencies, [&](const std::string& id) {
      const auto found = furthest.find(id);
      return found != furthest.end() && found->second > moves[i];
    });
    if (dropped == 0) continue;
    // Slurm's own form of them, which would bring them back.
    std::erase_if(request.attributes, [](const auto& one) { return one.first == "dependency"; });
    if (request.dependencies.empty()) jobs[i].think_seconds = -1;
  }
}

}  // namespace

absl::Status ResampleWeeks(double load, uint64_t seed, Workload& workload) {
  std::vector<Job>& jobs = workload.jobs;
  const WholeWeeks weeks = WholeWeeksOf(jobs, load);
  if (weeks.count < 2) {
    return BadInput(
        "{}: --resample weeks needs submissions over two whole weeks or more; a shorter log can "
        "be varied by --jitter, or cut into windows",
        workload.file);
  }
  absl::flat_hash_map<std::string, double> weeks_of_user;
  std::vector<double> moves(jobs.size());  // in weeks
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (!weeks.Hold(jobs[i])) continue;
    const auto [user, is_new] = weeks_of_user.try_emplace(jobs[i].request.user);
    if (is_new) user->second = WeeksToMove(user->first, weeks.count, seed);
    const bool wraps = weeks.WeekOf(jobs[i]) + user->second >= weeks.count;
    moves[i] = user->second - (wraps ? weeks.count : 0);
  }
  if (weeks_of_user.size() < 2) {
    return BadInput(
        "{}: --resample weeks moves users against each other, but the jobs do not name two users; "
        "such a workload can be varied by --jitter, or cut into windows",
        workload.file);
  }
  DropOvertakenDependencies(moves, jobs);
  for (size_t i = 0; i < jobs.size(); ++i) {
    jobs[i].request.submit_time += moves[i] * weeks.length;
    // The real machine never had this queue.
    if (!jobs[i].is_there_at_start()) jobs[i].recorded_wait = -1;
  }
  SortBySubmission(jobs);
  return absl::OkStatus();
}

}  // namespace batchloop
