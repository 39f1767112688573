#include "clients/cli/terminal.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "clients/cli/trust_rows.h"
#include "simcore/formats/workloads/logs/log_rules.h"
#include "simcore/model/resize_cost.h"

namespace batchloop {
namespace {

constexpr std::chrono::milliseconds kDrawInterval(100);
// Off a terminal, the wait for the next line grows with the run.
constexpr std::chrono::seconds kShortestSilence(30);
constexpr std::chrono::seconds kLongestSilence(600);
constexpr const char* kClearLine = "\r\x1b[K";

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void PrintSeconds(std::string_view label, double seconds) {
  PrintRow(label, seconds < 60 ? DescribeDuration(seconds)
                               : fmt::format("{:.1f} s ({})", seconds, DescribeDuration(seconds)));
}

// The window of measurement, if its utilization is the one to show first.
struct LeadingWindow {
  std::string text;  // empty if it is not
  bool is_given = false;
};

LeadingWindow LeadingWindowIn(const nlohmann::json& summary) {
  const auto window = summary.find("window");
  if (window == summary.end() || !window->is_object() || !window->value("leads", false)) return {};
  const bool is_given = window->value("source", "") == "given";
  const std::string length =
      DescribeDuration(window->value("end", 0.0) - window->value("start", 0.0));
  return {
      fmt::format(fmt::runtime(is_given ? "the window of {}" : "the {} that the workload covers"),
                  length),
      is_given};
}

void PrintUtilization(const Summary& summary, const LeadingWindow& window) {
  const auto percent = [](double part) { return fmt::format("{:.1f}%", 100 * part); };
  const bool leads = !window.text.empty();
  const double used = leads ? summary.window_utilization.value_or(0) : summary.utilization;
  PrintRow("Utilization", percent(used) + (leads ? " in " + window.text : ""));
  const std::optional<double> useful =
      leads ? summary.window_useful_utilization : summary.useful_utilization;
  if (useful && percent(*useful) != percent(used)) PrintRow("  useful", percent(*useful));
  for (const auto& [label, part] :
       {std::pair("  of cores", leads ? summary.window_core_utilization : summary.core_utilization),
        {"  of memory", leads ? summary.window_memory_utilization : summary.memory_utilization},
        {"  of GPUs", leads ? summary.window_gpu_utilization : summary.gpu_utilization}}) {
    if (part) PrintRow(label, percent(*part));
  }
  if (leads) PrintRow("  whole run", percent(summary.utilization) + ", with its warm-up and drain");
}

void PrintResizes(const Summary& summary) {
  if (summary.reconfigurations > 0)
    PrintRow("Reconfigurations", std::to_string(summary.reconfigurations));
  const double cost = summary.resize_cost.value_or(0);
  const double lost = summary.resize_time.value_or(0);
  if (cost > 0) {
    PrintRow("Resize cost",
             fmt::format(
                 "{:.6g} s, and the move of the job's state{}", cost,
                 cost == kDefaultResizeCost ? " (as Charm++ on Stampede; see --resize-cost)" : ""));
  } else if (summary.resize_cost && summary.reconfigurations > 0 && lost == 0) {
    PrintRow("Resize cost", "none; --resize-cost sets one");
  }
  if (lost > 0) {
    PrintRow("Lost to resizing",
             fmt::format("{} in all, {:.2f}% of what the jobs have held", DescribeDuration(lost),
                         100 * summary.resize_share.value_or(0)));
  }
}

void PrintNetwork(const Summary& summary) {
  if (const std::optional<double> seconds = summary.mean_communication_time) {
    PrintRow("Communication",
             fmt::format("{:.4g} s for a job, which the network slows by {:.1f}%", *seconds,
                         100 * (summary.mean_communication_slowdown.value_or(1) - 1)));
  }
  if (summary.offloaded_operations > 0 || summary.offload_fallbacks > 0)
    PrintRow("Offload", fmt::format("{} operations, {} fallbacks", summary.offloaded_operations,
                                    summary.offload_fallbacks));
  if (const double used = summary.global_link_utilization.value_or(0); used > 0)
    PrintRow("Global links", fmt::format("{:.1f}% used", 100 * used));
  if (summary.rewirings > 0)
    PrintRow("Rewirings", fmt::format("{}, with {:.1f} nodes stranded on average",
                                      summary.rewirings, summary.mean_stranded_nodes.value_or(0)));
}

void PrintGrid(const Summary& summary, const nlohmann::json& json) {
  const double kwh =
      summary.facility_energy_joules.value_or(summary.energy_joules.value_or(0)) / 3.6e6;
  if (summary.facility_energy_joules) PrintRow("  with cooling", fmt::format("{:.6g} kWh", kwh));
  if (const std::optional<double> grams = summary.carbon_grams; grams && kwh > 0) {
    const bool in_tonnes = *grams >= 1e7;
    PrintRow("Carbon",
             fmt::format("{:.6g} {} of CO2, at a mean of {:.4g} g/kWh",
                         *grams / (in_tonnes ? 1e6 : 1e3), in_tonnes ? "t" : "kg", *grams / kwh));
  }
  if (const std::optional<double> cost = summary.energy_cost; cost && kwh > 0) {
    const std::string currency =
        json.contains("currency") ? " " + json["currency"].get<std::string>() : "";
    PrintRow("Energy cost", fmt::format("{0:.{1}f}{2}, at a mean of {3:.4g}{2}/MWh", *cost,
                                        std::abs(*cost) < 1 ? 4 : 2, currency, 1e3 * *cost / kwh));
  }
  if (const std::optional<double> seconds = summary.seconds_past_series) {
    PrintRow("No total", fmt::format("the run lies outside its time series of carbon or prices for "
                                     "{}; give a longer one, or --grid-repeat",
                                     DescribeDuration(*seconds)));
  }
}

}  // namespace

std::string DescribeDuration(double seconds) {
  if (seconds < 60) return fmt::format("{:.4g} s", seconds);
  const auto whole = static_cast<uint64_t>(std::min(std::round(seconds), 1e18));
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  if (whole < 86400) return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
  return fmt::format("{} d {:02} h", whole / 86400, whole / 3600 % 24);
}

std::string ShellWord(const std::string& text) {
  const auto is_plain = [](char letter) {
    return absl::ascii_isalnum(letter) ||
           std::string_view("-_./:").find(letter) != std::string::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  return "'" + absl::StrReplaceAll(text, {{"'", R"('\'')"}}) + "'";
}

ProgressLine::ProgressLine(const SimulationInfo& info, std::string prefix)
    : info_(info),
      prefix_(std::move(prefix)),
      on_terminal_(isatty(STDERR_FILENO) != 0),
      next_draw_(std::chrono::steady_clock::now() +
                 (on_terminal_ ? kDrawInterval : kShortestSilence)) {}

ProgressLine::~ProgressLine() {
  if (drawn_) std::fputs(kClearLine, stderr);
}

void ProgressLine::Update(const StepReply& reply) {
  counts_ = reply.counts;
  simulated_seconds_ = reply.time - info_.start_time;
  Tick();
}

void ProgressLine::Tick() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_) return;
  const std::chrono::steady_clock::duration elapsed = now - began_;
  const std::string line =
      prefix_ +
      fmt::format("{:3}%  {} of {} jobs ended, {} running, {} queued, {}{} simulated at {:.0f}x",
                  100 * counts_.ended() / std::max<uint64_t>(info_.num_jobs, 1), counts_.ended(),
                  info_.num_jobs, counts_.running, counts_.queued,
                  counts_.suspended > 0 ? fmt::format("{} suspended, ", counts_.suspended) : "",
                  DescribeDuration(simulated_seconds_),
                  simulated_seconds_ / std::chrono::duration<double>(elapsed).count());
  if (!on_terminal_) {
    next_draw_ =
        now + std::clamp<decltype(now - began_)>(elapsed / 2, kShortestSilence, kLongestSilence);
    Interject("progress: " + line);
    return;
  }
  next_draw_ = now + kDrawInterval;
  drawn_ = true;
  fmt::print(stderr, "{}{}", kClearLine, line.substr(0, TerminalWidth() - 1));
}

