#pragma once

#include <absl/status/statusor.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>
#include <string>

namespace batchloop {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename Value>
const absl::Status& StatusOf(const absl::StatusOr<Value>& result) {
  return result.status();
}

MATCHER(IsOk, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).ok();
}

MATCHER_P2(Fails, code, text, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).code() == code && StatusOf(arg).message().find(text) != std::string::npos;
}

inline auto IsBadInput(const std::string& text) {
  return Fails(absl::StatusCode::kInvalidArgument, text);
}

// These end the test on a failure.
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}
template <typename Value>
Value Must(absl::StatusOr<Value> result) {
  Must(result.status());
  return *std::move(result);
}

// A failure of these names the cause, not the bytes of the value.
#define EXPECT_OK(expression) EXPECT_THAT(StatusOf(expression), IsOk())
#define EXPECT_BAD_INPUT(expression, text) EXPECT_THAT(StatusOf(expression), IsBadInput(text))
#define EXPECT_FAILS(expression, code, text) \
  EXPECT_THAT(StatusOf(expression), Fails(absl::StatusCode::code, text))

}  // namespace batchloop
