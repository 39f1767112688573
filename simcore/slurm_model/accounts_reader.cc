#include <algorithm>

#include "absl/strings/ascii.h"
#include "simcore/formats/platforms/sacctmgr_file.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"
#include "simcore/slurm_model/accounts.h"

namespace batchloop::slurm_model {

namespace {

constexpr size_t kMostAssociations = 1'000'000;
constexpr int kDeepestAccount = 100;
constexpr double kSharesOfParent = 0x7fffffff;  // how a dump writes "parent"

struct Setting {
  std::string key;  // in small letters
  std::string value;
  char sign = '=';  // or the '+' or '-' before it

  explicit Setting(const std::string& word) {
    const size_t equals = std::min(word.find('='), word.size());
    key = absl::AsciiStrToLower(word.substr(0, equals));
    value = word.substr(std::min(equals + 1, word.size()));
    if (!key.ends_with('+') && !key.ends_with('-')) return;
    sign = key.back();
    key.pop_back();
  }

  // Whether the key is `name`, or at least `least` letters of its beginning.
  bool Is(std::string_view name, size_t least) const {
    return key.size() >= least && name.starts_with(key);
  }
};

// What a command is about. An empty list stands for all.
struct Subjects {
  Names names;
  Names accounts;
  Names clusters;
  Names partitions;
  Names parents;
  std::vector<Setting> other_conditions;
  std::vector<Setting> changes;

  explicit Subjects(const SacctmgrCommand& command)
      : names(command.names.begin(), command.names.end()) {
    if (command.entity == "cluster") clusters = names;
    const bool adds = command.verb == "add";
    for (const std::string& word : adds ? command.settings : command.conditions) {
      const Setting setting(word);
      Names* list = setting.Is("accounts", 2) || setting.key == "acct" ? &accounts
                    : setting.Is("clusters", 2)                        ? &clusters
                    : setting.Is("partitions", 4)                      ? &partitions
                    : setting.Is("parents", 4)                         ? &parents
                                                                       : nullptr;
      if (list == nullptr) {
        (adds ? changes : other_conditions).push_back(setting);
      } else {
        list->merge(NamesIn(setting.value));
      }
    }
    for (const std::string& word : command.settings) {
      // sacctmgr passes over a name that stands among the changes.
      if (!adds && absl::StrContains(word, '=')) changes.emplace_back(word);
    }
  }
};

bool Admits(const Names& list, const std::string& name) {
  return list.empty() || list.contains(name);
}

absl::StatusOr<double> NumberIn(const Setting& setting) {
  if (const std::optional<double> number = ReadNumber(setting.value); number && *number < 1e10)
    return *number;
  return BadInput("{}: expected a number, found {}", setting.key, Quoted(setting.value));
}

void ChangeList(const Setting& setting, Names& list) {
  if (setting.sign == '=') list.clear();
  for (const std::string& name : NamesIn(setting.value)) {
    if (setting.sign == '-' || name == "-1") {
      list.erase(name);
    } else {
      list.insert(name);
    }
  }
}

// A dump puts the signs before the names, as in "QOS='+long,-normal'".
void ChangeAllowedQos(const Setting& setting, Association& association) {
  bool replaces = setting.sign == '=';
  const Names names = NamesIn(setting.value);
  if (replaces && names.empty()) association.qos.reset();
  for (std::string name : names) {
    char sign = setting.sign;
    if (name.starts_with('+') || name.starts_with('-')) {
      sign = name.front();
      name.erase(0, 1);
    } else if (std::exchange(replaces, false)) {
      association.qos = Names();
      association.added_qos.clear();
      association.removed_qos.clear();
    }
    (sign == '-' ? association.added_qos : association.removed_qos).erase(name);
    (sign == '-' ? association.removed_qos : association.added_qos).insert(name);
  }
}

class AccountsReader {
 public:
  AccountsReader(Accounts& accounts, const GpuTypes& gpu_types, Unmodelled& unmodelled)
      : accounts_(accounts), gpu_types_(gpu_types), unmodelled_(unmodelled) {}

