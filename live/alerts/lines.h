#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "live/alert.h"

// Alerts and withdrawals as JSON, each on one line and without its end.
namespace lockstep::live {

std::string line_of(const Alert& alert);
std::string withdrawal_line(const Alert& alert, Withdrawal reason, Nanos time);

// For the webhook: the whole alert, and its state.
std::string firing_notice(const Alert& alert);
std::string withdrawal_notice(const Alert& alert, Withdrawal reason, Nanos time);

// Nothing if the line is damaged. The finding comes back without its devices and costs.
std::optional<Alert> alert_in(std::string_view line);
std::optional<std::string> id_in(std::string_view line);

}  // namespace lockstep::live
