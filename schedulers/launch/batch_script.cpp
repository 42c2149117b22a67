#include "schedulers/launch/batch_script.h"

#include <batch_job.h>
#include <fmt/core.h>

#include <fstream>

#include "core/error.h"
#include "core/shell.h"
#include "core/text.h"
#include "schedulers/launch/job_folder.h"

namespace lockstep::schedulers {
namespace {

std::string replaced(std::string_view text, char original, std::string_view replacement) {
  std::string result;
  for (const char& c : text) result += c == original ? replacement : std::string_view(&c, 1);
  return result;
}

// sbatch refuses a script that has a carriage return before a line feed.
std::string shell_word(std::string_view text) { return replaced(single_quoted(text), '\r', R"('$'\r'')"); }

// Like sbatch, this reads no further than the first command.
std::string directives_of(const std::filesystem::path& script) {
  std::ifstream file(script);
  if (!file) throw Error(fmt::format("cannot read {}. Check its path and its permissions.", script.string()));
  std::string directives;
  for (std::string line; std::getline(file, line);) {
    const std::string_view text = trim(line);
    if (!text.empty() && !text.starts_with('#')) break;
    if (line.starts_with("#SBATCH")) directives += fmt::format("{}\n", text);
  }
  return directives;
}

std::string job_name(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !is_alphanumeric(c) && c != '.' && c != '_'; }, '-');
  return name.empty() ? "lockstep" : name.substr(0, 200);
}

}  // namespace

std::string batch_script(const Launch& launch, const std::string& token) {
  std::string command;
  for (const auto& [name, value] : launch.environment)
    command += shell_word(fmt::format("{}={}", name, value)) + ' ';
  command += "bash " + shell_word(launch.script.string());

  // Slurm's own limit is only a backstop. It comes first, like the name, so that the user's choice replaces
  // it.
  const auto minutes = std::chrono::ceil<std::chrono::minutes>(launch.time_limit + kGrace + 30s);
  return fmt::format(
      "#!/usr/bin/env bash\n#SBATCH --job-name={}\n#SBATCH --time={}\n{}\n"
      "folder={}\ndirectory={}\ntoken={}\ntoken_variable={}\nlimit_s={:.3f}\ngrace_s={}\ncommand=({})\n\n{}",
      job_name(launch.name), minutes.count(), directives_of(launch.script),
      shell_word(launch.folder.string()), shell_word(launch.directory.string()), token, kTokenVariable,
      seconds(launch.time_limit), kGrace.count(), command, kBatchJob);
}

std::string as_file_pattern(const std::filesystem::path& path) {
  // One backslash anywhere turns all of the % signs' meanings off.
  const std::string& text = path.native();
  return contains(text, "\\") ? replaced(text, '\\', R"(\\)") : replaced(text, '%', "%%");
}

}  // namespace lockstep::schedulers
