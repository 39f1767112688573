// Makes the bridge's calls of libslurm. It is a process of its own because libslurm exits on errors
// and blocks without end. Like all in this folder, it is compiled where it is used, against the
// headers of that site's Slurm, and so keeps to C99.
//
// Each line on standard input has fields KEY=VALUE between tabs, one of them the "call". It gets
// one line of JSON back, with an "error" if Slurm has refused. If the controller is gone, no line
// comes, and the bridge finds out why.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "changes.h"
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

static void* Resized(void* block, size_t size) {
  void* resized = realloc(block, size);
  if (resized == NULL) abort();
  return resized;
}

// What the records of a submission point into. It is freed once that has been answered.
static char** kept;
static size_t num_kept;

static char* Keep(char* text) {
  kept = (char**)Resized((void*)kept, (num_kept + 1) * sizeof(*kept));
  if (text == NULL) abort();
  return kept[num_kept++] = text;
}

static char* KeptText(const char* key) {
  return Text(key) != NULL ? Keep(strdup(Text(key))) : NULL;
}

// The lists "gres" and "other_gres", with Slurm's prefix before each entry. Null if there are none.
static char* ResourcesOfNode(void) {
  char* list = NULL;
  char* given[] = {KeptText("gres"), KeptText("other_gres")};
  for (size_t i = 0; i < sizeof(given) / sizeof(*given); ++i) {
    for (const char* entry = NULL; (entry = strsep(&given[i], ",")) != NULL;) {
      char* longer = NULL;
      if (asprintf(&longer, "%s%s" GRES_PREFIX "%s", list != NULL ? list : "",
                   list != NULL ? "," : "", entry) < 0)
        abort();
      list = Keep(longer);
    }
  }
  return list;
}

static void DescribeSize(job_desc_msg_t* job) {
  job->min_nodes = Number("min_nodes", NO_VAL);
  job->max_nodes = Number("max_nodes", NO_VAL);
  job->min_cpus = Number("min_cores", NO_VAL);
  job->num_tasks = Number("tasks", NO_VAL);
  job->ntasks_per_node = Number("tasks_per_node", NO_VAL16);
  job->ntasks_per_socket = Number("ntasks-per-socket", NO_VAL16);
  job->ntasks_per_core = Number("ntasks-per-core", NO_VAL16);
  job->cpus_per_task = Number("cpus-per-task", NO_VAL16);
  job->pn_min_cpus = Number("mincpus", job->cpus_per_task);
  if (Text("cpus-per-task") != NULL) job->bitflags |= JOB_CPUS_SET;
  if (Text("tasks") != NULL) job->bitflags |= JOB_NTASKS_SET;
  job->sockets_per_node = Number("sockets-per-node", NO_VAL16);
  job->cores_per_socket = Number("cores-per-socket", NO_VAL16);
  job->threads_per_core = Number("threads-per-core", NO_VAL16);
  job->core_spec = Number("core-spec", NO_VAL16);
  job->pn_min_memory = Text("megabytes_per_core") != NULL
                           ? Number("megabytes_per_core", 0) | MEM_PER_CPU
                           : Number("megabytes_per_node", NO_VAL64);
  job->pn_min_tmp_disk = Number("tmp", NO_VAL);
  job->tres_per_node = ResourcesOfNode();
  job->licenses = KeptText("licenses");
}

static void DescribePlace(job_desc_msg_t* job) {
  job->partition = KeptText("partition");
  job->reservation = KeptText("reservation");
  job->features = KeptText("constraint");
  job->prefer = KeptText("prefer");
  job->req_nodes = KeptText("nodelist");
  job->exc_nodes = KeptText("excluded");
  job->req_switch = Number("switches", NO_VAL);
  job->wait4switch = Number("switch_seconds", NO_VAL);
  if (Is("contiguous", "true")) job->contiguous = 1;
  if (Is("spread-job", "true")) job->bitflags |= SPREAD_JOB;
  if (Is("use-min-nodes", "true")) job->bitflags |= USE_MIN_NODES;
  if (Is("exclusive_to", "user")) job->shared = JOB_SHARED_USER;
  if (Is("exclusive_to", "mcs")) job->shared = JOB_SHARED_MCS;
  if (Is("exclusive", "true")) job->shared = JOB_SHARED_NONE;
}

static void DescribeTime(job_desc_msg_t* job) {
  job->time_limit = Number("minutes", NO_VAL);
  if (Text("least_seconds") != NULL) job->time_min = (Number("least_seconds", 0) + 59) / 60;
  job->begin_time = (time_t)Number("begin", 0);
  job->deadline = (time_t)Number("deadline", 0);
  job->dependency = KeptText("dependency");
  job->array_inx = KeptText("array");
  // A negative number wraps around, and so does the sum.
  if (Text("nice") != NULL) job->nice = NICE_OFFSET + Number("nice", 0);
  if (Is("requeue", "true")) job->requeue = 1;
  if (Is("no-requeue", "true")) job->requeue = 0;
}

// Those of the next submission. Only a heterogeneous job has more than one.
static job_desc_msg_t* parts;
static size_t num_parts;