  absl::Status Apply(const SacctmgrCommand& command, const Subjects& subjects) {
    const std::string& entity = command.entity;
    if (entity != "cluster" && entity != "account" && entity != "user" && entity != "qos") {
      if (entity.starts_with("res")) unmodelled_.insert("sacctmgr's resources");
      return absl::OkStatus();
    }
    if (command.verb == "add" && subjects.names.empty()) return BadInput("expected a name");
    if (!subjects.other_conditions.empty()) {
      unmodelled_.insert("sacctmgr's commands where " + subjects.other_conditions.front().key +
                         "=");
    } else if (entity == "qos") {
      return ApplyToQos(command.verb, subjects);
    } else if (command.verb == "add") {
      return Add(entity, subjects);
    } else if (command.verb == "delete") {
      unmodelled_.insert("sacctmgr's removal of associations");
    } else {
      for (Association* association : Find(entity, subjects))
        RETURN_IF_ERROR(ChangeAll(subjects.changes, *association));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ApplyToQos(const std::string& verb, const Subjects& subjects) {
    std::map<std::string, Qos>& all = accounts_.qos();
    for (const std::string& name : subjects.names) {
      if (verb == "modify" && !all.contains(name))
        return BadInput("there is no QOS {}", Quoted(name));
      all[name].name = name;
      if (verb == "delete") all.erase(name);
    }
    for (auto& [name, qos] : all) {
      if (!Admits(subjects.names, name)) continue;
      for (const Setting& setting : subjects.changes) RETURN_IF_ERROR(Change(setting, qos));
    }
    return absl::OkStatus();
  }

  absl::Status Add(const std::string& entity, Subjects subjects) {
    if (entity == "cluster") return ChangeAll(subjects.changes, accounts_.root());
    if (entity == "account") {
      for (const std::string& parent : subjects.parents)
        subjects.changes.emplace_back("parent=" + parent);
      for (const std::string& name : subjects.names)
        RETURN_IF_ERROR(ChangeAll(subjects.changes, accounts_.Account(name)));
      return absl::OkStatus();
    }
    for (const Setting& setting : subjects.changes) {
      if (setting.Is("defaultaccount", 8)) subjects.accounts.merge(NamesIn(setting.value));
    }
    if (subjects.accounts.empty()) return BadInput("expected the account of the new user");
    if (subjects.partitions.empty()) subjects.partitions = {""};
    for (const std::string& account : subjects.accounts)
      RETURN_IF_ERROR(AddUsers(account, subjects));
    return absl::OkStatus();
  }

  absl::Status AddUsers(const std::string& account, const Subjects& subjects) {
    if (accounts_.FindOrNull(account) == nullptr)
      return BadInput("there is no account {}", Quoted(account));
    if (accounts_.associations().size() + subjects.names.size() * subjects.partitions.size() >
        kMostAssociations)
      return PastLimit("the accounts are", "{} associations", kMostAssociations);
    for (const std::string& user : subjects.names) {
      for (const std::string& partition : subjects.partitions)
        RETURN_IF_ERROR(ChangeAll(subjects.changes, accounts_.User(account, user, partition)));
    }
    return absl::OkStatus();
  }

  std::vector<Association*> Find(const std::string& entity, const Subjects& subjects) {
    if (entity == "cluster") return {&accounts_.root()};
    std::vector<Association*> found;
    for (const std::string& name : subjects.names) {
      if (entity == "user") {
        std::ranges::copy(accounts_.AllOf(name), std::back_inserter(found));
      } else if (Association* account = accounts_.FindOrNull(name)) {
        found.push_back(account);
      }
    }
    if (subjects.names.empty()) {
      for (Association& association : accounts_.associations()) {
        if (association.user.empty() == (entity == "account")) found.push_back(&association);
      }
    }
    std::erase_if(found, [&subjects](const Association* association) {
      const Association* parent = association->parent;
      return !Admits(subjects.accounts, association->account) ||
             !Admits(subjects.partitions, association->partition) ||
             !Admits(subjects.parents, parent != nullptr ? parent->account : "");
    });
    return found;
  }

  absl::Status ChangeAll(const std::vector<Setting>& settings, Association& association) {
    for (const Setting& setting : settings) RETURN_IF_ERROR(Change(setting, association));
    return absl::OkStatus();
  }

  absl::Status MoveBelow(const std::string& name, Association& account) {
    Association* parent = accounts_.FindOrNull(name);
    if (parent == nullptr) return BadInput("there is no account {}", Quoted(name));
    int depth = 0;
    for (const Association* above = parent; above != nullptr; above = above->parent) {
      if (above == &account) return BadInput("the account {} would be below itself", Quoted(name));
      if (++depth > kDeepestAccount)
        return PastLimit("the accounts are", "{} levels", kDeepestAccount);
    }
    account.parent = parent;
    return absl::OkStatus();
  }

  absl::Status Change(const Setting& setting, Association& association) {
    const std::string word = absl::AsciiStrToLower(setting.value);
    if (setting.Is("fairshare", 2) || setting.Is("shares", 2)) {
      ASSIGN_OR_RETURN(const double shares, word == "parent"
                                                ? absl::StatusOr<double>(kSharesOfParent)
                                                : NumberIn(setting));
      association.shares_with_parent = shares == kSharesOfParent;
      association.shares = shares < 0 ? 1 : shares;
    } else if (setting.Is("qoslevel", 1)) {
      ChangeAllowedQos(setting, association);
    } else if (setting.Is("defaultqos", 8)) {
      association.default_qos = word == "-1" ? "" : word;
    } else if (setting.Is("defaultaccount", 8)) {
      accounts_.default_accounts()[association.user] = word;
    } else if (setting.Is("priority", 2)) {
      ASSIGN_OR_RETURN(const double priority, NumberIn(setting));
      association.priority = priority < 0 ? std::nullopt : std::optional(priority);
    } else if (setting.Is("parent", 2) && association.user.empty()) {
      return MoveBelow(word, association);
    } else {
      return ChangeLimit(setting, association.limits);
    }
    return absl::OkStatus();
  }

  absl::Status Change(const Setting& setting, Qos& qos) {
    if (setting.Is("priority", 3)) {
      ASSIGN_OR_RETURN(const double priority, NumberIn(setting));
      qos.priority = std::max(0.0, priority);
    } else if (setting.Is("usagefactor", 6)) {
      ASSIGN_OR_RETURN(const double factor, NumberIn(setting));
      qos.usage_factor = factor < 0 ? 1 : factor;
    } else if (setting.Is("flags", 2)) {
      ChangeList(setting, qos.flags);
    } else if (setting.Is("preempt", 7)) {
      ChangeList(setting, qos.preempts);
    } else if (setting.Is("preemptmode", 8)) {
      qos.preempt_mode = PreemptModeIn(setting.value);
      if (NamesIn(setting.value).contains("within")) unmodelled_.insert("PreemptMode=WITHIN");
    } else if (setting.Is("preemptexempttime", 8)) {
      qos.exempt_seconds = ReadSlurmDuration(setting.value).value_or(-1);
    } else {
      return ChangeLimit(setting, qos.limits);
    }
    return absl::OkStatus();
  }

  absl::Status ChangeLimit(const Setting& setting, LimitValues& limits) {
    ASSIGN_OR_RETURN(const bool is_limit,
                     SetLimit(setting.key, setting.value, limits, gpu_types_, unmodelled_));
    constexpr std::string_view kHarmless[] = {"adminlevel",   "comment",     "coordinator",
                                              "defaultwckey", "description", "organization",
                                              "rawusage",     "wckeys"};
    const auto names_it = [&setting](std::string_view name) { return setting.Is(name, 1); };
    if (!is_limit && std::ranges::none_of(kHarmless, names_it) && setting.value != "-1" &&
        ReadNumber(setting.value) != 0)
      unmodelled_.insert("sacctmgr's " + setting.key);
    return absl::OkStatus();
  }

  Accounts& accounts_;
  const GpuTypes& gpu_types_;
  Unmodelled& unmodelled_;
};

}  // namespace

absl::Status ReadAccounts(const std::vector<SacctmgrCommand>& commands, const std::string& cluster,
                          const GpuTypes& gpu_types, Accounts& accounts, Unmodelled& unmodelled) {
  const std::vector<Subjects> subjects(commands.begin(), commands.end());
  const bool names_cluster = std::ranges::any_of(
      subjects, [&cluster](const Subjects& some) { return some.clusters.contains(cluster); });
  AccountsReader reader(accounts, gpu_types, unmodelled);
  for (size_t index = 0; index < commands.size(); ++index) {
    if (names_cluster && !Admits(subjects[index].clusters, cluster)) continue;
    RETURN_IF_ERROR(
        WithContext(commands[index].origin, reader.Apply(commands[index], subjects[index])));
  }
  return absl::OkStatus();
}

}  // namespace batchloop::slurm_model
