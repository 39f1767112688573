#include "clients/bridges/slurm/site_accounts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "clients/bridges/common/resource_manager.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Commands = std::vector<SacctmgrCommand>;

constexpr size_t kNamesAtOnce = 500;
constexpr size_t kNamesInWarning = 5;

bool Lists(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

// Gives the file's only cluster the name in slurm.conf, or its limits would go to a cluster
// that runs no job. Of several, it keeps the one of that name.
absl::Status KeepOneCluster(const std::string& file, const std::string& cluster, Commands& commands,
                            std::vector<std::string>& warnings) {
  const auto clusters_of = [](const SacctmgrCommand& command) {
    if (command.entity == "cluster") return command.names;
    return SacctmgrValues(command.verb == "add" ? command.settings : command.conditions, "clusters",
                          2);
  };
  std::set<std::string> named;
  for (const SacctmgrCommand& command : commands) {
    for (const std::string& name : clusters_of(command)) named.insert(name);
  }
  if (named.size() > 1 && !named.contains(cluster))
    return BadInput("{} has the clusters {}; expected one of them as ClusterName in slurm.conf",
                    file, fmt::join(named, ", "));
  const std::string own = named.size() == 1 ? *named.begin() : cluster;
  if (own != cluster && cluster != "batchloop")
    warnings.push_back(fmt::format("{}: its cluster {} is taken for {} of slurm.conf", file,
                                   Quoted(own), Quoted(cluster)));
  std::erase_if(commands, [&](const SacctmgrCommand& command) {
    const std::vector<std::string> clusters = clusters_of(command);
    return !clusters.empty() && !Lists(clusters, own);
  });
  const auto is_cluster = [](const std::string& word) {
    return HasSacctmgrKey(word, "clusters", 2);
  };
  for (SacctmgrCommand& command : commands) {
    if (command.entity == "cluster") command.names = {cluster};
    std::ranges::replace_if(command.settings, is_cluster, "cluster=" + cluster);
    std::ranges::replace_if(command.conditions, is_cluster, "cluster=" + cluster);
  }
  if (std::ranges::none_of(commands, [](const auto& other) { return other.Is("add", "cluster"); }))
    commands.insert(commands.begin(), {"", "add", "cluster", {cluster}});
  return absl::OkStatus();
}

// What the site's commands add and mention. A place is an index among the commands.
struct AccountIndex {
  explicit AccountIndex(const Commands& commands) {
    for (size_t place = 0; place < commands.size(); ++place) {
      const SacctmgrCommand& command = commands[place];
      if (command.Is("add", "cluster")) accounts.try_emplace("root", place);
      if (command.entity == "user")
        mentioned_users.insert(command.names.begin(), command.names.end());
      if (command.entity == "account")
        mentioned_accounts.insert(command.names.begin(), command.names.end());
      for (const std::string& account : SacctmgrValues(command.conditions, "accounts", 2))
        mentioned_accounts.insert(account);
      for (const std::string& name : command.names) {
        if (command.Is("add", "account")) accounts.try_emplace(name, place);
        if (command.Is("add", "user")) AddUser(name, command, place);
      }
    }
  }

  void AddUser(const std::string& user, const SacctmgrCommand& command, size_t place) {
    users.try_emplace(user, place);
    for (const auto& [key, shortest] :
         {std::pair{"accounts", 2}, {"acct", 4}, {"DefaultAccount", 8}}) {
      for (const std::string& account : SacctmgrValues(command.settings, key, shortest)) {
        associations.insert({user, account});
        mentioned_accounts.insert(account);
        if (!accounts.contains(account)) needed_accounts.insert(account);
      }
    }
  }

  std::map<std::string, size_t> accounts;
  std::map<std::string, size_t> users;
  std::set<Association> associations;
  std::set<std::string> needed_accounts;  // The file gives them users before any line adds them.
  std::set<std::string> mentioned_users;
  std::set<std::string> mentioned_accounts;
};

// Slurm ignores the case of names, so only one of several spellings can be the file's user.
std::string UserInSlurm(const std::string& user, const std::set<std::string>& all_users,
                        const AccountIndex& site, std::map<std::string, std::string>& spellings) {
  std::string small = absl::AsciiStrToLower(user);
  const bool is_sites = site.mentioned_users.contains(small) && small != "root" &&
                        small != "batchloop" && small.find(':') == std::string::npos &&
                        (small == user || !all_users.contains(small)) &&
                        spellings.try_emplace(small, user).first->second == user;
  return is_sites ? small : PlainName(user, "user");
}

// slurm.conf may name the account too, so it keeps its name wherever that is safe.
std::string AccountInSlurm(const std::string& account, const AccountIndex& site) {
  std::string small = absl::AsciiStrToLower(account);
  if (site.mentioned_accounts.contains(small)) return small;
  std::string plain = PlainName(account, "account");
  const bool is_safe = PlainWord(small, "account") == small && !small.starts_with('-');
  return is_safe && !site.mentioned_accounts.contains(plain) ? small : plain;
}

// Each goes before the first command that could modify it, once its user and account are there.
Commands WithAssociations(Commands commands, const AccountIndex& site,
                          const std::set<std::string>& used_accounts,
                          const std::set<Association>& lacking) {
  const size_t of_cluster = site.accounts.at("root");
  const auto place_in = [of_cluster](const auto& places, const std::string& name) {
    const auto found = places.find(name);
    return found != places.end() ? found->second : of_cluster;
  };
  std::multimap<size_t, SacctmgrCommand> additions;  // by the place that they must follow
  std::set<std::string> made;
  for (const std::string& account : used_accounts) {
    if (!site.accounts.contains(account) && made.insert(account).second)
      additions.emplace(of_cluster, SacctmgrCommand{"", "add", "account", {account}});
  }
  std::vector<Association> by_account(lacking.begin(), lacking.end());
  std::ranges::stable_sort(by_account, {}, &Association::account);
  for (const auto& [user, account] : by_account) {
    additions.emplace(std::max(place_in(site.accounts, account), place_in(site.users, user)),
                      SacctmgrCommand{"", "add", "user", {user}, {}, {"account=" + account}});
  }
  const bool needs_accounts = std::ranges::any_of(
      site.needed_accounts, [&made](const std::string& name) { return made.contains(name); });
  Commands all;
  const auto add_those_before = [&](size_t place) {
    while (!additions.empty() && additions.begin()->first < place)
      all.push_back(std::move(additions.extract(additions.begin()).mapped()));
  };
  for (size_t place = 0; place < commands.size(); ++place) {
    SacctmgrCommand& command = commands[place];
    const bool of_members = command.entity == "user" || command.entity == "account";
    const bool of_coordinators = command.entity.starts_with("co");
    if ((of_members && (command.verb != "add" || needs_accounts)) || of_coordinators)
      add_those_before(place);
    all.push_back(std::move(command));
  }
  add_those_before(commands.size());
  return all;
}

// One call of sacctmgr takes as long for hundreds of names as for one.
Commands Merged(Commands commands, const AccountIndex& site) {
  // A misspelt name must fail by itself, which it would not beside a right one.
  const auto may_merge = [&site](const SacctmgrCommand& command) {
    const auto& added = command.entity == "user" ? site.users : site.accounts;
    return (command.entity == "user" || command.entity == "account") && !command.names.empty() &&
           (command.verb == "add" ||
            std::ranges::all_of(command.names, [&](const auto& n) { return added.contains(n); }));
  };
  Commands merged;
  for (SacctmgrCommand& command : commands) {
    SacctmgrCommand* last = merged.empty() ? nullptr : &merged.back();
    if (last != nullptr && last->Is(command.verb, command.entity) &&
        last->conditions == command.conditions && last->settings == command.settings &&
        last->origin.empty() == command.origin.empty() && last->names.size() < kNamesAtOnce &&
        may_merge(*last) && may_merge(command)) {
      last->names.insert(last->names.end(), command.names.begin(), command.names.end());
    } else {
      merged.push_back(std::move(command));
    }
  }
  return merged;
}

std::string WarningOf(const std::string& file, const std::set<Association>& lacking) {
  std::vector<std::string> some;
  for (const auto& [user, account] : lacking) {
    if (some.size() == kNamesInWarning) break;
    some.push_back(fmt::format("{} in {}", Quoted(user), Quoted(account)));
  }
  return fmt::format(
      "{} does not add {} of the workload's associations, so they were added for it: {}{}", file,
      lacking.size(), fmt::join(some, ", "), lacking.size() > some.size() ? ", ..." : "");
}

}  // namespace

