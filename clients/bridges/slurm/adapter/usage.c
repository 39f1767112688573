// Gives fair share the usage from before the run, preloaded into slurmctld. It takes the place of
// the function that reads the usage which Slurm has saved.
//
// Each line of the file has an account, a user if there is one, CPU seconds and their age in
// seconds, between tabs.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)

#include <math.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurmdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(readability-identifier-naming)
extern void* assoc_mgr_assoc_list;
extern slurm_conf_t slurm_conf;
void* slurm_list_find_first(void* list, int (*matches)(void*, void*), void* key);
// NOLINTEND(readability-identifier-naming)

struct Owner {
  const char* account;  // empty for the user's default
  const char* user;     // empty for the account itself
};

static int IsOwner(void* item, void* key) {
  const slurmdb_assoc_rec_t* association = item;
  const struct Owner* owner = key;
  return strcmp(association->user != NULL ? association->user : "", owner->user) == 0 &&
         (*owner->account == '\0' ? association->is_def == 1
                                  : strcmp(association->acct, owner->account) == 0);
}

// NOLINTNEXTLINE(readability-identifier-naming)
int load_assoc_usage(void) {
  FILE* file = assoc_mgr_assoc_list != NULL ? fopen("past-usage", "re") : NULL;
  if (file == NULL) return SLURM_SUCCESS;
  char* line = NULL;
  for (size_t room = 0; getline(&line, &room, file) > 0;) {
    char* rest = line;
    struct Owner owner;
    owner.account = strsep(&rest, "\t");
    owner.user = strsep(&rest, "\t");
    double seconds = strtod(rest, &rest);
    if (slurm_conf.priority_decay_hl > 0)
      seconds *= exp2(-strtod(rest, NULL) / slurm_conf.priority_decay_hl);
    for (slurmdb_assoc_rec_t* association =
             slurm_list_find_first(assoc_mgr_assoc_list, IsOwner, &owner);
         association != NULL; association = association->usage->parent_assoc_ptr)
      association->usage->usage_raw += seconds;
  }
  free(line);
  fclose(file);
  return SLURM_SUCCESS;
}