static int AddPart(void) {
  static char variable[] = "BATCHLOOP=1";
  static char* environment[] = {variable, NULL};
  parts = Resized(parts, (num_parts + 1) * sizeof(*parts));
  job_desc_msg_t* job = &parts[num_parts++];
  slurm_init_job_desc_msg(job);
  job->script = "#!/bin/sh\n";
  job->work_dir = "/";
  job->environment = environment;
  job->env_size = 1;
  job->name = KeptText("name");
  job->account = KeptText("account");
  job->qos = KeptText("qos");
  job->user_id = Number("user", NO_VAL);
  job->group_id = getgid();
  DescribeSize(job);
  DescribePlace(job);
  DescribeTime(job);
  return SLURM_SUCCESS;
}

static int Submit(void) {
  AddPart();
  submit_response_msg_t* response = NULL;
  void* list = slurm_list_create(NULL);
  for (size_t i = 0; i < num_parts; ++i) slurm_list_append(list, &parts[i]);
  int result = num_parts > 1 ? slurm_submit_batch_het_job(list, &response)
                             : slurm_submit_batch_job(parts, &response);
  if (result < 0 && errno > 0) result = errno;
  slurm_list_destroy(list);
  num_parts = 0;
  while (num_kept > 0) free(kept[--num_kept]);
  if (result != SLURM_SUCCESS) return result;
  fprintf(replies, "\"id\":%u", JOB_ID_OF(*response));
  slurm_free_submit_response_response_msg(response);
  return SLURM_SUCCESS;
}

// The field of a submission whose value Slurm does not know, if that is what `error` says.
static const char* UnknownField(int error) {
  switch (error) {
    case ESLURM_INVALID_QOS:
      return "qos";
    case ESLURM_INVALID_FEATURE:
      return "constraint";
    case ESLURM_INVALID_PREFER:
      return "prefer";
    case ESLURM_INVALID_LICENSES:
      return "licenses";
    case ESLURM_INVALID_GRES:
      return "other_gres";
    case ESLURM_RESERVATION_INVALID:
      return "reservation";
    default:
      return "";
  }
}

static int Cancel(void) {
  const int result = Text("task") != NULL ? slurm_kill_job2(Text("task"), SIGKILL, 0, NULL)
                                          : slurm_kill_job(JOB_ARGUMENT(RequestedId()), SIGKILL, 0);
  // Slurm may have ended it in this same instant.
  return errno == ESLURM_ALREADY_DONE ? SLURM_SUCCESS : result;
}

static int Prolong(void) {
  job_desc_msg_t job;
  slurm_init_job_desc_msg(&job);
  JOB_ID_OF(job) = RequestedId();
  job.end_time = (time_t)Number("end", 0);
  return slurm_update_job(&job);
}

static int Reserve(void) {
  resv_desc_msg_t reservation;
  slurm_init_resv_desc_msg(&reservation);
  reservation.name = Text("name");
  reservation.node_list = Text("nodes");
  reservation.users = Text("users");
  reservation.accounts = Text("accounts");
  reservation.start_time = (time_t)Number("start", 0);
  if (Text("end") != NULL) {
    reservation.end_time = (time_t)Number("end", 0);
  } else {
    reservation.duration = INFINITE;
  }
  // The simulation has it already, whatever runs there or is reserved there.
  reservation.flags = RESERVE_FLAG_IGN_JOBS | RESERVE_FLAG_OVERLAP;
  if (Is("ANY_NODES", "true")) reservation.flags |= RESERVE_FLAG_ANY_NODES;
  if (Is("FLEX", "true")) reservation.flags |= RESERVE_FLAG_FLEX;
  if (Is("MAGNETIC", "true")) reservation.flags |= RESERVE_FLAG_MAGNETIC;
  if (Is("MAINT", "true")) reservation.flags |= RESERVE_FLAG_MAINT;
  // The name that it returns is not freed, since versions of Slurm allocate it in different ways.
  return slurm_create_reservation(&reservation) != NULL ? SLURM_SUCCESS : SLURM_ERROR;
}

static int Unreserve(void) {
  reservation_name_msg_t reservation = {.name = Text("name")};
  return slurm_delete_reservation(&reservation);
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

static int Weigh(void) {
  update_node_msg_t nodes;
  slurm_init_update_node_msg(&nodes);
  nodes.node_names = Text("nodes");
  nodes.weight = Number("weight", NO_VAL);
  return slurm_update_node(&nodes);
}

// For each, its name, the number of the job's CPUs there, its cores, such as "0-3,8", and its
// megabytes.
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
    fprintf(replies, ",%llu]", MegabytesOnHost(job, place));
    slurm_xfree((void**)&list);
    if (cores != NULL) slurm_bit_free(&cores);
    free(name);
  }
  slurm_hostlist_destroy(hosts);
}

// It leaves the object open.
static void BeginReport(bool* is_first, uint32_t id, uint32_t restarts, const char* state,
                        const char* reason) {
  fprintf(replies, "%s{\"id\":%u,\"restarts\":%u,\"state\":", *is_first ? "" : ",", id, restarts);
  WriteString(state);
  fputs(",\"reason\":", replies);
  WriteString(reason);
  *is_first = false;
}

