// Makes the bridge's calls of libslurm. It is a process of its own because libslurm exits on errors
// and blocks without end. Like all in this folder, it is compiled where it is used, against the
// headers of that site's Slurm, and so keeps to C99.
//
// Each line on standard input has fields KEY=VALUE between tabs, one of them the "call". It gets
// one line of JSON back, with an "error" if Slurm has refused. If the controller is gone, no line
// comes, and the bridge finds out why.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "slurm_versions.h"

enum { kMostFields = 64 };

static char* fields[kMostFields];
static int num_fields;
static FILE* replies;

static void ReadFields(char* line) {
  num_fields = 0;
  for (char* field = strtok(line, "\t\n"); field != NULL && num_fields < kMostFields;
       field = strtok(NULL, "\t\n"))
    fields[num_fields++] = field;
}

// Null if the request lacks it.
static char* Text(const char* key) {
  const size_t length = strlen(key);
  for (int i = 0; i < num_fields; ++i) {
    if (strncmp(fields[i], key, length) == 0 && fields[i][length] == '=')
      return fields[i] + length + 1;
  }
  return NULL;
}

static bool Is(const char* key, const char* value) {
  const char* text = Text(key);
  return text != NULL && strcmp(text, value) == 0;
}

static uint64_t Number(const char* key, uint64_t otherwise) {
  const char* text = Text(key);
  return text != NULL ? strtoull(text, NULL, 10) : otherwise;
}

static uint32_t RequestedId(void) { return Number("id", NO_VAL); }

static void WriteString(const char* text) {
  fputc('"', replies);
  for (; text != NULL && *text != '\0'; ++text) {
    const bool plain = *text >= ' ' && *text <= '~' && *text != '"' && *text != '\\';
    fprintf(replies, plain ? "%c" : "\\u%04x", (unsigned char)*text);
  }
  fputc('"', replies);
}

static int Submit(void) {
  static char variable[] = "BATCHLOOP=1";
  char* environment[] = {variable, NULL};
  char gres[512];
  job_desc_msg_t job;
  slurm_init_job_desc_msg(&job);
  job.script = "#!/bin/sh\n";
  job.work_dir = "/";
  job.environment = environment;
  job.env_size = 1;
  job.name = Text("name");
  job.partition = Text("partition");
  job.account = Text("account");
  job.qos = Text("qos");
  job.features = Text("constraint");
  if (Text("gres") != NULL) {
    snprintf(gres, sizeof(gres), GRES_PREFIX "%s", Text("gres"));
    job.tres_per_node = gres;
  }
  job.user_id = Number("user", NO_VAL);
  job.group_id = getgid();
  job.time_limit = Number("minutes", NO_VAL);
  job.min_nodes = Number("min_nodes", NO_VAL);
  job.max_nodes = Number("max_nodes", NO_VAL);
  job.exc_nodes = Text("excluded");
  job.min_cpus = Number("min_cores", NO_VAL);
  job.num_tasks = Number("tasks", NO_VAL);
  job.ntasks_per_node = Number("tasks_per_node", NO_VAL16);
  job.pn_min_memory = Text("megabytes_per_core") != NULL
                          ? Number("megabytes_per_core", 0) | MEM_PER_CPU
                          : Number("megabytes_per_node", NO_VAL64);
  if (Is("exclusive", "true")) job.shared = JOB_SHARED_NONE;
  submit_response_msg_t* response = NULL;
  const int result = slurm_submit_batch_job(&job, &response);
  if (result != SLURM_SUCCESS) return result;
  fprintf(replies, "\"id\":%u", JOB_ID_OF(*response));
  slurm_free_submit_response_response_msg(response);
  return SLURM_SUCCESS;
}

static int Cancel(void) {
  const int result = slurm_kill_job(JOB_ARGUMENT(RequestedId()), SIGKILL, 0);
  // Slurm may have ended it in this same instant.
  return errno == ESLURM_ALREADY_DONE ? SLURM_SUCCESS : result;
}

static int Shrink(void) {
  job_desc_msg_t job;
  slurm_init_job_desc_msg(&job);
  JOB_ID_OF(job) = RequestedId();
  job.req_nodes = Text("nodes");
  return slurm_update_job(&job);
}

static int UpdateNodes(void) {
  update_node_msg_t nodes;
  slurm_init_update_node_msg(&nodes);
  nodes.node_names = Text("nodes");
  nodes.node_state = Is("state", "down")    ? NODE_STATE_DOWN
                     : Is("state", "drain") ? NODE_STATE_DRAIN
                                            : NODE_RESUME;
  if (!Is("state", "resume")) nodes.reason = "outage";
  return slurm_update_node(&nodes);
}

