#include <set>

#include "proto/wire/wire.h"
#include "tests/support/declared_values.h"
#include "tests/support/matchers.h"

namespace batchloop {
namespace {

ScenarioSpec ThereAndBack(const ScenarioSpec& spec) {
  v1::Scenario sent;
  ToWire(spec, sent);
  v1::Scenario received;
  EXPECT_TRUE(received.ParseFromString(sent.SerializeAsString()));
  return Must(FromWire(received));
}

TEST(WireOptions, EachOptionSurvives) {
  for (const auto& [option, spec] : WithEachOptionChanged()) {
    EXPECT_NE(spec, ScenarioSpec{}) << option.name;
    EXPECT_EQ(ThereAndBack(spec), spec) << option.name;
  }
  ScenarioSpec all = WithEveryOptionChanged();
  all.episode = {{1, 2}, 3};
  EXPECT_EQ(ThereAndBack(all), all);
}

TEST(WireOptions, AbsentFieldsMeanTheDefaults) {
  EXPECT_EQ(Must(FromWire(v1::Scenario())), ScenarioSpec{});
}

TEST(WireOptions, ZeroSurvivesWhereItIsNotTheDefault) {
  const ScenarioSpec spec{.failures = {.mttr = 0, .max_requeues = 0}};
  EXPECT_EQ(ThereAndBack(spec), spec);
}

TEST(WireOptions, EachWordOfAChoiceSurvives) {
  ScenarioSpec spec;
  ForEachOption(spec,
                [&spec]<typename Value>(const OptionInfo& info, const auto& form, Value& value) {
                  if constexpr (std::is_enum_v<Value>) {
                    for (size_t word = 0; word < form.Words().size(); ++word) {
                      value = static_cast<Value>(word);
                      EXPECT_EQ(ThereAndBack(spec), spec) << info.name << " " << word;
                    }
                  }
                });
}

TEST(WireOptions, WordsMeanTheEnumValuesOfTheirNames) {
  v1::Scenario message;
  message.set_engine(v1::ENGINE_SIMGRID);
  message.mutable_machine()->set_allocate(v1::ALLOCATE_CORES);
  message.mutable_shaping()->set_generate(v1::GENERATOR_DEEP_LEARNING);
  message.mutable_shaping()->set_estimates(v1::ESTIMATES_EXACT);
  message.mutable_shaping()->set_traffic(v1::TRAFFIC_RING);
  const ScenarioSpec expected{.engine = EngineKind::kSimGrid,
                              .machine = {.allocate = Allocate::kCores},
                              .shaping = {.generate = Generator::kDeepLearning,
                                          .estimates = Estimates::kExact,
                                          .traffic = AddedTraffic::kRing}};
  EXPECT_EQ(Must(FromWire(message)), expected);
}

TEST(WireOptions, AnUnknownEnumValueIsRefused) {
  v1::Scenario message;
  message.mutable_shaping()->set_traffic(static_cast<v1::Traffic>(9));
  EXPECT_BAD_INPUT(FromWire(message).status(), "traffic: expected one of the values");
}

// The build notices an option without a field. This notices a field that nothing would read.
TEST(WireOptions, EachFieldIsADeclaredOption) {
  std::multiset<std::string> declared = {"seed", "first_job", "num_jobs"};
  for (const auto& [option, spec] : WithEachOptionChanged()) declared.emplace(option.name);
  std::multiset<std::string> fields;
  const auto& scenario = *v1::Scenario::descriptor();
  for (int i = 0; i < scenario.field_count(); ++i) {
    const auto* part = scenario.field(i)->message_type();
    if (part == nullptr || part == v1::LinkShares::descriptor()) {
      fields.insert(scenario.field(i)->name());
      continue;
    }
    for (int j = 0; j < part->field_count(); ++j) fields.insert(part->field(j)->name());
  }
  EXPECT_EQ(fields, declared);
}

}  // namespace
}  // namespace batchloop
