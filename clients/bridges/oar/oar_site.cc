#include "clients/bridges/oar/oar_site.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "clients/bridges/common/programs.h"
#include "simcore/formats/text/input_source.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr const char* kHowToGetOar =
    "On Debian: sudo apt-get install oar-server libdbd-pg-perl postgresql; or in batchloop's "
    "clone, ./dev setup --bridges, which starts no daemon";
constexpr double kWatchdogSeconds = 600;
constexpr uint32_t kMaxResources = 200'000;
constexpr int kNewestPostgres = 30;

// Keys that begin so name addresses, files and programs, or count real time.
constexpr const char* kPlumbing[] = {"COSYSTEM_",
                                     "DB_",
                                     "DEPLOY_",
                                     "ENERGY_",
                                     "INSERTS_FROM_FILE",
                                     "JOB_RESOURCE_MANAGER",
                                     "LOG_FILE",
                                     "MAIL_",
                                     "META_SCHED_CMD",
                                     "OAR_RUNTIME",
                                     "OPENSSH_",
                                     "PINGCHECKER_",
                                     "SCHEDULER_NB_PROCESSES",
                                     "SCHEDULER_NODE_MANAGER",
                                     "SCHEDULER_TIMEOUT",
                                     "SCHEDULER_TOKEN",
                                     "SERVER_"};

absl::StatusOr<std::string> AdaptConf(const std::string& path, const std::string& folder,
                                      const BridgeContext& context) {
  ASSIGN_OR_RETURN(const InputFile file, DiskSource(nullptr, context.limits).Read(path, ""));
  // Of two lines with one key, the later counts.
  std::string conf = "SCHEDULER_RESOURCE_ORDER=\"resource_id ASC\"\nLOG_LEVEL=2\n";
  std::set<std::string> dropped;
  size_t number = 0;
  for (const absl::string_view raw : absl::StrSplit(file.content, '\n')) {
    ++number;
    const std::string line(absl::StripAsciiWhitespace(raw.substr(0, raw.find('#'))));
    if (line.empty()) continue;
    const size_t equals = line.find('=');
    if (equals == std::string::npos)
      return BadInput("{}:{}: expected KEY=VALUE, found {}", file.name, number, Quoted(line));
    const std::string key =
        absl::AsciiStrToUpper(absl::StripAsciiWhitespace(line.substr(0, equals)));
    if (std::any_of(std::begin(kPlumbing), std::end(kPlumbing),
                    [&key](const char* prefix) { return key.starts_with(prefix); })) {
      dropped.insert(key);
    } else {
      conf += key + line.substr(equals) + "\n";
    }
  }
  if (!dropped.empty())
    context.warn(
        fmt::format("oar.conf: dropped or replaced for this run: {}", fmt::join(dropped, ", ")));
  return conf +
         fmt::format(
             "DB_TYPE=Pg\nDB_HOSTNAME={}\nDB_PORT=5432\nDB_BASE_NAME=postgres\n"
             "DB_BASE_LOGIN=oar\nDB_BASE_PASSWD=none\nDB_BASE_LOGIN_RO=oar\nDB_BASE_PASSWD_RO="
             "none\n"
             "SERVER_HOSTNAME=localhost\nSERVER_PORT=0\nLOG_FILE=oar.log\nOPENSSH_CMD=/bin/false\n"
             "ENERGY_SAVING_INTERNAL=no\nSCHEDULER_TIMEOUT=100000\nSCHEDULER_NB_PROCESSES=1\n",
             folder);
}

absl::StatusOr<std::string> FindPostgres(const std::string& program) {
  for (int version = kNewestPostgres; version > 0; --version) {
    if (const auto found =
            FindPackaged(fmt::format("usr/lib/postgresql/{}/bin/{}", version, program)))
      return *found;
  }
  absl::StatusOr<std::string> found = FindProgram({program});
  if (found.ok()) return found;
  return absl::NotFoundError(
      fmt::format("expected PostgreSQL's {} for OAR. {}", program, kHowToGetOar));
}

absl::Status StartPostgres(Enclosure& enclosure) {
  ASSIGN_OR_RETURN(const std::string initdb, FindPostgres("initdb"));
  ASSIGN_OR_RETURN(const std::string postgres, FindPostgres("postgres"));
  RETURN_IF_ERROR(enclosure.Run({.name = "initdb",
                                 .words = {initdb, "--no-sync", "--auth=trust", "--username=oar",
                                           "--locale=C", "--pgdata=database"},
                                 .never_root = true}));
  return enclosure
      .Launch({.name = "postgres",
               .words = {postgres, "-D", "database", "-F", "-k", enclosure.folder(),
                         "--listen_addresses=", "--autovacuum=off", "--jit=off",
                         "--dynamic_shared_memory_type=mmap"},
               .never_root = true,
               .stop_signal = SIGQUIT})
      .status();
}

