#include "simcore/output/staged_file.h"

#include <filesystem>

#include "tests/support/files.h"
#include "tests/support/matchers.h"

namespace batchloop {
namespace {

using Hiding = StagedFile::Hiding;

TEST(StagedFile, UnderAHiddenNameIsClearedOnlyOnceItsProcessIsGone) {
  const TempDir folder;
  folder.Write(".batchloop-staging-of-a-killed-run", "rows");
  folder.Write(".notes", "mine");
  auto file = Must(StagedFile::Create(folder / "table", Hiding::kHiddenName));
  ClearAbandonedStaging(folder.path());
  EXPECT_THAT(NamesIn(folder.path()), SizeIs(2));
  EXPECT_FALSE(Exists(folder / ".batchloop-staging-of-a-killed-run"));
  file.reset();
  EXPECT_THAT(NamesIn(folder.path()), ElementsAre(".notes"));
}

TEST(StagedFile, OutlivesTheRemovalOfItsFolder) {
  for (const Hiding hiding : {Hiding::kNamelessIfPossible, Hiding::kHiddenName}) {
    const TempDir folder;
    const auto file = Must(StagedFile::Create(folder / "out/table", hiding));
    Must(file->Append("rows"));
    std::filesystem::remove_all(folder / "out");
    Must(file->Finish());
    Must(file->PublishAs(folder / "out/table"));
    EXPECT_EQ(ReadWholeFile(folder / "out/table"), "rows");
    EXPECT_THAT(NamesIn(folder / "out"), ElementsAre("table"));
  }
}

}  // namespace
}  // namespace batchloop
