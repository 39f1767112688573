#include "clients/bridges/slurm/accounting.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "clients/bridges/common/programs.h"
#include "clients/bridges/slurm/adapter_build.h"
#include "clients/bridges/slurm/preload/ports.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

absl::Status StartDatabase(Enclosure& enclosure) {
  ASSIGN_OR_RETURN(const std::string server, FindProgram({"mariadbd"}));
  // Without the system's tables, slurmdbd lists no associations, and says nothing of it.
  ASSIGN_OR_RETURN(const std::string installer, FindProgram({"mariadb-install-db"}));
  // A MariaDB that starts deletes the temporary tables in its TMPDIR, also those of another.
  RETURN_IF_ERROR(
      enclosure.Run({"mariadb-install-db",
                     {installer, "--no-defaults", "--datadir=./database", "--skip-test-db",
                      "--skip-name-resolve", "--auth-root-authentication-method=normal",
                      "--innodb-log-file-size=16M", "--debug-no-sync"},
                     {"PATH=/usr/bin:/bin", "TMPDIR=" + enclosure.folder()}}));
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

// Such as gres/gpu. The database learns of them from slurmctld, which has yet to start, and until
// then refuses a limit on one.
std::set<std::string> NamedResourcesOf(const std::vector<SacctmgrCommand>& commands) {
  std::set<std::string> resources;
  for (const SacctmgrCommand& command : commands) {
    for (const std::string& setting : command.settings) {
      const std::string word = absl::AsciiStrToLower(setting);
      const size_t equals = word.find('=');
      if (!absl::StrContains(word.substr(0, equals), "tres")) continue;
      const std::vector<std::string> limits = absl::StrSplit(word.substr(equals + 1), ',');
      for (const std::string& limit : limits) {
        if (limit.starts_with("gres/") || limit.starts_with("license/") || limit.starts_with("bb/"))
          resources.insert(limit.substr(0, limit.find('=')));
      }
    }
  }
  return resources;
}

absl::StatusOr<std::vector<std::string>> FillDatabase(const SlurmInstallation& slurm,
                                                      const std::vector<SacctmgrCommand>& commands,
                                                      const std::vector<std::string>& environment,
                                                      Enclosure& enclosure) {
  if (const std::set<std::string> resources = NamedResourcesOf(commands); !resources.empty()) {
    Command add{"add-tres", {enclosure.PathOf(kSlurmAgent), "--add-tres"}, environment};
    add.words.insert(add.words.end(), resources.begin(), resources.end());
    RETURN_IF_ERROR(enclosure.Run(add));
  }
  std::vector<std::string> warnings;
  for (const SacctmgrCommand& command : commands) {
    std::vector<std::string> words = command.Words();
    words.insert(words.begin(), {slurm.sacctmgr, "--immediate"});
    const absl::Status status = enclosure.Run({"sacctmgr", std::move(words), environment});
    const std::string printed = enclosure.LogOf("sacctmgr");
    // The words differ between versions, and so does the exit status.
    const bool exists = command.verb == "add" &&
                        (absl::StrContains(printed, "Nothing new added") ||
                         absl::StrContains(printed, "Nothing added") ||
                         absl::StrContains(printed, "Data has not changed") ||
                         absl::StrContains(printed, "already exists.  Not adding")) &&
                        !absl::StrContains(printed, "doesn't exist");
    if (!exists && absl::IsUnknown(status) && !command.origin.empty())
      return BadInput("{}: {}", command.origin, MessageOf(status));
    if (!exists) RETURN_IF_ERROR(status);
    if (exists && !command.origin.empty())
      warnings.push_back(
          fmt::format("{}: the line has no effect, since sacctmgr finds no new {} to add",
                      command.origin, command.entity));
  }
  return warnings;
}

}  // namespace

bool CanAccount(const SlurmInstallation& slurm) {
  return !slurm.slurmdbd.empty() && !slurm.sacctmgr.empty() && FindProgram({"mariadbd"}).ok();
}

absl::StatusOr<std::vector<std::string>> StartAccounting(
    const SlurmInstallation& slurm, const std::vector<SacctmgrCommand>& commands,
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
  return FillDatabase(slurm, commands, environment, enclosure);
}

}  // namespace batchloop
