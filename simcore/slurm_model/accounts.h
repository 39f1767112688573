#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "simcore/formats/platforms/sacctmgr_file.h"
#include "simcore/slurm_model/measures.h"

// What slurmdbd would hold. All names are in small letters, as they are there.

namespace batchloop::slurm_model {

enum class PreemptMode : uint8_t { kOff, kCancel, kRequeue, kSuspend };

// The mode that a list such as "suspend,gang" names, if any.
std::optional<PreemptMode> PreemptModeIn(std::string_view list);

using Names = std::set<std::string>;

// The names in a list with commas, in small letters.
Names NamesIn(std::string_view list);

struct Qos {
  std::string name;
  double priority = 0;
  double usage_factor = 1;
  LimitValues limits;
  Names flags;
  Names preempts;
  std::optional<PreemptMode> preempt_mode;
  double exempt_seconds =
      -1;  // For so long its jobs are not preempted. If negative, as the cluster.
};

// An account, or a user in an account and perhaps in only one partition.
struct Association {
  std::string account;
  std::string user;
  std::string partition;
  Association* parent = nullptr;  // null for the root
  double shares = 1;
  bool shares_with_parent = false;
  LimitValues limits;

  // Where these are empty, the parent's hold.
  std::optional<double> priority;
  std::optional<Names> qos;
  std::string default_qos;
  // On top of that list.
  Names added_qos;
  Names removed_qos;

  Names AllowedQos() const;
  std::string DefaultQos() const;
  double Priority() const;
};

// The records never move.
class Accounts {
 public:
  Accounts();
  Accounts(const Accounts&) = delete;
  Accounts& operator=(const Accounts&) = delete;

  Association& root() { return associations_.front(); }
  std::deque<Association>& associations() { return associations_; }
  std::map<std::string, Qos>& qos() { return qos_; }
  const Qos* QosOrNull(const std::string& name) const;

  Association* FindOrNull(const std::string& account, const std::string& user = "",
                          const std::string& partition = "");
  // These two return the association that there is, or make one. A new account is below the root.
  Association& Account(const std::string& name);
  Association& User(const std::string& account, const std::string& user,
                    const std::string& partition = "");
  std::vector<Association*> AllOf(const std::string& user) const;

  // By user. Unless it is set, it is that of the user's first association.
  std::map<std::string, std::string>& default_accounts() { return default_accounts_; }

 private:
  std::deque<Association> associations_;  // The root is the first.
  std::map<std::tuple<std::string, std::string, std::string>, Association*> by_names_;
  std::map<std::string, std::string> default_accounts_;
  std::map<std::string, Qos> qos_;
};

// It leaves out the commands for clusters other than `cluster`, if any command names that one.
absl::Status ReadAccounts(const std::vector<SacctmgrCommand>& commands, const std::string& cluster,
                          const GpuTypes& gpu_types, Accounts& accounts, Unmodelled& unmodelled);

}  // namespace batchloop::slurm_model
