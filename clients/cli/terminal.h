#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "simcore/model/simulation.h"

namespace batchloop {

// Such as "42.5 s", "3 h 07 min" or "12 d 04 h".
std::string DescribeDuration(double seconds);

// `text` as a POSIX shell reads it back unchanged: in quotes, unless it needs none.
std::string ShellWord(const std::string& text);

// One line on standard error that is drawn again as the run goes on. Off a terminal, a long run
// prints a line now and then.
class ProgressLine {
 public:
  explicit ProgressLine(const SimulationInfo& info, std::string prefix = "");
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void Update(const StepReply& reply);
  // Shows the last reply again if that is due, for a scheduler that thinks long between steps.
  void Tick();
  // Prints a line of its own.
  void Interject(const std::string& text);

 private:
  const SimulationInfo& info_;
  std::string prefix_;
  bool on_terminal_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point next_draw_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  Counts counts_;
  double simulated_seconds_ = 0;
};

void PrintWarnings(const std::vector<std::string>& warnings);
void PrintRow(std::string_view label, const std::string& text);
void PrintSkippedRows(const std::vector<SkippedRows>& skipped);
void PrintPartialNote(uint64_t unfinished, uint64_t jobs);
// `summary_text` is that of summary.json.
void PrintSummary(const Summary& summary, const std::string& summary_text,
                  const std::string& folder, const std::vector<std::string>& files);

}  // namespace batchloop
