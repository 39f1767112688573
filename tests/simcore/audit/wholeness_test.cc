#include <absl/strings/str_replace.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <random>
#include <regex>

#include "simcore/audit/audit.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

// With requeues, resizes, fractions of seconds and a third table.
Bundle BusyRun() {
  TestScenario scenario = OnFlatMachine(8, BusyLog(30, 8));
  scenario.spec.shaping.malleable = 0.5;
  scenario.spec.failures = {.mtbf = 2000, .mttr = 20};
  scenario.spec.sample_every = 50;
  return RunPolicy(scenario, "malleable-pref").files;
}

// As release 0.1.0 wrote them.
Bundle WithoutChecksums(Bundle files) {
  auto summary = nlohmann::ordered_json::parse(files.at(kSummaryFile));
  summary.erase("files");
  summary.erase("crc32");
  files[kSummaryFile] = summary.dump(2);
  return files;
}

Outcome Check(const Bundle& files) {
  const TempDir folder;
  for (const auto& [name, content] : files) folder.Write(name, content);
  return RunBatchloop({"check", folder.path()});
}

bool PassesAsWhole(const Bundle& files) {
  Bundle folder;
  for (const auto& [name, content] : files) folder["out/" + name] = content;
  BundleSource source(folder);
  const absl::StatusOr<Audit> audit = AuditResults("out", source);
  return audit.ok() && audit->violations == 0;
}

std::string FirstLines(const std::string& text, int count) {
  size_t end = 0;
  while (count-- > 0) end = text.find('\n', end) + 1;
  return text.substr(0, end);
}

TEST(Check, FindsTablesThatAreCutOrMissing) {
  for (const Bundle& whole : {BusyRun(), WithoutChecksums(BusyRun())}) {
    EXPECT_EQ(Check(whole).status, 0);
    Bundle files = whole;
    for (const char* name : {kJobsFile, kAllocationsFile}) files[name] = FirstLines(files[name], 4);
    EXPECT_THAT(Check(files).out, HasSubstr("has 30 for jobs"));
    files[kJobsFile] = whole.at(kJobsFile);
    EXPECT_THAT(Check(files).out, HasSubstr("allocations.csv lacks a row"));
    files = whole;
    files[kJobsFile].resize(files[kJobsFile].size() - 2);
    EXPECT_THAT(Check(files).out, HasSubstr("jobs.csv is cut short"));
  }
  Bundle files = BusyRun();
  files[kUsageFile] = FirstLines(files[kUsageFile], 4);
  EXPECT_THAT(Check(files).out, HasSubstr("usage.csv is cut short"));
  files.erase(kUsageFile);
  EXPECT_THAT(Check(files).out, HasSubstr("usage.csv is missing"));
}

std::string Damaged(std::string text, int kind, std::mt19937& random) {
  const size_t place = random() % (text.size() - 1);
  if (kind == 0) return text.substr(0, place);
  if (kind == 1) return text.substr(0, text.rfind('\n', place) + 1);
  if (kind == 2) {
    std::fill_n(&text[place], std::min<size_t>(1 + random() % 64, text.size() - place), '\0');
  } else {
    text[place] = static_cast<char>(text[place] ^ (1 << random() % 8));
  }
  return text;
}

TEST(Check, PassesNoRandomDamage) {
  const Bundle whole = BusyRun();
  ASSERT_TRUE(PassesAsWhole(whole));
  ASSERT_THAT(whole, SizeIs(testing::Ge(6)));
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same damages each time.
  for (const auto& [name, content] : whole) {
    for (int damage = 0; damage < 200; ++damage) {
      Bundle files = whole;
      files[name] = Damaged(content, damage % 4, random);
      EXPECT_EQ(PassesAsWhole(files), files == whole) << name << ", damage " << damage;
    }
  }
}

TEST(Check, AuditsWhatASpreadsheetHasSaved) {
  Bundle files = BusyRun();
  for (const char* name : {kJobsFile, kAllocationsFile, kUsageFile}) {
    const std::string rounded =
        std::regex_replace(files[name], std::regex(R"((\.\d{7})\d+)"), "$1");
    files[name] =
        "\xef\xbb\xbf" + absl::StrReplaceAll(rounded, {{",", ";"}, {".", ","}, {"\n", "\r\n"}});
  }
  const Outcome outcome = Check(files);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("jobs.csv is not as the run wrote it"),
                                 HasSubstr("No violation in 30 jobs")));
  files[kJobsFile] = FirstLines(files[kJobsFile], 4);
  EXPECT_EQ(Check(files).status, 1);
}

TEST(Check, PassesTheResultsOfTheFirstRelease) {
  EXPECT_EQ(RunBatchloop({"check", SourcePath("tests/data/stored/0.1.0/results")}).out,
            "No violation in 61 jobs and 61 allocations.\n");
}

// `first` ends at 10, and `other` at 100. The job that waits for `first` starts at 10.
Results WaitingFor(const std::string& first, const std::string& other) {
  return RunPolicy(OnFlatMachine(
      3, JobList({Holds(first, 0, 1, 10), Holds(other, 0, 1, 100), Holds("z", 0, 1, 1),
                  Holds("then", 1, 1, 5, fmt::format(R"("dependencies": ["z", "{}"])", first))})));
}

TEST(Check, ReadsADependencyOnAnyId) {
  EXPECT_EQ(WaitingFor("a", "b").Table().at(3).Text("dependencies"), "z a");
  const std::pair<const char*, const char*> ids[] = {
      {"pre step", "step"}, {"=1+1", "'=1+1"},       {"'=1+1", "=1+1"}, {"-5", "'-5"},
      {"'-5", "-5"},        {R"(\"a\")", "a"},       {"a ", "a"},       {"a,b c", "c"},
      {R"(a\tb)", "b"},     {R"(a\"\"b)", R"(a\"b)"}};
  for (const auto& [first, other] : ids) {
    Results results = WaitingFor(first, other);
    EXPECT_THAT(Violations(results), IsEmpty()) << first;
    absl::StrReplaceAll({{"SUCCESSFULLY,10,", "SUCCESSFULLY,9,"}}, &results.files.at(kJobsFile));
    EXPECT_THAT(Violations(results), Contains(HasSubstr("has ended at 10"))) << first;
  }
}

TEST(Check, ReadsTheUnquotedDependenciesOfTheFirstRelease) {
  Results results = WaitingFor("pre step", "step");
  results.files = WithoutChecksums(results.files);
  std::string& jobs = results.files.at(kJobsFile);
  ASSERT_EQ(absl::StrReplaceAll({{R"("z ""pre step""")", "z pre step"}}, &jobs), 1);
  EXPECT_THAT(Violations(results), IsEmpty());
  absl::StrReplaceAll({{"SUCCESSFULLY,10,", "SUCCESSFULLY,9,"}}, &jobs);
  EXPECT_THAT(Violations(results), Contains(HasSubstr("before job \"pre step\" has ended")));
}

}  // namespace
}  // namespace batchloop
