#include "tuning/search/search_folder.h"

#include <fmt/format.h>

#include "anonymize/sha256.h"
#include "core/algorithms.h"
#include "core/dates.h"
#include "core/formats.h"
#include "core/hash.h"
#include "core/json_text.h"
#include "core/replace_file.h"
#include "core/threads.h"
#include "dashboards/search_page.h"
#include "pipeline/discover.h"
#include "pipeline/process.h"
#include "pipeline/upkeep/holdings.h"
#include "storage/output_folder.h"

namespace lockstep::search {
namespace {

namespace fs = std::filesystem;

// Before any trial is spent. Damage is left to whoever reads the file.
void refuse_newer_files(const fs::path& out) {
  const auto attempt = [](const auto& read) {
    try {
      read();
    } catch (const NewerFormat&) {
      throw;
    } catch (const Error&) {
      return;
    }
  };
  attempt([&] {
    formats::kSearch.refuse_newer(json_line(read_record(out / kStateFile)["format"]), out / kStateFile);
  });
  attempt([&] { pipeline::read_holdings(out); });
}

File lock(const fs::path& out) {
  refuse_newer_files(out);
  for (const std::string_view name : {kHistoryFile, kBestFile, kPageFile, kTrialsFolder}) {
    if (std::error_code ignored; !fs::exists(out / name, ignored) || fs::exists(out / kStateFile)) continue;
    throw UsageError(
        fmt::format("{} is in the way: there is no {} beside it. Move it, or choose another --out.",
                    (out / name).string(), kStateFile));
  }
  if (!storage::OutputFolder::is_one(out)) const storage::OutputFolder created(out);
  File lock = File::create(out / ".search.lock");
  if (!lock.try_lock())
    throw Error(
        fmt::format("another search is running in {}. Wait for it, or choose another --out.", out.string()));
  return lock;
}

// What has to stay the same for trials to compare.
Json terms_of(const Tuning& tuning, const Recipe& recipe) {
  std::vector<std::string> keys = project(tuning.space.parameters, &Parameter::key);
  std::ranges::sort(keys);
  return {{"objective", json_of(tuning.objective)},
          {"keys", keys},
          {"script", anonymize::sha256_of_text(recipe.script_text)},
          {"card", recipe.card_digest}};
}

[[noreturn]] void refuse_change(const fs::path& out, std::string_view what) {
  throw UsageError(
      fmt::format("{} has changed since the search in {} began, so its trials would not compare with "
                  "new ones. Undo the change to go on, or choose another --out.",
                  what, out.string()));
}

[[noreturn]] void refuse_edit(const fs::path& out, std::string_view fault) {
  throw Error(fmt::format("the search in {} cannot go on: {}. Restore the folder, or choose another --out.",
                          out.string(), fault));
}

void require_same_search(const fs::path& out, const Json& state, const Json& terms, const Json& choices) {
  if (!is_sealed(state)) refuse_edit(out, fmt::format("{} has been changed", kStateFile));
  if (state.at("format") != formats::kSearch.version)
    refuse_edit(out, "another release of Lockstep wrote it");
  for (const auto& [key, what] :
       {std::pair("objective", "the objective"), std::pair("keys", "the set of keys"),
        std::pair("script", "the run script"), std::pair("card", "the card")}) {
    if (state.at("terms").at(key) != terms.at(key)) refuse_change(out, what);
  }
  for (const auto& [key, earlier] : state.at("choices").items()) {
    const std::vector<std::string> now = project(choices.at(key), json_line<Json>);
    for (const Json& choice : earlier) {
      if (std::ranges::count(now, json_line(choice)) == 0)
        refuse_change(
            out, fmt::format("the space, where `{}` no longer has the choice {},", key, json_line(choice)));
    }
  }
}

Json open_state(const fs::path& out, const Tuning& tuning, const Recipe& recipe) {
  Json terms = terms_of(tuning, recipe);
  Json choices;
  for (const Parameter& parameter : tuning.space.parameters) choices[parameter.key] = choices_of(parameter);
  Json state;
  if (fs::exists(out / kStateFile)) state = read_record(out / kStateFile);
  // A search that has not begun a trial binds nobody.
  if (state.is_null() || (is_sealed(state) && state.at("trials") == 0 && Trial::numbers_in(out).empty())) {
    terms["id"] = fmt::format("s{:016x}", hash_combine(hash_text(out.string()), current_time().count()));
    state = {{"format", formats::kSearch.version},
             {"name", recipe.name},
             {"terms", terms},
             {"trials", 0},
             {"seconds", 0}};
  } else {
    require_same_search(out, state, terms, choices);
  }
  state["choices"] = choices;
  state["constraints"] = project(tuning.space.constraints, &Constraint::text);
  state["policy"] = tuning.agent.empty() ? name_of(tuning.policy) : "agent";
  state["seed"] = tuning.seed;
  return state;
}

}  // namespace

SearchFolder::SearchFolder(const fs::path& path, const Tuning& tuning, const Recipe& recipe)
    : path_(pipeline::normal_path(path)),
      tuning_(tuning),
      lock_(lock(path_)),
      state_(open_state(path_, tuning, recipe)),
      history_(path_, state_.at("terms")),
      spent_before_(round_nanos(state_.at("seconds").get<double>() * 1e9)) {
  if (!history_.faults().empty()) refuse_edit(path_, history_.faults().front());
  // A line that was lost is written again from its trial's folder, unless that is gone too.
  const std::vector<int64_t> numbers = Trial::numbers_in(path_);
  if (state_.at("trials") > numbers.size() || (!numbers.empty() && numbers.back() != std::ssize(numbers)))
    refuse_edit(path_, "a trial's folder is gone");
  for (const int64_t number : numbers) {
    const Config config = config_from(Trial::open(path_, number).config(), tuning.space);
    if (const std::optional<std::string> objection = tuning.space.objection_to(config))
      refuse_change(path_, fmt::format("the space, where `{}` now rules out trial {},", *objection, number));
  }
  save();
  history_.mend();
}

std::vector<int64_t> SearchFolder::unfinished_trials() const {
  std::vector<int64_t> numbers = Trial::numbers_in(path_);
  std::erase_if(numbers, [this](int64_t number) { return history_.has(number); });
  return numbers;
}

Nanos SearchFolder::time_spent() const {
  return spent_before_ + (std::chrono::steady_clock::now() - opened_at_);
}

const Json& SearchFolder::record(Json trial) {
  const Json& line = history_.append(std::move(trial));
  save();
  return line;
}

void SearchFolder::save(const std::string& stopped_by) {
  state_["trials"] = history_.records().size();
  state_["seconds"] = seconds(time_spent());
  state_["unfinished"] = unfinished_trials();
  state_["stopped_by"] = stopped_by.empty() ? Json() : Json(stopped_by);
  state_["head"] = history_.head();
  replace_file(path_ / kStateFile, json_document(sealed(state_)));

  const Standings now = standings();
  if (now.ranking().empty()) {
    fs::remove(path_ / kBestFile);
  } else {
    replace_file(path_ / kBestFile, json_document(now.best()));
  }
  replace_file(path_ / kPageFile, dashboards::render_search_page(now.page(state_)));
}

void SearchFolder::update_leaderboard() const {
  pipeline::Request request;
  const Standings now = standings();
  for (const Json* record : now.ranking()) {
    for (const Json& repeat : record->at("repeats"))
      request.paths.push_back(path_ / repeat.at("folder").get<std::string>());
  }
  if (request.paths.empty()) return;
  SoloExchange alone;
  pipeline::process({alone, usable_cores()}, request, path_);
}

}  // namespace lockstep::search
