// What the agent does in Slurm's database, since sacctmgr has no command for it.

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurmdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Each name is such as "gres/gpu". Returns an exit status.
int AddTrackedResources(int count, char** names) {
  void* resources = slurm_list_create(free);
  for (int i = 0; i < count; ++i) {
    slurmdb_tres_rec_t* resource = calloc(1, sizeof(*resource));
    if (resource == NULL) abort();
    resource->type = strtok(names[i], "/");
    resource->name = strtok(NULL, "");
    slurm_list_append(resources, resource);
  }
  void* connection = slurmdb_connection_get(NULL);
  int result = slurmdb_tres_add(connection, resources);
  if (result == SLURM_SUCCESS) result = slurmdb_connection_commit(connection, true);
  if (result != SLURM_SUCCESS) fprintf(stderr, "%s\n", slurm_strerror(result));
  slurmdb_connection_close(&connection);
  slurm_list_destroy(resources);
  return result == SLURM_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}
