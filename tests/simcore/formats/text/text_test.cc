#include "simcore/formats/text/delimited_text.h"
#include "simcore/formats/text/input_source.h"
#include "simcore/formats/text/json_reader.h"
#include "simcore/formats/text/time_text.h"
#include "tests/support/matchers.h"

namespace batchloop {
namespace {

TEST(DelimitedText, AQuotedFieldMayHoldTheSeparator) {
  std::vector<std::string_view> fields;
  SplitFields(R"(a, "b,""c""" ,d)", ',', fields);
  ASSERT_THAT(fields, SizeIs(3));
  EXPECT_EQ(FieldText(fields[1]), R"(b,"c")");
}

TEST(DelimitedText, TheHeaderIsFoundBelowATitle) {
  Lines lines("Jobs of May\n\nStart;End\n1;2\n");
  const Header header = FindHeader(lines, [](const Header& row) {
                          return row.Find("end").has_value();
                        }).value_or(Header());
  EXPECT_EQ(header.separator, ';');
  EXPECT_THAT(header.names, ElementsAre("start", "end"));
  EXPECT_EQ(lines.number(), 3U);
}

TEST(DateOrder, IsSettledByADateThatAllowsOnlyOne) {
  DateOrder order;
  order.Note("01/02/2024");
  EXPECT_FALSE(order.IsDayFirst().ok());
  order.Note("31/01/2024");
  EXPECT_TRUE(Must(order.IsDayFirst()));
}

TEST(JsonReader, KeepsTheFirstFaultWithItsPath) {
  Findings findings;
  const JsonDocument document({"a.json", R"({"Sizes": [1, "two", -3]})"}, findings);
  const JsonValue root = document.root();
  root["sizes"].ForEachElement([](const JsonValue& size) { size.Count(1, 9); });
  EXPECT_BAD_INPUT(findings.status(), "a.json: sizes[1]: expected a whole number from 1 to 9");
}

TEST(BundleSource, PrefersTheFileThatIsMeantForTheReferrer) {
  const Bundle files = {{"data", "mine"}, {"data (named in site.xml)", "the site's"}};
  BundleSource source(files);
  EXPECT_EQ(Must(source.Read("data", "site.xml")).content, "the site's");
  EXPECT_EQ(Must(source.Read("data", "jobs.json")).content, "mine");
  EXPECT_BAD_INPUT(source.Read("other", ""), "among those uploaded");
}

}  // namespace
}  // namespace batchloop