// OAR looks for the schedulers of queues in one folder. Returns the name of the chosen one there.
absl::StatusOr<std::string> LinkSchedulers(const std::string& chosen, const fs::path& oar,
                                           const Enclosure& enclosure) {
  const fs::path folder = enclosure.PathOf("schedulers");
  fs::create_directory(folder);
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(oar / "schedulers")) {
    fs::create_symlink(entry.path(), folder / entry.path().filename());
    names.insert(entry.path().filename());
  }
  if (chosen.empty() || names.contains(chosen)) return chosen;
  if (access(chosen.c_str(), X_OK) != 0 || fs::is_directory(chosen))
    return BadInput("--oar-scheduler: expected a program or one of {}, found {}",
                    fmt::join(names, ", "), Quoted(chosen));
  fs::create_symlink(fs::absolute(chosen), folder / "own");
  return "own";
}

// The folder of OAR's programs.
absl::StatusOr<fs::path> FindOar() {
  const std::optional<std::string> meta_scheduler = FindPackaged("usr/lib/oar/oar_meta_sched");
  if (!meta_scheduler)
    return absl::NotFoundError(fmt::format("expected OAR in /usr/lib/oar. {}", kHowToGetOar));
  return fs::path(*meta_scheduler).parent_path();
}

std::string PerlLibraryOf(const fs::path& oar) {
  return (oar / "../../share/perl5").lexically_normal();
}

}  // namespace

absl::StatusOr<std::string> FindOarVersion() {
  ASSIGN_OR_RETURN(const fs::path oar, FindOar());
  ASSIGN_OR_RETURN(const auto enclosure, Enclosure::Open({.main_log = "perl",
                                                          .watchdog_seconds = kWatchdogSeconds,
                                                          .check_interrupt = absl::OkStatus}));
  RETURN_IF_ERROR(enclosure->Run(
      {"perl",
       {"/usr/bin/perl", "-MOAR::Version", "-e", "print OAR::Version::get_version()"},
       {"PERL5LIB=" + PerlLibraryOf(oar)}}));
  // The release's name follows its number.
  const std::string printed = enclosure->LogOf("perl");
  return printed.substr(0, printed.find(' '));
}

absl::StatusOr<OarSite> OarSite::Start(const OarOptions& options, const OarResources& resources,
                                       int64_t now, const BridgeContext& context) {
  if (resources.size() > kMaxResources)
    return PastLimit("the machine is", "{} resources for OAR", kMaxResources);
  ASSIGN_OR_RETURN(const fs::path oar, FindOar());
  ASSIGN_OR_RETURN(const fs::path agent, FindHelper("oar_agent.pl"));

  OarSite site;
  ASSIGN_OR_RETURN(site.enclosure,
                   Enclosure::Open({.main_log = "oar",
                                    .keep_log = options.manager.keep_log,
                                    .watchdog_seconds = options.manager.watchdog_seconds > 0
                                                            ? options.manager.watchdog_seconds
                                                            : kWatchdogSeconds,
                                    .for_nobody = true,
                                    .check_interrupt = context.check_interrupt,
                                    // OAR 2.6 tells of each pass in lines that begin so.
                                    .log_noise = {"I|2", "scheduler_quotas.conf"}}));
  Enclosure& enclosure = *site.enclosure;
  ASSIGN_OR_RETURN(const std::string conf,
                   AdaptConf(options.manager.conf, enclosure.folder(), context));
  RETURN_IF_ERROR(enclosure.Write("oar.conf", conf));
  ASSIGN_OR_RETURN(const std::string scheduler,
                   LinkSchedulers(options.queue_scheduler, oar, enclosure));
  InputFile rules;
  if (!options.admission_rules.empty()) {
    ASSIGN_OR_RETURN(rules, DiskSource(nullptr, context.limits).Read(options.admission_rules, ""));
  }

  RETURN_IF_ERROR(StartPostgres(enclosure));
  ASSIGN_OR_RETURN(
      site.agent,
      enclosure.Launch(
          {"oar",
           {"/usr/bin/perl", agent, oar},
           {"PATH=/usr/bin:/bin", "TZ=UTC0", "HOME=" + enclosure.folder(), "OARDIR=.",
            "OARCONFFILE=oar.conf", "PERL_HASH_SEED=0", "PERL5OPT=-MBatchloopClock",
            fmt::format("PERL5LIB={}:{}", agent.parent_path().string(), PerlLibraryOf(oar))}}));
  ASSIGN_OR_RETURN(const nlohmann::json reply,
                   enclosure.Ask(*site.agent, {{"call", "set_up"},
                                               {"now", now},
                                               {"hosts", resources.Describe()},
                                               {"scheduler", scheduler},
                                               {"rules", rules.content}}));
  if (const std::string version = reply.at("version");
      !version.starts_with("2.5.") && !version.starts_with("2.6."))
    return absl::FailedPreconditionError(fmt::format("expected OAR 2.5 or 2.6, found {}", version));
  return site;
}

}  // namespace batchloop
