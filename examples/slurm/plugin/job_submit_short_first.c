// A prototype of a site's rule: jobs that ask for half an hour at most go before all others.
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <stdint.h>

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage): Slurm looks these names up.
const char plugin_name[] = "Short jobs first";
const char plugin_type[] = "job_submit/short_first";
const uint32_t plugin_version = SLURM_VERSION_NUMBER;

enum { kShortMinutes = 30, kHeadStart = 1000 };

int job_submit(job_desc_msg_t* job, uint32_t user, char** message) {
  (void)user, (void)message;
  if (job->time_limit <= kShortMinutes) job->site_factor = NICE_OFFSET + kHeadStart;
  return SLURM_SUCCESS;
}

int job_modify(job_desc_msg_t* change, void* job, uint32_t user) {
  (void)change, (void)job, (void)user;
  return SLURM_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