absl::StatusOr<SiteAccounts> CompleteAccounts(std::vector<SacctmgrCommand> commands,
                                              const std::string& file, const std::string& cluster,
                                              const std::set<Association>& of_workload,
                                              const std::set<std::string>& lone_accounts) {
  SiteAccounts accounts;
  RETURN_IF_ERROR(KeepOneCluster(file, cluster, commands, accounts.warnings));
  const AccountIndex site(commands);
  std::set<std::string> all_users;
  for (const Association& named : of_workload) all_users.insert(named.user);
  std::map<std::string, std::string> spellings;
  std::set<Association> lacking;
  std::set<std::string> used_accounts;
  for (const std::string& account : lone_accounts)
    used_accounts.insert(accounts.account_names[account] = AccountInSlurm(account, site));
  for (const Association& named : of_workload) {
    Association& known = accounts.names[named];
    known.user = UserInSlurm(named.user, all_users, site, spellings);
    if (named.account.empty() && site.users.contains(known.user)) continue;
    known.account = AccountInSlurm(named.account, site);
    used_accounts.insert(known.account);
    if (!site.associations.contains(known)) lacking.insert(known);
  }
  if (!file.empty() && !lacking.empty()) accounts.warnings.push_back(WarningOf(file, lacking));
  accounts.commands =
      Merged(WithAssociations(std::move(commands), site, used_accounts, lacking), site);
  return accounts;
}

}  // namespace batchloop
