// Gives priorities what they keep from before the run, preloaded into slurmctld: the age of the
// waiting jobs, and the usage for fair share. For that it takes the place of the function that
// reads the usage which Slurm has saved.
//
// Each line of the file has an account, a user if there is one, CPU seconds and their age in
// seconds, between tabs.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)

#include <dlfcn.h>
#include <math.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurmdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// NOLINTBEGIN(readability-identifier-naming)
extern void* assoc_mgr_assoc_list;
extern slurm_conf_t slurm_conf;
void* slurm_list_find_first(void* list, int (*matches)(void*, void*), void* key);
int acct_policy_handle_accrue_time(void* job, bool is_locked);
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

// A job from before the run is submitted while the clock tells its true time. Slurm would begin to
// count its age only in the next pass, so that is done here, when it gets its first priority.
// NOLINTNEXTLINE(readability-identifier-naming)
uint32_t priority_g_set(uint32_t lowest, void* job) {
  static uint32_t (*real)(uint32_t, void*);
  if (real == NULL) *(void**)&real = dlsym(RTLD_NEXT, "priority_g_set");
  if (time(NULL) < slurm_conf.last_update) acct_policy_handle_accrue_time(job, false);
  return real(lowest, job);
}
