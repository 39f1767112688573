#pragma once

#include <absl/status/status.h>

#include <cfloat>
#include <string_view>

#include "simcore/base/limits.h"
#include "simcore/model/job.h"
#include "simcore/model/throttle.h"

namespace batchloop {

// The values that a job's field may have. Each line of BATCHLOOP_SCHEDULER_FIELDS names one of
// these rules. The field's default is always allowed.
namespace job_field {

// A number within these bounds, which are both included.
struct Number {
  Number(double min, double max) : min(min), max(max) {}
  double min;
  double max;
};

// Seconds. A file may also write a duration such as "2h".
struct Time : Number {
  Time() : Number(0, limits::kSeconds) {}
};

// Any text, or any list of texts.
struct Text {};

}  // namespace job_field

// Calls `visit(name, rule, member, is_default)` for each of the scheduler fields of a JobRequest.
template <typename Request, typename Visit>
void ForEachSchedulerField(Request& request, const Visit& visit) {
  // NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define BATCHLOOP_VISIT_FIELD(Type, name, default_value, rule)                            \
  {                                                                                       \
    const Type unset = default_value;                                                     \
    visit(std::string_view(#name), job_field::rule, request.name, request.name == unset); \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  BATCHLOOP_SCHEDULER_FIELDS(BATCHLOOP_VISIT_FIELD)
#undef BATCHLOOP_VISIT_FIELD
}

// Whether a job of this type changes its size while it runs, which only an application can do.
constexpr bool NeedsApplication(JobType type) {
  return HasSchedulingPoints(type) || MakesRequests(type);
}

// That `value` obeys `rule`. The message begins with the name of the field.
absl::Status CheckField(std::string_view name, const job_field::Number& rule, double value);

// The most cores or GPUs that a job may ask for on all its nodes together.
inline constexpr uint32_t kMostInAll = INT32_MAX;

// The size that a job's totals are meant for.
inline uint32_t UsualSizeOf(const JobRequest& request) {
  return request.preferred_nodes > 0 ? request.preferred_nodes : request.nodes.min;
}

// The rules for a job that is written by hand, whether in a job list or by a scheduler. It also
// resolves the short forms: a walltime of 0 is none, a range without a maximum has one size, a
// preferred size moves into the range, and a job that names cores or GPUs in all but no nodes
// spreads. Such a job has one node until it is fitted to a machine.
absl::Status ValidateRequest(JobRequest& request);

}  // namespace batchloop
