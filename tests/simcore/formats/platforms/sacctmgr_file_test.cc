#include "simcore/formats/platforms/sacctmgr_file.h"

#include <fmt/ranges.h>

#include "tests/support/matchers.h"

namespace batchloop {
namespace {

// Each command with "|" between its words, then the warnings; or the error.
std::vector<std::string> SacctmgrLinesOf(const std::string& text, const std::string& loaded = "") {
  const Bundle files = {{"a", text}, {"dump", loaded}};
  BundleSource source(files);
  std::vector<std::string> warnings;
  const auto joined = JoinSacctmgrFiles({"a", text}, source);
  if (!joined.ok()) return {std::string(joined.status().message())};
  const auto commands = ReadSacctmgrFile({"a", *joined}, warnings);
  if (!commands.ok()) return {std::string(commands.status().message())};
  std::vector<std::string> lines;
  for (const SacctmgrCommand& command : *commands)
    lines.push_back(fmt::format("{}", fmt::join(command.Words(), "|")));
  lines.insert(lines.end(), warnings.begin(), warnings.end());
  return lines;
}

TEST(SacctmgrFile, ReadsACommandHoweverItIsSpelt) {
  for (const char* line :
       {"modify user ann,bob set qos+=high", "Update Users set qos+=high where Name=Ann,BOB\r\n",
        "sudo /usr/bin/sacctmgr -i mod user where user=\"ann, bob\" \\\n set qos+='high' # why",
        "#!/bin/sh\n\nlist users\nmodify\u00a0user ann bob set qos+=high\nquit\nadd qos x"}) {
    EXPECT_THAT(SacctmgrLinesOf(line), ElementsAre("modify|user|where|name=ann,bob|set|qos+=high"))
        << line;
  }
}

TEST(SacctmgrFile, KeepsBlanksAndHashesWithinQuotes) {
  EXPECT_THAT(SacctmgrLinesOf("add account x Description=\"lab #2\""),
              ElementsAre("add|account|name=x|Description=lab #2"));
}

TEST(SacctmgrFile, TurnsADumpIntoCommands) {
  const std::string dump = R"(QOS - 'high':Description='a: b':Priority=10:Preempt='low'
    Cluster - 'lab':Fairshare=1
    Parent - 'root'
    User - 'root':DefaultAccount='root':AdminLevel='Administrator':Fairshare=1
    Account - 'Bio':Description='o'neil #1':Fairshare=5
    Parent - 'bio'
    User - 'ann':DefaultAccount='bio':QOS='+high'
    User - 'bob':Partition='gpu':DefaultAccount='other')";
  const auto expected = ElementsAre(
      "add|qos|name=high,low", "modify|qos|where|name=high|set|Priority=10|Preempt=low",
      "add|cluster|name=lab|Fairshare=1",
      "modify|user|where|name=root|account=root|set|Fairshare=1",
      "add|account|name=bio|Fairshare=5|parent=root",
      "add|user|name=ann|DefaultAccount=bio|QOS=+high|account=bio",
      "add|user|name=bob|Partition=gpu|account=bio", HasSubstr("does not define the QOS low,"));
  EXPECT_THAT(SacctmgrLinesOf(dump), expected);
  EXPECT_THAT(SacctmgrLinesOf("load clean file=dump", dump), expected);
}

TEST(SacctmgrFile, KeepsTheTypeOfAGpuInItsLimit) {
  EXPECT_THAT(
      SacctmgrLinesOf("Account - 'bio':GrpTRES=cpu=4,gres/gpu:a100=1,gres/gpu:t4=2:MaxJobs=3"),
      ElementsAre("add|account|name=bio|GrpTRES=cpu=4,gres/gpu:a100=1,gres/"
                  "gpu:t4=2|MaxJobs=3|parent=root"));
}

TEST(SacctmgrFile, RemembersWhereEachLineIsFrom) {
  const Bundle files = {{"dump", "\n\nAccount - 'bio'"}};
  BundleSource source(files);
  std::vector<std::string> warnings;
  const auto joined = JoinSacctmgrFiles({"a", "# from: x\nload dump\n\nadd qos high"}, source);
  ASSERT_TRUE(joined.ok());
  const auto commands = ReadSacctmgrFile({"joined", *joined}, warnings);
  ASSERT_TRUE(commands.ok());
  EXPECT_THAT(*commands, ElementsAre(testing::Field(&SacctmgrCommand::origin, "dump:3"),
                                     testing::Field(&SacctmgrCommand::origin, "a:4")));
}

TEST(SacctmgrFile, RefusesAFileThatSetsNothing) {
  EXPECT_THAT(SacctmgrLinesOf("# nothing\nlist users"), ElementsAre(HasSubstr("found none")));
}

TEST(SacctmgrFile, NamesALineThatIsNeither) {
  EXPECT_THAT(SacctmgrLinesOf("add qos x\nAccount|User|Share"),
              ElementsAre(HasSubstr("a:2: expected a command of sacctmgr")));
  EXPECT_THAT(SacctmgrLinesOf("load a"), ElementsAre(HasSubstr("loads no other file")));
}

}  // namespace
}  // namespace batchloop
