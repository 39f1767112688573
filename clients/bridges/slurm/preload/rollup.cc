// At each full hour of the real clock, slurmdbd sums up the usage since the last one for sreport.
// Jobs on the virtual clock can lie years back, and then the sum locks the database for so long
// that slurmdbd gives up. Scheduling uses none of it: slurmctld keeps the usage for fair share
// itself.

#include <cstdint>
#include <ctime>

#include "clients/bridges/slurm/preload/real.h"

REPLACES int acct_storage_g_roll_usage(void* /*connection*/, time_t /*start*/, time_t /*end*/,
                                       uint16_t /*archive*/, void* /*statistics*/) {
  return 0;
}
