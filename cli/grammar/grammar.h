#pragma once

#include <CLI/CLI.hpp>

#include <functional>
#include <string>
#include <vector>

#include "cli/commands.h"

// What may be typed. Only this folder includes CLI11, which is slow to compile.
namespace lockstep::cli {

using Words = std::vector<std::string>;
// Parsing only chooses what to run, so that no command starts before the whole line has been checked.
using Action = std::function<Exit()>;

// Those that read traces or an output folder.
void add_analysis_commands(CLI::App& app, Action& chosen);
void add_sharing_commands(CLI::App& app, Action& chosen);
void add_upkeep_commands(CLI::App& app, Action& chosen);
// Those that run a job, or make one up. `job` is the words after `--`, and has to outlive the parsing.
void add_live_commands(CLI::App& app, Action& chosen, const Words& job);
void add_tuning_commands(CLI::App& app, Action& chosen, const Words& job);
void add_modelling_commands(CLI::App& app, Action& chosen);

template <class Options>
std::pair<CLI::App&, Options&> add_command(CLI::App& app, Action& chosen, Exit (*run)(const Options&),
                                           const std::string& name, const std::string& purpose,
                                           const std::string& example) {
  const auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand(name, purpose)->footer("Example:\n  " + example);
  command->callback([&chosen, run, options] { chosen = [run, options] { return run(*options); }; });
  return {*command, *options};
}

inline void add_plain_command(CLI::App& app, Action& chosen, Exit (*run)(), const std::string& name,
                              const std::string& purpose, const std::string& example) {
  app.add_subcommand(name, purpose)->footer("Example:\n  " + example)->callback([&chosen, run] {
    chosen = run;
  });
}

inline void add_threads(CLI::App& command, int& threads,
                        const std::string& help = "Threads (default: all cores)") {
  constexpr int kMaxThreads = 1024;
  command.add_option("--threads", threads, help)
      ->check(CLI::Range(1, kMaxThreads).description(""))
      ->type_name("N");
}

}  // namespace lockstep::cli
