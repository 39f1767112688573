#include <absl/strings/str_replace.h>

#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"

namespace batchloop {
namespace {

Results Honest() {
  return RunPolicy(OnFlatMachine(4, JobList({Holds("a", 1, 2, 10, R"("walltime": 12)"),
                                             Holds("b", 2, 3, 5, R"("dependencies": ["a"])")})));
}

TEST(Check, FindsEachKindOfViolation) {
  EXPECT_THAT(Violations(Honest()), IsEmpty());
  const struct {
    const char *file, *before, *after, *words;
  } forgeries[] = {
      {kAllocationsFile, "b,11,", "b,10,", "takes 0-1 at 10, which job \"a\" holds until 11"},
      {kAllocationsFile, "0-2", "2-4", "which the machine lacks"},
      {kAllocationsFile, "0-2", "0-3", "outside its range"},
      {kJobsFile, "a,w0,1,", "a,w0,3,", "before its submission"},
      {kJobsFile, ",2,12,", ",2,9,", "past its walltime"},
      {kJobsFile, "SUCCESSFULLY,11,", "SUCCESSFULLY,9,", "before job \"a\" has ended"}};
  for (const auto& forgery : forgeries) {
    Results results = Honest();
    absl::StrReplaceAll({{forgery.before, forgery.after}}, &results.files.at(forgery.file));
    EXPECT_THAT(Violations(results), Contains(HasSubstr(forgery.words)));
  }
}

TEST(Check, TellsByItsExitStatus) {
  const TempDir folder;
  EXPECT_EQ(RunBatchloop({"check", folder.path()}).status, 2);
  const Results results = Honest();
  for (const auto& [name, content] : results.files) folder.Write(name, content);
  EXPECT_EQ(RunBatchloop({"check", folder.path()}).out,
            "No violation in 2 jobs and 2 allocations.\n");
  folder.Write(kAllocationsFile, results.files.at(kAllocationsFile) + "a,1,2,2,0,0-1\n");
  EXPECT_EQ(RunBatchloop({"check", folder.path()}).status, 1);
}

}  // namespace
}  // namespace batchloop
