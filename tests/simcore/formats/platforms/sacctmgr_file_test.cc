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
  const auto commands = ReadSacctmgrFile({"a", text}, source, warnings);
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

TEST(SacctmgrFile, NamesALineThatIsNeither) {
  EXPECT_THAT(SacctmgrLinesOf("add qos x\nAccount|User|Share"),
              ElementsAre(HasSubstr("a:2: expected a command of sacctmgr")));
  EXPECT_THAT(SacctmgrLinesOf("load a"), ElementsAre(HasSubstr("loads no other file")));
}

}  // namespace
}  // namespace batchloop
