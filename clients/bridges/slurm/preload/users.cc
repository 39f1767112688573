// The workload's users need no accounts on this machine: the file "passwd" in the private folder
// goes before the system's.

#include <pwd.h>

#include <cstdio>
#include <map>
#include <string>

#include "clients/bridges/slurm/preload/real.h"

namespace {

struct Users {
  std::map<std::string, passwd> by_name;
  std::map<uid_t, const passwd*> by_id;
};

const Users& KnownUsers() {
  static const Users* const known = [] {
    auto* users = new Users;
    FILE* file = std::fopen("passwd", "re");
    if (file == nullptr) return users;
    while (const passwd* read = fgetpwent(file)) {
      auto& [name, user] = *users->by_name.try_emplace(read->pw_name).first;
      static char root[] = "/";
      static char nothing[] = "";
      user = {const_cast<char*>(name.c_str()),
              nothing,
              read->pw_uid,
              read->pw_gid,
              nothing,
              root,
              nothing};
      users->by_id.try_emplace(user.pw_uid, &user);
    }
    std::fclose(file);
    return users;
  }();
  return *known;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.

REPLACES int getpwnam_r(const char* name, passwd* user, char* buffer, size_t size,
                        passwd** result) {
  const auto known = KnownUsers().by_name.find(name);
  if (known == KnownUsers().by_name.end())
    return REAL(getpwnam_r)(name, user, buffer, size, result);
  *result = &(*user = known->second);
  return 0;
}

REPLACES int getpwuid_r(uid_t id, passwd* user, char* buffer, size_t size, passwd** result) {
  const auto known = KnownUsers().by_id.find(id);
  if (known == KnownUsers().by_id.end()) return REAL(getpwuid_r)(id, user, buffer, size, result);
  *result = &(*user = *known->second);
  return 0;
}

REPLACES passwd* getpwuid(uid_t id) {
  const auto known = KnownUsers().by_id.find(id);
  return known != KnownUsers().by_id.end() ? const_cast<passwd*>(known->second)
                                           : REAL(getpwuid)(id);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