static void WriteReport(bool* is_first, const job_info_t* job) {
  const uint32_t state = job->job_state & JOB_STATE_BASE;
  BeginReport(is_first, JOB_ID_OF(*job), job->restart_cnt, slurm_job_state_string(state),
              REASON_TEXT(job->state_reason));
  fputs(",\"qos\":", replies);
  WriteString(job->qos);
  if (job->array_task_id != NO_VAL)
    fprintf(replies, ",\"array\":%u,\"task\":%u", job->array_job_id, job->array_task_id);
  fprintf(replies, ",\"end\":%lld", (long long)job->end_time);
  fputs(",\"hosts\":[", replies);
  if (state == JOB_RUNNING) WriteHosts(job);
  fputs("]}", replies);
}

static int ListAllJobs(void) {
  job_info_msg_t* jobs = NULL;
  const int result = slurm_load_jobs(0, &jobs, SHOW_ALL | SHOW_DETAIL);
  if (result != SLURM_SUCCESS) return result;
  bool is_first = true;
  fputs("\"jobs\":[", replies);
  for (uint32_t i = 0; i < jobs->record_count; ++i) WriteReport(&is_first, &jobs->job_array[i]);
  fputc(']', replies);
  slurm_free_job_info_msg(jobs);
  return SLURM_SUCCESS;
}

static int CompareIds(const void* a, const void* b) {
  const uint32_t first = *(const uint32_t*)a;
  const uint32_t second = *(const uint32_t*)b;
  return (first > second) - (first < second);
}

// In ascending order, with repeats. The caller frees them.
static uint32_t* TakeChangedIds(size_t* count) {
  const int file = open(CHANGED_JOBS, O_RDWR | O_CREAT, 0600);
  const off_t size = lseek(file, 0, SEEK_END);
  uint32_t* ids = size >= 0 ? malloc(size + 1) : NULL;
  if (ids == NULL || pread(file, ids, size, 0) != size || ftruncate(file, 0) != 0) abort();
  close(file);
  *count = size / sizeof(*ids);
  qsort(ids, *count, sizeof(*ids), CompareIds);
  return ids;
}

// Those that may have changed since the last call.
static int ListChangedJobs(void) {
  size_t count = 0;
  uint32_t* ids = TakeChangedIds(&count);
  bool is_first = true;
  fputs("\"jobs\":[", replies);
  for (size_t i = 0; i < count; ++i) {
    if (i > 0 && ids[i] == ids[i - 1]) continue;
    job_info_msg_t* jobs = NULL;
    const int result = slurm_load_job(&jobs, JOB_ARGUMENT(ids[i]), SHOW_ALL | SHOW_DETAIL);
    if (result != SLURM_SUCCESS) {
      // Half a reply is written, and the bridge finds out what has become of the controller.
      if ((result > 0 ? result : errno) != ESLURM_INVALID_JOB_ID) _exit(EXIT_FAILURE);
      BeginReport(&is_first, ids[i], 0, "PURGED", "None");
      fputc('}', replies);
      continue;
    }
    // The id of an array or of a heterogeneous job also brings its other jobs.
    for (uint32_t j = 0; j < jobs->record_count; ++j) {
      if (JOB_ID_OF(jobs->job_array[j]) == ids[i]) WriteReport(&is_first, &jobs->job_array[j]);
    }
    slurm_free_job_info_msg(jobs);
  }
  fputc(']', replies);
  free(ids);
  return SLURM_SUCCESS;
}

int GrowJob(uint32_t id, uint32_t most_nodes);  // in expansion.c

// On success, it has written the members of the reply. On failure, it has written nothing.
static int Answer(void) {
  errno = 0;
  if (Is("call", "submit")) return Submit();
  if (Is("call", "part")) return AddPart();
  if (Is("call", "prolong")) return Prolong();
  if (Is("call", "reserve")) return Reserve();
  if (Is("call", "unreserve")) return Unreserve();
  if (Is("call", "complete")) return CompleteJob(RequestedId(), Number("status", 0));
  if (Is("call", "cancel")) return Cancel();
  if (Is("call", "requeue")) return slurm_requeue(JOB_ARGUMENT(RequestedId()), 0);
  if (Is("call", "grow")) return GrowJob(RequestedId(), Number("more_nodes", 0));
  if (Is("call", "shrink")) return Shrink();
  if (Is("call", "weigh")) return Weigh();
  if (Is("call", "nodes")) return UpdateNodes();
  return Is("all", "true") ? ListAllJobs() : ListChangedJobs();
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
      const int code = result > 0 ? result : errno;
      const char* error = slurm_strerror(code);
      // A plugin may refuse with any code, so the code cannot tell a refusal from a crash.
      if (slurm_ping(0) != SLURM_SUCCESS) {
        fprintf(stderr, "slurmctld does not answer: %s\n", error);
        continue;
      }
      fprintf(replies, "\"unknown\":\"%s\",\"error\":", UnknownField(code));
      WriteString(error);
    }
    fputs("}\n", replies);
    fflush(replies);
  }
  return 0;
}
