#pragma once

#include <string_view>

// The first rows of the result tables. They also serve to know the tables of an earlier run.

namespace batchloop {

inline constexpr std::string_view kJobsHeader =
    "job_id,workload_name,submission_time,requested_number_of_resources,requested_time,"
    "success,final_state,starting_time,execution_time,finish_time,waiting_time,"
    "turnaround_time,stretch,allocated_resources,consumed_energy,bounded_slowdown,job_type,"
    "max_number_of_resources,reconfigurations,requeues,user,account,partition,dependencies,"
    "estimate,recorded_waiting_time,communication_time,communication_slowdown,"
    "offloaded_operations,offload_fallbacks,rewirings";
inline constexpr std::string_view kAllocationsHeader =
    "job_id,starting_time,finish_time,number_of_resources,gpus_per_node,allocated_resources";
// These two follow the headers above in a run that has resources.
inline constexpr std::string_view kJobsResourceColumns =
    "job_index,requested_cores,requested_cores_per_node,requested_memory_per_node,"
    "requested_memory_per_core,requested_gpus,requested_gpus_per_node,gpu_type,features,qos,"
    "exclusive,allocated_cores,allocated_memory,allocated_gpus,suspensions,suspended_time,"
    "cancellation_time";
inline constexpr std::string_view kAllocationsResourceColumns =
    "job_index,allocation_index,whole_nodes";
// In a run with jobs that can be resized.
inline constexpr std::string_view kJobsResizeColumn = "resize_time";
// In a run with flexible jobs, or with an attempt that was cut short.
inline constexpr std::string_view kJobsWorkColumns = "work_time,lost_time,earlier_attempts_time";
// In a run that has demands.csv, and in one that has reservations.csv.
inline constexpr std::string_view kJobsDemandColumn = "demand";
inline constexpr std::string_view kJobsReservationsColumn = "own_reservations";
// In a run with a time series of carbon intensity, and in one with prices.
inline constexpr std::string_view kJobsCarbonColumn = "carbon_grams";
inline constexpr std::string_view kJobsCostColumn = "energy_cost";
// In a run with jobs that replay a trace.
inline constexpr std::string_view kJobsTraceColumn = "trace_ranks";
// The last column of jobs.csv in a run that does not begin on an empty machine.
inline constexpr std::string_view kJobsWarmStartColumn = "at_start";
inline constexpr std::string_view kMachineHeader =
    "name,resources,cores,memory,gpus,gpu_type,features,partitions";
inline constexpr std::string_view kSharesHeader =
    "job_id,starting_time,finish_time,allocated_resources,cores,memory,gpus,allocation_index";
inline constexpr std::string_view kSuspensionsHeader =
    "job_id,starting_time,finish_time,allocated_resources,memory,job_index,suspension_index";
inline constexpr std::string_view kDemandsHeader =
    "demand,resources,possible,whole_nodes,widest_spread,number_of_resources,cores,memory,gpus";
inline constexpr std::string_view kHoldsHeader = "job_id,job_row,starting_time,finish_time,cause";
inline constexpr std::string_view kOfflineHeader = "starting_time,finish_time,resources,state";
inline constexpr std::string_view kReservationsHeader =
    "reservation_index,name,creation_time,starting_time,finish_time,cancellation_time,resources,"
    "cores,memory,gpus";
inline constexpr std::string_view kLinksHeader =
    "job_id,starting_time,finish_time,group,other_group,links";
inline constexpr std::string_view kRanksHeader =
    "job_id,rank,step,node,socket,compute_start,compute_stop,mpi_time";
inline constexpr std::string_view kUsageHeader =
    "time,network_utilization,read_bytes_per_second,write_bytes_per_second,watts";

// ElastiSim's.
inline constexpr std::string_view kJobStatisticsHeader =
    "ID,Type,Submit Time,Start Time,End Time,Wait Time,Makespan,Turnaround Time,Status";
inline constexpr std::string_view kNodeUtilizationHeader =
    "Time,Node,State,Running jobs,Expected jobs";
inline constexpr std::string_view kNetworkActivityHeader = "Time,Utilization";
inline constexpr std::string_view kPfsUtilizationHeader =
    "Time,Read,Write,Read (rel.),Write (rel.)";
inline constexpr std::string_view kTaskTimesHeader = "Time,Job,Node,Task,Duration";

}  // namespace batchloop
