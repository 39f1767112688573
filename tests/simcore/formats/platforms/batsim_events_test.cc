#include "simcore/formats/platforms/batsim_events.h"

#include "tests/support/matchers.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

std::string Leaves(const std::string& hosts, double time) {
  return fmt::format(R"({{"type": "machine_unavailable", "resources": "{}", "timestamp": {}}})"
                     "\n",
                     hosts, time);
}

std::string Returns(const std::string& hosts, double time) {
  return fmt::format(R"({{"type": "machine_available", "resources": "{}", "timestamp": {}}})"
                     "\n",
                     hosts, time);
}

absl::StatusOr<std::vector<Outage>> ReadEvents(const std::string& text) {
  return ReadBatsimEvents({"e", text}, 8);
}

// Each as "hosts: start to end".
std::vector<std::string> Drains(const std::string& text) {
  std::vector<std::string> drains;
  for (const Outage& outage : Must(ReadEvents(text))) {
    EXPECT_EQ(outage.kind, OutageKind::kDrain);
    drains.push_back(
        fmt::format("{}: {} to {}", ToString(outage.nodes.ranges()), outage.start, outage.end));
  }
  return drains;
}

TEST(BatsimEvents, AJobWaitsUntilItsHostsAreAvailable) {
  const std::string folder = SourcePath("tests/data/cases/batsim-other-inputs/");
  TestScenario scenario = OnFlatMachine(2, ReadWholeFile(folder + "delay.json"));
  scenario.spec.failures.outages = "events";
  scenario.files["events"] = ReadWholeFile(folder + "events.txt");
  EXPECT_EQ(RunPolicy(scenario).Table().at(0)["starting_time"], 40);
}

TEST(BatsimEvents, HostsThatLeaveTogetherReturnApartOrNever) {
  EXPECT_THAT(
      Drains(Returns("1-2 5", 30) + Leaves("0-3", 10) + Leaves("4-5", 20) + Returns("3-4", 50)),
      ElementsAre("1-2: 10 to 30", "3: 10 to 50", "0: 10 to inf", "5: 20 to 30", "4: 20 to 50"));
}

TEST(BatsimEvents, AtOneInstantHostsReturnBeforeTheyLeave) {
  EXPECT_THAT(Drains(Leaves("0", 0) + Leaves("0", 5) + Returns("0", 5) + Returns("0", 9)),
              ElementsAre("0: 0 to 5", "0: 5 to 9"));
}

TEST(BatsimEvents, TakesAListAndIdsAsNumbers) {
  const std::string list = R"( [
    {"type": "machine_unavailable", "resources": [1, "3-4"], "timestamp": "2"},
    {"type": "machine_available", "resources": 3, "timestamp": 6}])";
  EXPECT_TRUE(LooksLikeBatsimEvents(list));
  EXPECT_THAT(Drains(list), ElementsAre("3: 2 to 6", "1 4: 2 to inf"));
}

TEST(BatsimEvents, AreToldFromATable) {
  EXPECT_TRUE(LooksLikeBatsimEvents("\r\n# May\r\n " + Leaves("0", 0)));
  EXPECT_FALSE(LooksLikeBatsimEvents("[May]\nstart,end,nodes,kind\n"));
  EXPECT_FALSE(LooksLikeBatsimEvents(""));
}

TEST(BatsimEvents, AnEventThatCannotTakeEffectIsRefusedWithItsLine) {
  const std::string first = Leaves("2-3", 5) + "\n";
  EXPECT_BAD_INPUT(
      ReadEvents(first + R"({"type": "generic", "timestamp": 1})"),
      "e:3: type: expected machine_unavailable or machine_available, found \"generic\"");
  EXPECT_BAD_INPUT(ReadEvents(first + Leaves("3-4", 6)),
                   "e:3: expected available resources, but 3 ");
  EXPECT_BAD_INPUT(ReadEvents(first + Returns("3-4", 6)),
                   "e:3: expected unavailable resources, but 4 ");
  EXPECT_BAD_INPUT(ReadEvents(first + Leaves("8", 6)), "e:3: resources: expected ids from 0 to 7");
  EXPECT_BAD_INPUT(ReadEvents(first + Leaves("", 6)), "e:3: resources: expected ids");
  EXPECT_BAD_INPUT(ReadEvents(first + Leaves("0", -1)), "e:3: timestamp: expected a number");
  EXPECT_BAD_INPUT(ReadEvents(first + "{\"type\":\n"),
                   "e:3: expected one whole JSON object on each line");
}

}  // namespace
}  // namespace batchloop
