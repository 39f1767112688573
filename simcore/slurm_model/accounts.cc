#include "simcore/slurm_model/accounts.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace batchloop::slurm_model {

Names NamesIn(std::string_view list) {
  Names names;
  const std::string lower = absl::AsciiStrToLower(std::string(list));
  for (const absl::string_view name : absl::StrSplit(lower, ',', absl::SkipWhitespace()))
    names.emplace(absl::StripAsciiWhitespace(name));
  return names;
}

std::optional<PreemptMode> PreemptModeIn(std::string_view list) {
  const Names words = NamesIn(list);
  if (words.contains("cancel")) return PreemptMode::kCancel;
  if (words.contains("requeue")) return PreemptMode::kRequeue;
  if (words.contains("suspend") || words.contains("on")) return PreemptMode::kSuspend;
  if (words.contains("off")) return PreemptMode::kOff;
  return std::nullopt;
}

Names Association::AllowedQos() const {
  Names allowed = qos ? *qos : parent != nullptr ? parent->AllowedQos() : Names{"normal"};
  allowed.insert(added_qos.begin(), added_qos.end());
  for (const std::string& name : removed_qos) allowed.erase(name);
  return allowed;
}

std::string Association::DefaultQos() const {
  for (const Association* level = this; level != nullptr; level = level->parent) {
    if (!level->default_qos.empty()) return level->default_qos;
  }
  const Names allowed = AllowedQos();
  return allowed.size() == 1 ? *allowed.begin() : "normal";
}

double Association::Priority() const {
  return priority ? *priority : parent != nullptr ? parent->Priority() : 0;
}

Accounts::Accounts() {
  by_names_[{"", "root", ""}] = &associations_.emplace_back(Association{.account = "root"});
  User("root", "root");
  qos_["normal"].name = "normal";
}

const Qos* Accounts::QosOrNull(const std::string& name) const {
  const auto found = qos_.find(name);
  return found != qos_.end() ? &found->second : nullptr;
}

Association* Accounts::FindOrNull(const std::string& account, const std::string& user,
                                  const std::string& partition) {
  const auto found = by_names_.find({user, account, partition});
  return found != by_names_.end() ? found->second : nullptr;
}

Association& Accounts::Account(const std::string& name) {
  Association*& account = by_names_[{"", name, ""}];
  if (account == nullptr)
    account = &associations_.emplace_back(Association{.account = name, .parent = &root()});
  return *account;
}

Association& Accounts::User(const std::string& account, const std::string& user,
                            const std::string& partition) {
  Association& parent = Account(account);
  Association*& member = by_names_[{user, account, partition}];
  if (member == nullptr) {
    member = &associations_.emplace_back(Association{account, user, partition, &parent});
    default_accounts_.try_emplace(user, account);
  }
  return *member;
}

std::vector<Association*> Accounts::AllOf(const std::string& user) const {
  std::vector<Association*> found;
  for (auto entry = by_names_.lower_bound({user, "", ""});
       entry != by_names_.end() && std::get<0>(entry->first) == user; ++entry)
    found.push_back(entry->second);
  return found;
}

}  // namespace batchloop::slurm_model
