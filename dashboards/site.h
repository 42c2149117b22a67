#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "dashboards/showing.h"

namespace lockstep::dashboards {

// Takes a path within the site, and that file's content.
using SiteWriter = std::function<void(const std::filesystem::path&, std::string_view)>;

// Hands over each file of the site. A page holds its own data, since a browser lets a page from file:// fetch
// none. The leaderboard also holds the style and script, so that it can be mailed. A run's page depends on
// nothing but the run and the metrics' descriptions.
void render_site(const Showing& showing, const SiteWriter& write);

// Its path within the site, in characters that are safe in a URL and on any file system.
std::string page_of_run(std::string_view name);

// The JSON that one of those pages is drawn from; empty if it has none.
std::string_view data_in_page(std::string_view html);

}  // namespace lockstep::dashboards
