#include "cli/grammar/command_line.h"

#include <fmt/core.h>

#include <span>

#include "cli/grammar/grammar.h"
#include "cli/version.h"
#include "core/text.h"

namespace lockstep::cli {
namespace {

// Takes the words after `--` off a command that runs a job. CLI11 would read some of them, such as [a,b].
Words take_job(int& argc, char** argv) {
  if (argc < 2 || !is_one_of(argv[1], {"watch", "probe", "tune"})) return {};
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  argc = static_cast<int>(dashes - argv);
  return dashes == end ? Words() : Words(dashes + 1, end);
}

void add_paths(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, chosen, run_paths, "paths", "Say where the Slurm scripts, dashboards and probes are",
                  R"x(sbatch "$(lockstep paths slurm)/process.sbatch" /scratch/traces results)x");
  command.add_option("NAME", options.name, "Print only this one's path")->type_name("");
}

// Puts the commands that have no heading yet under this one.
void head_commands(CLI::App& app, const std::string& heading) {
  const std::string none = CLI::App().get_group();
  for (CLI::App* command : app.get_subcommands([&](CLI::App* one) { return one->get_group() == none; }))
    command->group(heading);
}

void add_commands(CLI::App& app, Action& chosen, const Words& job) {
  add_analysis_commands(app, chosen);
  head_commands(app, "Analyse traces");
  add_upkeep_commands(app, chosen);
  head_commands(app, "Keep an output folder");
  add_sharing_commands(app, chosen);
  head_commands(app, "Submit and share");
  add_live_commands(app, chosen, job);
  head_commands(app, "Watch running jobs");
  add_tuning_commands(app, chosen, job);
  head_commands(app, "Tune");
  add_modelling_commands(app, chosen);
  add_paths(app, chosen);
  head_commands(app, "Other");
}

// For completion.bash: the commands or options that may follow `typed`, one to a line.
void print_completions(const CLI::App& app, std::span<char*> typed) {
  const CLI::App* command = &app;
  for (const std::string word : typed) {
    const auto named = command->get_subcommands([&](const CLI::App* one) { return one->check_name(word); });
    if (!named.empty()) command = named.front();
  }
  for (const CLI::App* next : command->get_subcommands({})) fmt::print("{}\n", next->get_name());
  for (const CLI::Option* option : command->get_options()) {
    for (const std::string& name : option->get_lnames()) fmt::print("--{}\n", name);
  }
}

}  // namespace

std::string_view program_version() { return LOCKSTEP_VERSION; }

Exit run_command_line(int argc, char** argv) {
  CLI::App app("Finds the ranks and collectives that slow a distributed job, from its profiler traces.",
               "lockstep");
  app.set_version_flag(
      "--version", [] { return fmt::format("lockstep {}\n{}", program_version(), trim(stored_formats())); },
      "Print the versions of the program and of its formats");
  app.footer(
      "Example:\n  lockstep process \"$(lockstep paths examples)/traces\" --out out\n\n"
      "Exit status: 0 done, 1 failed, 2 wrong usage, 3 done but some input was damaged.");
  app.require_subcommand(0, 1);

  const Words job = take_job(argc, argv);
  Action chosen;
  add_commands(app, chosen, job);
  if (argc > 1 && argv[1] == std::string_view("--complete")) {
    print_completions(app, {argv + 2, argv + argc});
    return Exit::kDone;
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Exit::kDone : Exit::kUsage;
  }
  if (chosen) return chosen();
  fmt::print(stderr, "{}", app.help());
  return Exit::kUsage;
}

}  // namespace lockstep::cli
