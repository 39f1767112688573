#include "clients/bridges/slurm/accounting.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <filesystem>
#include <iomanip>
#include <sstream>

#include "absl/strings/match.h"
#include "clients/bridges/common/programs.h"
#include "clients/bridges/slurm/preload/ports.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kUsersAtOnce = 500;

absl::Status StartDatabase(Enclosure& enclosure) {
  ASSIGN_OR_RETURN(const std::string server, FindProgram({"mariadbd"}));
  // Without the system's tables, slurmdbd lists no associations, and says nothing of it.
  ASSIGN_OR_RETURN(const std::string installer, FindProgram({"mariadb-install-db"}));
  RETURN_IF_ERROR(
      enclosure.Run({"mariadb-install-db",
                     {installer, "--no-defaults", "--datadir=./database", "--skip-test-db",
                      "--skip-name-resolve", "--auth-root-authentication-method=normal",
                      "--innodb-log-file-size=16M", "--debug-no-sync"},
                     {"PATH=/usr/bin:/bin"}}));
  // slurmdbd would make it after a failed connection, which leaves some versions of MariaDB's
  // client library unable to read any result.
  RETURN_IF_ERROR(enclosure.Write("init.sql", "CREATE DATABASE slurm_acct_db;\n"));
  Command command{"mariadbd",
                  {server, "--no-defaults", "--datadir=" + enclosure.PathOf("database"),
                   "--tmpdir=" + enclosure.folder(), "--socket=../mariadb.sock",
                   "--init-file=" + enclosure.PathOf("init.sql"), "--skip-networking",
                   "--skip-grant-tables", "--innodb-flush-log-at-trx-commit=0",
                   "--innodb-log-file-size=16M", "--innodb-file-per-table=0", "--debug-no-sync"}};
  if (geteuid() == 0) command.words.emplace_back("--user=root");
  ASSIGN_OR_RETURN(Child * database, enclosure.Launch(command));
  return enclosure.AwaitFile(*database, "mariadb.sock");
}

// Split at blanks, except within double quotes.
std::vector<std::string> WordsOf(const std::string& line) {
  std::vector<std::string> words;
  bool quoted = false;
  bool within = false;
  for (const char letter : line.substr(0, line.find('#'))) {
    const bool blank = !quoted && std::isspace(static_cast<unsigned char>(letter)) != 0;
    if (!blank && !within) words.emplace_back();
    within = !blank;
    quoted ^= letter == '"';
    if (!blank && letter != '"') words.back() += letter;
  }
  return words;
}

}  // namespace

bool CanAccount(const SlurmInstallation& slurm) {
  return !slurm.slurmdbd.empty() && !slurm.sacctmgr.empty() && FindProgram({"mariadbd"}).ok();
}

absl::Status StartAccounting(const SlurmInstallation& slurm, const Accounts& accounts,
                             std::vector<std::string> environment, Enclosure& enclosure) {
  // Slurm's build leaves it out with a mere warning, and still installs slurmdbd.
  if (!std::filesystem::exists(slurm.plugins / "accounting_storage_mysql.so"))
    return absl::NotFoundError(fmt::format(
        "fair share and limits need accounting_storage_mysql.so in {}. On Debian, the package "
        "slurm-wlm-mysql-plugin has it; a build from source makes it only if MariaDB's headers are "
        "there (libmariadb-dev, or mariadb-devel on Red Hat)",
        slurm.plugins.string()));
  RETURN_IF_ERROR(StartDatabase(enclosure));
  RETURN_IF_ERROR(enclosure.Write(
      "slurmdbd.conf",
      fmt::format(
          "AuthType=auth/none\nDbdHost=localhost\nDbdAddr=127.0.0.1\nDbdPort={}\n"
          "SlurmUser=batchloop\nPidFile=\"{}\"\n"
          "StorageType=accounting_storage/mysql\nStorageHost=localhost\nStorageUser=slurm\n",
          kAccountingPort, enclosure.PathOf("slurmdbd.pid"))));
  environment.emplace_back("MYSQL_UNIX_PORT=mariadb.sock");
  ASSIGN_OR_RETURN(Child * daemon,
                   enclosure.Launch({"slurmdbd", {slurm.slurmdbd, "-D"}, environment}));
  RETURN_IF_ERROR(enclosure.AwaitFile(*daemon, fmt::format("port-{}", kAccountingPort)));

  const auto manage = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {slurm.sacctmgr, "--immediate"});
    const absl::Status status = enclosure.Run({"sacctmgr", std::move(words), environment});
    return absl::StrContains(enclosure.LogOf("sacctmgr"), "Nothing new added") ? absl::OkStatus()
                                                                               : status;
  };
  RETURN_IF_ERROR(manage({"add", "cluster", accounts.cluster}));
  for (const auto& [account, members] : accounts.users) {
    RETURN_IF_ERROR(manage({"add", "account", "name=" + account}));
    const std::vector<std::string> users(members.begin(), members.end());
    for (size_t first = 0; first < users.size(); first += kUsersAtOnce) {
      const auto some =
          std::span(users).subspan(first, std::min(kUsersAtOnce, users.size() - first));
      RETURN_IF_ERROR(manage(
          {"add", "user", fmt::format("name={}", fmt::join(some, ",")), "account=" + account}));
    }
  }
  std::istringstream lines(accounts.commands.content);
  size_t number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    std::vector<std::string> words = WordsOf(line);
    if (!words.empty() && words.front() == "sacctmgr") words.erase(words.begin());
    const absl::Status status = words.empty() ? absl::OkStatus() : manage(std::move(words));
    if (absl::IsUnknown(status))
      return BadInput("{}:{}: {}", accounts.commands.name, number, MessageOf(status));
    RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace batchloop
