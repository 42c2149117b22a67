#pragma once

#include <string_view>

// The content of dashboards/site/.
namespace lockstep::dashboards {

std::string_view site_page();
std::string_view site_script();
std::string_view site_style();

}  // namespace lockstep::dashboards
