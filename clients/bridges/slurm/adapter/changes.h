// How slurmctld tells the agent which jobs may have changed.
#pragma once

// A file in the private folder, with an id in each four bytes. The agent empties it.
#define CHANGED_JOBS "changed-jobs"