// For each, its name, the number of the job's CPUs there, and its cores, such as "0-3,8".
static void WriteHosts(const job_info_t* job) {
  void* hosts = slurm_hostlist_create(job->nodes);
  char* name = NULL;
  for (uint32_t place = 0; (name = slurm_hostlist_shift(hosts)) != NULL; ++place) {
    fputs(place > 0 ? ",[" : "[", replies);
    WriteString(name);
    fprintf(replies, ",%u,", CpusOnHost(job, place));
    void* cores = Is("with_cores", "true") ? copy_job_resources_node(job->job_resrcs, place) : NULL;
    char* list = cores != NULL ? bit_fmt_full(cores) : NULL;
    WriteString(list);
    fputc(']', replies);
    slurm_xfree((void**)&list);
    if (cores != NULL) slurm_bit_free(&cores);
    free(name);
  }
  slurm_hostlist_destroy(hosts);
}

// What the bridge has last been told of a job.
struct Told {
  uint32_t id;
  uint32_t state;
  uint32_t restarts;
  uint32_t num_nodes;
  bool still_there;
};

static int CompareIds(const void* a, const void* b) {
  const uint32_t first = ((const struct Told*)a)->id;
  const uint32_t second = ((const struct Told*)b)->id;
  return (first > second) - (first < second);
}

// It leaves the object open.
static void BeginReport(bool* is_first, const struct Told* job, const char* state,
                        const char* reason) {
  fprintf(replies, "%s{\"id\":%u,\"restarts\":%u,\"state\":", *is_first ? "" : ",", job->id,
          job->restarts);
  WriteString(state);
  fputs(",\"reason\":", replies);
  WriteString(reason);
  *is_first = false;
}

// The jobs that have changed since the last call, or all.
static int ListJobs(void) {
  static struct Told* told;  // in the order of ids
  static size_t num_told;
  job_info_msg_t* jobs = NULL;
  const int result = slurm_load_jobs(0, &jobs, SHOW_ALL | SHOW_DETAIL);
  if (result != SLURM_SUCCESS) return result;
  struct Told* present = calloc(jobs->record_count + 1, sizeof(*present));
  if (present == NULL) abort();
  const bool all = Is("all", "true");
  bool is_first = true;
  fputs("\"jobs\":[", replies);
  for (uint32_t i = 0; i < jobs->record_count; ++i) {
    const job_info_t* job = &jobs->job_array[i];
    struct Told* now = &present[i];
    *now = (struct Told){JOB_ID_OF(*job), job->job_state & JOB_STATE_BASE, job->restart_cnt,
                         job->num_nodes, false};
    struct Told* before =
        told != NULL ? bsearch(now, told, num_told, sizeof(*told), CompareIds) : NULL;
    if (before != NULL) before->still_there = true;
    if (!all && before != NULL && before->state == now->state &&
        before->restarts == now->restarts && before->num_nodes == now->num_nodes)
      continue;
    BeginReport(&is_first, now, slurm_job_state_string(now->state), REASON_TEXT(job->state_reason));
    fputs(",\"qos\":", replies);
    WriteString(job->qos);
    fputs(",\"hosts\":[", replies);
    if (now->state == JOB_RUNNING) WriteHosts(job);
    fputs("]}", replies);
  }
  for (size_t i = 0; i < num_told; ++i) {
    if (told[i].still_there) continue;
    BeginReport(&is_first, &told[i], "PURGED", "None");
    fputc('}', replies);
  }
  fputc(']', replies);
  free(told);
  told = present;
  num_told = jobs->record_count;
  qsort(told, num_told, sizeof(*told), CompareIds);
  slurm_free_job_info_msg(jobs);
  return SLURM_SUCCESS;
}

// On success, it has written the members of the reply. On failure, it has written nothing.
static int Answer(void) {
  errno = 0;
  if (Is("call", "submit")) return Submit();
  if (Is("call", "complete")) return CompleteJob(RequestedId(), Number("status", 0));
  if (Is("call", "cancel")) return Cancel();
  if (Is("call", "requeue")) return slurm_requeue(JOB_ARGUMENT(RequestedId()), 0);
  if (Is("call", "shrink")) return Shrink();
  if (Is("call", "nodes")) return UpdateNodes();
  return ListJobs();
}

// In database.c.
int AddTrackedResources(int count, char** names);

int main(int count, char** words) {
  slurm_init(NULL);
  if (count > 1 && strcmp(words[1], "--add-tres") == 0)
    return AddTrackedResources(count - 2, words + 2);
  replies = fdopen(dup(STDIN_FILENO), "w");
  char* line = NULL;
  for (size_t room = 0; replies != NULL && getline(&line, &room, stdin) > 0;) {
    ReadFields(line);
    fputc('{', replies);
    const int result = Answer();
    if (result != SLURM_SUCCESS) {
      const char* error = slurm_strerror(result > 0 ? result : errno);
      // A plugin may refuse with any code, so the code cannot tell a refusal from a crash.
      if (slurm_ping(0) != SLURM_SUCCESS) {
        fprintf(stderr, "slurmctld does not answer: %s\n", error);
        continue;
      }
      fputs("\"error\":", replies);
      WriteString(error);
    }
    fputs("}\n", replies);
    fflush(replies);
  }
  return 0;
}
