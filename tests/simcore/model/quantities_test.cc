#include "simcore/model/quantities.h"

#include <absl/strings/str_split.h>

#include "simcore/policy/policies.h"
#include "tests/support/files.h"
#include "tests/support/matchers.h"

namespace batchloop {
namespace {

TEST(Quantities, AreReadWholeOrRefused) {
  const std::map<std::string, absl::StatusOr<double> (*)(std::string_view)> parsers = {
      {"time", ParseDuration}, {"share", ParseShare}, {"size", ParseSize}};
  const std::vector<std::string> lines = absl::StrSplit(
      ReadWholeFile(SourcePath("tests/data/spellings.csv")), '\n', absl::SkipEmpty());
  ASSERT_GT(lines.size(), 1U);
  for (const std::string& line : std::span(lines).subspan(1)) {
    const std::vector<std::string> cells = absl::StrSplit(line, ';');
    const absl::StatusOr<double> value = parsers.at(cells.at(0))(cells.at(1));
    if (cells.at(2).empty()) {
      EXPECT_BAD_INPUT(value, "expected") << line;
    } else {
      EXPECT_EQ(value.value_or(-1), std::stod(cells[2])) << line;
    }
  }
}

TEST(Quantities, HaveEachOfSlurmsFormsOfDuration) {
  for (const auto& [text, seconds] : {std::pair{"5", 300.0},
                                      {"05:07.5", 307.5},
                                      {"01:00:01", 3601},
                                      {"2-03", 183600},
                                      {"1-00:02", 86520},
                                      {"1-01:01:01", 90061}})
    EXPECT_EQ(ReadSlurmDuration(text), seconds) << text;
}

TEST(Quantities, ServeTheParametersOfPolicies) {
  EXPECT_OK(MakePolicy("fair-share:half-life=1w"));
  EXPECT_OK(MakePolicy("io-aware:threshold=80%,poll=2 min"));
  EXPECT_BAD_INPUT(MakePolicy("fair-share:half-life=1x"), "half-life: expected a time");
}

}  // namespace
}  // namespace batchloop
