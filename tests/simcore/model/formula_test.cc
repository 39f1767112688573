#include "simcore/model/formula.h"

#include "tests/support/matchers.h"

namespace batchloop {
namespace {

double Value(const std::string& text) { return Must(Formula::Compile(text)).Evaluate({}); }

TEST(Formula, HasTheUsualOperatorsAndFunctions) {
  EXPECT_EQ(Value("1 + 7 % 4 * 2"), 7);
  EXPECT_EQ(Value("-2^2"), -4);
  EXPECT_EQ(Value("floor(2.7) + ceil(2.1) + round(2.5) + pow(2, 3)"), 16);
  EXPECT_EQ(Value("3 >= 3 && 1 != 2 ? min(4, 5) : 0"), 4);
  EXPECT_EQ(Value("log2(8) + sqrt(16) + 1e3"), 1007);
}

TEST(Formula, TellsVariablesApartByTheirWholeNames) {
  const Formula formula = Must(Formula::Compile("n * 10 + num_nodes"));
  EXPECT_THAT(formula.variables(), ElementsAre("n", "num_nodes"));
  EXPECT_EQ(formula.Evaluate(std::vector<double>{2, 3}), 23);
}

TEST(Formula, RefusesWhatIsNoExpression) {
  EXPECT_BAD_INPUT(Formula::Compile("a = 5"), "assigns");
  EXPECT_BAD_INPUT(Formula::Compile("1,5"), "write decimals with '.'");
  EXPECT_BAD_INPUT(Formula::Compile("2 * (3"), "cannot read formula");
  EXPECT_BAD_INPUT(Formula::Compile(""), "cannot read formula");
}

}  // namespace
}  // namespace batchloop
