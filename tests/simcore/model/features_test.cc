#include "simcore/model/features.h"

#include <vector>

#include "tests/support/matchers.h"

namespace batchloop {
namespace {

bool Meets(const char* expression, const std::vector<std::string>& features,
           std::optional<size_t> choice = std::nullopt) {
  Must(CheckFeatureExpression(expression));
  return MeetsFeatures(expression, features, choice);
}

TEST(Features, SignsBindAlikeAndFromLeftToRight) {
  EXPECT_TRUE(Meets("", {}));
  EXPECT_TRUE(Meets(" IB & rome ", {"ib", "Rome"}));
  EXPECT_FALSE(Meets("ib,rome", {"ib"}));
  EXPECT_FALSE(Meets("ib", {"ib2"}));
  EXPECT_FALSE(Meets("a|b&c", {"a"}));
  EXPECT_TRUE(Meets("a|(b&c)", {"a"}));
  EXPECT_TRUE(Meets("a&b|c", {"c"}));
}

TEST(Features, BracketsHoldChoices) {
  EXPECT_EQ(CountFeatureChoices("a|b"), 1);
  EXPECT_EQ(CountFeatureChoices("ib&[rack1|rack2|(a&b)]"), 3);
  EXPECT_TRUE(Meets("ib&[rack1|rack2]", {"ib", "rack2"}));
  EXPECT_TRUE(Meets("ib&[rack1|rack2]", {"ib", "rack2"}, 1));
  EXPECT_FALSE(Meets("ib&[rack1|rack2]", {"ib", "rack2"}, 0));
  EXPECT_TRUE(Meets("[a*2&b*4]", {"b"}));
}

TEST(Features, ABadExpressionIsRefusedWithWhatItLacks) {
  for (const auto& [expression, expected] : {std::pair{"a&", "the name of a feature"},
                                             {"a b", R"("&" or "|")"},
                                             {"(a|b", "\")\""},
                                             {"[a|b", R"("]")"},
                                             {"[a|b]&[c|d]", "brackets only once"},
                                             {"[[a]]", "brackets only once"},
                                             {"a*", "a count"},
                                             {"a*b", "a count"}}) {
    EXPECT_BAD_INPUT(CheckFeatureExpression(expression), expected) << expression;
  }
  EXPECT_FAILS(CheckFeatureExpression(std::string(100'000, '(')), kResourceExhausted, "1024");
}

}  // namespace
}  // namespace batchloop
