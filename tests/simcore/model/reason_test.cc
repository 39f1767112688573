#include "simcore/model/reason.h"

#include "simcore/model/ids.h"
#include "simcore/model/status.h"
#include "tests/support/matchers.h"

namespace batchloop {
namespace {

TEST(Reason, ALimitIsKnownByItsPayloadAndNotByItsText) {
  const absl::Status limit = PastLimit("the job is", "{} nodes", 4);
  EXPECT_TRUE(IsPastLimit(WithLine(WithContext("file", limit), "advice")));
  EXPECT_FALSE(IsPastLimit(SystemError(ENOSPC, "cannot write \"runs past the limit of 4\"")));
}

TEST(Reason, TheFirstOneStays) {
  const absl::Status refused = WithReason(Reason::kSize, BadInput("too large"));
  EXPECT_EQ(ReasonOf(WithReason(Reason::kFormula, refused)), Reason::kSize);
  EXPECT_EQ(ReasonOf(WithReason(Reason::kFormula, absl::OkStatus())), std::nullopt);
}

TEST(Reason, EachHasANameOfItsOwn) {
  for (int number = 0; number <= Raw(Reason::kLimit); ++number) {
    const auto reason = static_cast<Reason>(number);
    EXPECT_EQ(ReasonNamed(NameOf(reason)), reason);
  }
  EXPECT_EQ(ReasonNamed("invalid_argument"), std::nullopt);
}

}  // namespace
}  // namespace batchloop
