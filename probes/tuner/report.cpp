#include "probes/tuner/report.h"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <cmath>
#include <cstdio>

#include "probes/launch.h"
#include "probes/system.h"

namespace lockstep::probes::tuner {
namespace {

constexpr std::chrono::seconds kBetweenWrites(2);

// Not by printf, which follows the job's locale.
std::string text_of(auto number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

std::string line(const std::string& name, const std::string& value) { return name + ' ' + value + '\n'; }

template <class Number>
void read_variable(const char* name, Number& number) {
  const std::string_view text = first_set({name}, "");
  Number read{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), read);
  if (error == std::errc() && end == text.end() && read >= 0 && std::isfinite(read)) number = read;
}

void replace_file(const std::string& path, const std::string& text) {
  if (!may_write(text.size())) return;
  const std::string draft = path + ".draft";
  const int file = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) return;
  const bool is_whole = write(file, text.data(), text.size()) == std::ssize(text);
  if (close(file) != 0 || !is_whole || std::rename(draft.c_str(), path.c_str()) != 0) unlink(draft.c_str());
}

std::string lines_of(const Record& record, const Space& space) {
  std::string text = line("settled", record.is_settled ? "1" : "0");
  text += line("default_seconds", text_of(record.default_seconds));
  text += line("gain", text_of(record.gain));
  text += line("noise", text_of(record.noise));
  text += line("searches", text_of(record.searches));
  text += line("settings_tried", text_of(record.settings_tried));
  text += line("calls_spent", text_of(record.calls_spent));
  text += line("lost_seconds", text_of(record.lost_seconds));
  if (record.choice.is_default) return text;
  for (size_t knob = 0; knob < space.knobs.size(); ++knob)
    text += line("choice." + space.knobs[knob].name, space.knobs[knob].values[record.choice.places[knob]]);
  return text;
}

}  // namespace

bool is_asked_to_tune() { return *first_set({kFolderVariable}, "") != '\0'; }

Budget budget_from_environment(Budget budget) {
  read_variable(kCallsVariable, budget.calls);
  read_variable(kLostSecondsVariable, budget.lost_seconds);
  read_variable(kShareVariable, budget.share);
  return budget;
}

Report::Report(const CallClass& calls)
    : description_(line("library", calls.library) + line("operation", calls.operation) +
                   line("size_class", text_of(calls.size_class)) + line("ranks", text_of(calls.ranks)) +
                   line("hosts", text_of(calls.hosts)) + line("group", text_of(calls.group))) {
  if (is_asked_to_tune())
    path_ = first_set({kFolderVariable}, "") + ('/' + text_of(unique_number())).append(kReportSuffix);
}

void Report::update(const Tuner& tuner) {
  const Record& record = tuner.record();
  if (record.searches != written_.searches || record.is_settled != written_.is_settled ||
      std::chrono::steady_clock::now() - written_at_ >= kBetweenWrites)
    flush(tuner);
}

void Report::flush(const Tuner& tuner) {
  const Record& record = tuner.record();
  if (path_.empty() || (record.searches == written_.searches && record.is_settled == written_.is_settled &&
                        record.calls_spent == written_.calls_spent))
    return;
  const int error_before = errno;
  replace_file(path_, description_ + lines_of(record, tuner.space()));
  errno = error_before;
  written_ = record;
  written_at_ = std::chrono::steady_clock::now();
}

}  // namespace lockstep::probes::tuner
