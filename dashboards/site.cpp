#include "dashboards/site.h"

#include <fmt/core.h>

#include "core/hash.h"
#include "core/json_text.h"
#include "core/text.h"
#include "dashboards/benchmark_data.h"
#include "dashboards/pages.h"
#include "dashboards/search_page.h"
#include "dashboards/site_files.h"

namespace lockstep::dashboards {
namespace {

// Inside a script element, only a "<" can end the data early. JSON has it only in strings, where it can be
// written as an escape.
std::string safe_in_script(std::string_view json) {
  std::string safe;
  for (const char c : json) {
    if (c == '<') {
      safe += "\\u003c";
    } else {
      safe += c;
    }
  }
  return safe;
}

std::string page(std::string_view view, std::string_view root, const Json& data) {
  // The versions keep a browser from drawing new data with a script that it has cached.
  static const uint64_t version = hash_combine(hash_text(site_style()), hash_text(site_script()));
  const bool stands_alone = is_one_of(view, {"leaderboard", "search"});
  const std::string style =
      stands_alone ? fmt::format("<style>\n{}</style>", site_style())
                   : fmt::format(R"(<link rel="stylesheet" href="{}site.css?{:x}">)", root, version);
  const std::string script = stands_alone
                                 ? fmt::format("<script>\n{}</script>", site_script())
                                 : fmt::format(R"(<script src="{}site.js?{:x}"></script>)", root, version);
  return fmt::format(fmt::runtime(site_page()), fmt::arg("view", view), fmt::arg("root", root),
                     fmt::arg("style", style), fmt::arg("script", script),
                     fmt::arg("data", safe_in_script(json_line(data))));
}

}  // namespace

std::string page_of_run(std::string_view name) {
  constexpr size_t kLongestStem = 64;
  std::string stem;
  for (const char c : lowercase(name.substr(0, kLongestStem))) {
    if (is_alphanumeric(c)) {
      stem += c;
    } else if (!stem.empty() && !stem.ends_with('-')) {
      stem += '-';
    }
  }
  if (!stem.empty() && !stem.ends_with('-')) stem += '-';
  return fmt::format("runs/{}{:012x}.html", stem, hash_text(name) >> 16);
}

std::string_view data_in_page(std::string_view html) {
  constexpr std::string_view kOpening = R"(<script id="data" type="application/json">)";
  const size_t at = html.find(kOpening);
  if (at == std::string_view::npos) return {};
  html.remove_prefix(at + kOpening.size());
  return html.substr(0, html.find('<'));
}

void render_site(const Showing& showing, const SiteWriter& write) {
  const Json data = benchmark_data(showing);
  write("benchmark_data.json", json_document(data));
  write("index.html", page("leaderboard", "", data));
  write("fleet.html", page("fleet", "", fleet_page(showing)));
  write("site.css", site_style());
  write("site.js", site_script());
  for (size_t i = 0; i < showing.results.runs.size(); ++i) {
    const RunResult& run = showing.results.runs[i];
    write(page_of_run(run.name), page("run", "../", run_page(run, data["rows"][i], data["metric_info"])));
  }
}

std::string render_search_page(const Json& search) {
  const std::string site = "site/";
  Json data = search;
  for (Json& trial : data["trials"]) {
    Json pages = Json::array();
    for (const Json& run : trial["runs"]) pages.push_back(site + page_of_run(run.get<std::string>()));
    trial["pages"] = std::move(pages);
  }
  return page("search", site, data);
}

}  // namespace lockstep::dashboards