void ProgressLine::Interject(const std::string& text) {
  fmt::print(stderr, "{}batchloop: {}\n", std::exchange(drawn_, false) ? kClearLine : "", text);
}

void PrintRow(std::string_view label, const std::string& text) {
  fmt::print("{:<18}{}\n", label, text);
}

void PrintSkippedRows(const std::vector<SkippedRows>& skipped) {
  for (const SkippedRows& rows : skipped) PrintRow("Skipped rows", Describe(rows));
}

void PrintWarnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    fmt::print(stderr, "batchloop: warning: {}\n", warning);
  }
}

void PrintPartialNote(uint64_t unfinished, uint64_t jobs) {
  fmt::print("These results are partial: the run has stopped with {} of {} jobs unfinished.\n",
             unfinished, jobs);
}

void PrintSummary(const Summary& summary, const std::string& summary_text,
                  const std::string& folder, const std::vector<std::string>& files) {
  std::string jobs = fmt::format("{}: {} completed", summary.jobs, summary.completed);
  for (const auto& [count, state] :
       {std::pair(summary.killed, "killed"), std::pair(summary.rejected, "rejected"),
        std::pair(summary.failed, "failed"), std::pair(summary.unfinished, "unfinished")}) {
    if (count > 0) jobs += fmt::format(", {} {}", count, state);
  }
  PrintRow("Jobs", jobs);
  PrintSkippedRows(summary.skipped_rows);
  PrintSeconds("Makespan", summary.makespan);
  const auto json = nlohmann::json::parse(summary_text, nullptr, /*allow_exceptions=*/false);
  const LeadingWindow window = LeadingWindowIn(json);
  if (window.is_given) PrintRow("Measured", "the jobs submitted in " + window.text);
  PrintSeconds("Mean wait", summary.mean_waiting_time);
  if (summary.mean_recorded_waiting_time)
    PrintSeconds("  as recorded", *summary.mean_recorded_waiting_time);
  if (summary.p95_waiting_time) PrintSeconds("95% wait at most", *summary.p95_waiting_time);
  if (summary.max_waiting_time) PrintSeconds("Longest wait", *summary.max_waiting_time);
  if (const auto suspended = json.find("mean_suspended_time");
      suspended != json.end() && suspended->is_number())
    PrintSeconds("Mean suspended", suspended->get<double>());
  PrintSeconds("Mean turnaround", summary.mean_turnaround_time);
  PrintRow("Bounded slowdown", fmt::format("{:.2f}", summary.mean_bounded_slowdown));
  if (summary.user_fairness)
    PrintRow("Fairness", fmt::format("{:.2f} between users, where 1 is equal slowdown",
                                     *summary.user_fairness));
  PrintUtilization(summary, window);
  PrintResizes(summary);
  if (summary.requeues > 0) PrintRow("Requeues", std::to_string(summary.requeues));
  if (const double lost = summary.lost_node_seconds.value_or(0); lost > 0)
    PrintRow(
        "Lost work",
        fmt::format("{:.6g} {}-hours, of attempts that were cut short", lost / 3600,
                    json.contains("allocate") && json["allocate"] == "cores" ? "core" : "node"));
  if (summary.suspensions > 0) PrintRow("Suspensions", std::to_string(summary.suspensions));
  PrintNetwork(summary);
  if (const std::optional<double> over = summary.seconds_over_power_cap) {
    PrintRow("Power cap", *over == 0 ? "never exceeded"
                                     : fmt::format("exceeded for {} in all, by at most {:.6g} kW",
                                                   DescribeDuration(*over),
                                                   summary.watts_over_power_cap.value_or(0) / 1e3));
  }
  if (const double joules = summary.energy_joules.value_or(0); joules > 0) {
    PrintRow("Energy",
             fmt::format("{:.6g} kWh, {:.1f}% of it in {} without a job; at most {:.6g} kW",
                         joules / 3.6e6, 100 * summary.idle_energy_joules.value_or(0) / joules,
                         summary.core_utilization ? "resources" : "nodes",
                         summary.peak_watts.value_or(0) / 1e3));
  }
  PrintGrid(summary, json);
  PrintTrust(summary_text);
  PrintRow("Results", fmt::format("{} ({})", folder, fmt::join(files, ", ")));
  if (summary.unfinished > 0) PrintPartialNote(summary.unfinished, summary.jobs);
}

}  // namespace batchloop
