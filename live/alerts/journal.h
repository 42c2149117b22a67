#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "live/alert.h"

namespace lockstep::live {

// alerts.jsonl and withdrawn.jsonl. They are opened anew for each line, so they may be rotated.
class Journal {
 public:
  // Makes the files, or takes from their ends what a kill has cut short. Throws Error.
  explicit Journal(const std::filesystem::path& folder);

  // In the order in which they were raised.
  [[nodiscard]] std::vector<Alert> standing() const;

  // False if the line could not be written. Then no part of it is.
  [[nodiscard]] bool add_alert(const std::string& line) const;
  [[nodiscard]] bool add_withdrawal(const std::string& line) const;

 private:
  std::filesystem::path alerts_, withdrawals_;
};

}  // namespace lockstep::live
