#pragma once

#include <string>

// What a user says of the way between agent and collector.
namespace lockstep::live {

constexpr std::string_view kDefaultCollector = "127.0.0.1:9760";

struct ListenOptions {
  std::string address{kDefaultCollector};
  std::string certificate_file;
  std::string key_file;
  std::string token_file;
  bool insecure = false;
};

struct LinkOptions {
  std::string address{kDefaultCollector};
  std::string authority_file;
  std::string token_file;
  bool insecure = false;
};

}  // namespace lockstep::live
