#include "simcore/formats/named_files.h"

#include "simcore/formats/scenario_reader.h"
#include "tests/support/files.h"
#include "tests/support/matchers.h"

namespace batchloop {
namespace {

constexpr const char* kConfig = R"({"Platform_File": "machine.xml", "jobs_file": "jobs.json",
    // "jobs_file": "old.json",
    "scheduling_interval": 1})";
constexpr const char* kJobs = R"({"applications": {"inline": {"phases": []}}, "jobs": [
    {"type": "rigid", "submit_time": 0, "num_nodes": 1, "application_model": "\u0061pp"},
    {"type": "rigid", "submit_time": 0, "num_nodes": 1, "application_model": "inline"},
    {"type": "rigid", "submit_time": 0, "num_nodes": 1, "application_model": "app",
     "attributes": {"application_model": "note"}}]})";
constexpr const char* kPlatform = R"(<platform version="4.1"><zone id="z" routing="Full">
    <!-- <host id="b" speed="1Gf" speed_file="old"/> -->
    <host id="a" speed="1Gf" speed_file="a&#38;b" state_file=""/></zone></platform>)";

TEST(NamedFiles, AreThoseThatTheReaderFetches) {
  const TempDir folder;
  ScenarioSpec spec;
  spec.config = folder.Write("config.json", kConfig);
  folder.Write("jobs.json", kJobs);
  folder.Write("machine.xml", kPlatform);
  folder.Write("app", R"({"phases": []})");
  folder.Write("a&b", "0 0.5\n");
  DiskSource source;
  EXPECT_OK(ReadInputs(spec, source));
  EXPECT_THAT(source.fetched(), ElementsAre(spec.config, folder / "machine.xml", folder / "a&b",
                                            folder / "jobs.json", folder / "app"));

  EXPECT_THAT(ListNamedFiles(kConfig, InputKind::kConfig, {}),
              ElementsAre(NamedFile{"machine.xml", InputKind::kPlatform},
                          NamedFile{"jobs.json", InputKind::kWorkload}));
  EXPECT_THAT(ListNamedFiles(kPlatform, InputKind::kPlatform, {}),
              ElementsAre(NamedFile{"a&b", InputKind::kTrace}));
  EXPECT_THAT(ListNamedFiles(kJobs, InputKind::kWorkload, {}),
              ElementsAre(NamedFile{"app", InputKind::kApplication}));
}

TEST(NamedFiles, DoNotDependOnOtherFaultsOfTheJobs) {
  EXPECT_THAT(ListNamedFiles(R"([{"type": "odd"}, 7, {"application_model": "app"}])",
                             InputKind::kWorkload, {}),
              SizeIs(1));
}

TEST(NamedFiles, AreNoneInAFileThatCannotBeParsed) {
  for (const InputKind kind : {InputKind::kConfig, InputKind::kWorkload, InputKind::kPlatform}) {
    for (const char* content : {"", R"({"jobs_file": "a")", "<platform><a file='b'>", "\x1f\x8b"})
      EXPECT_THAT(ListNamedFiles(content, kind, {}), IsEmpty()) << content;
  }
}

}  // namespace
}  // namespace batchloop
