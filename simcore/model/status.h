#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "simcore/model/reason.h"

#define BATCHLOOP_JOIN_TOKENS(a, b) a##b
#define BATCHLOOP_JOIN(a, b) BATCHLOOP_JOIN_TOKENS(a, b)

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` is a declaration.
#define BATCHLOOP_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                  \
  if (!result.ok()) return result.status();                    \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(target, expression) \
  BATCHLOOP_ASSIGN_OR_RETURN(BATCHLOOP_JOIN(result_, __LINE__), target, expression)

namespace batchloop {

// A fault in a file, flag or decision: exit status 2, or INVALID_ARGUMENT over gRPC.
template <typename... Args>
absl::Status BadInput(fmt::format_string<Args...> format, Args&&... args) {
  return absl::InvalidArgumentError(fmt::format(format, std::forward<Args>(args)...));
}

// Input that is too large: exit status 2, or RESOURCE_EXHAUSTED over gRPC. `limit` has a number, a
// unit and, if there is one, the flag that sets it.
template <typename... Args>
absl::Status PastLimit(std::string_view what, fmt::format_string<Args...> limit, Args&&... args) {
  return WithReason(Reason::kLimit, absl::ResourceExhaustedError(fmt::format(
                                        "{} past the limit of {}", what,
                                        fmt::format(limit, std::forward<Args>(args)...))));
}

// A full disk has the same status code, but is no fault of the input.
inline bool IsPastLimit(const absl::Status& status) { return ReasonOf(status) == Reason::kLimit; }

// A failed system call, with the `errno` that it set.
template <typename... Args>
absl::Status SystemError(int error, fmt::format_string<Args...> format, Args&&... args) {
  const bool exhausted = error == ENOSPC || error == EDQUOT || error == EFBIG || error == ENOMEM ||
                         error == EMFILE || error == EAGAIN;
  return {exhausted ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInternal,
          fmt::format(format, std::forward<Args>(args)...) + ": " +
              std::generic_category().message(error)};
}

inline std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }

// The same failure, with the place where it happened in front.
inline absl::Status WithContext(std::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  return WithReason(ReasonOf(status),
                    {status.code(), fmt::format("{}: {}", place, MessageOf(status))});
}

// The same failure, with one more line.
inline absl::Status WithLine(const absl::Status& failure, std::string_view line) {
  return WithReason(ReasonOf(failure),
                    {failure.code(), fmt::format("{}\n{}", MessageOf(failure), line)});
}

}  // namespace batchloop
