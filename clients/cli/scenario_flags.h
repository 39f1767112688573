#pragma once

#include <CLI/CLI.hpp>

#include "simcore/model/options.h"

namespace batchloop {

// The flags that several commands share.

CLI::Validator WholeNumber(uint64_t least, uint64_t most);
// Turns such as "15m" into seconds.
CLI::Validator Duration();
// Turns such as "4G" or "2h" into the bytes or seconds that the flag's name ends in, if it does.
CLI::Validator UnitOfLimit(std::string_view flag);

// Each of these adds the flags of one section of simcore/model/options.h.
void AddGeneralFlags(CLI::App& command, ScenarioSpec& spec);
void AddMachineFlags(CLI::App& command, ScenarioSpec& spec);
void AddWorkloadFlags(CLI::App& command, ScenarioSpec& spec);
void AddFailureFlags(CLI::App& command, ScenarioSpec& spec);
// Returns the choice of the model, which is called `name`: a flag, or a positional argument.
CLI::Option* AddGeneratorOption(CLI::App& command, const char* name, ScenarioSpec& spec);

void AddInputLimits(CLI::App& command, Limits& limits);

template <typename Number>
void AddLimit(CLI::App& command, const char* flag, Number& limit, uint64_t most, const char* help) {
  command.add_option(flag, limit, help)
      ->type_name("N")
      ->transform(WholeNumber(1, most))
      ->transform(UnitOfLimit(flag))  // the last one added comes first
      ->capture_default_str()
      ->group("Limits");
}

}  // namespace batchloop
