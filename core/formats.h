#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "core/error.h"

// The versions of what Lockstep stores. docs/compatibility.md says how to raise one.
namespace lockstep {

// Never to be taken for damage, which is mended by writing over it.
class NewerFormat : public Error {
 public:
  using Error::Error;
};

struct StoredFormat {
  std::string_view name;
  int version = 1;
  std::string_view prefix;  // what stands before the version, where a file states it as text

  // Such as "lockstep-key-1".
  [[nodiscard]] std::string tag() const;
  // Of the tag that `text` opens with; 0 if it opens with none.
  [[nodiscard]] int64_t version_in(std::string_view text) const;

  // These throw NewerFormat if the version is above ours. Without a `file`, the caller has to name it.
  void refuse_newer(int64_t found, const std::filesystem::path& file = {}) const;
  void refuse_newer(std::string_view text, const std::filesystem::path& file = {}) const;
};

namespace formats {

// Raised when a column or field goes, or changes its meaning.
constexpr StoredFormat kResults{"results.h5", 1};
constexpr StoredFormat kReport{"report.json", 1};
constexpr StoredFormat kCatalog{"catalog.h5", 1};  // with the files of calls that it names
constexpr StoredFormat kSearch{"search.json", 1};  // with the history and the trials' records
constexpr StoredFormat kTuning{"tuning.json", 1};
constexpr StoredFormat kManifest{"manifest.json", 1, "lockstep-manifest-"};  // and with any of the next three
constexpr StoredFormat kSharedPlan{"shared-plan", 1, "lockstep-plan-"};
constexpr StoredFormat kSharedTrace{"shared-trace", 1, "lockstep-trace-"};
constexpr StoredFormat kSharedDump{"shared-dump", 1, "lockstep-dump-"};
constexpr StoredFormat kCauseModel{"cause-model", 1};

// Raised on any change of layout. A plan's follows the `serialize` of every type in it, and its last byte is
// the version.
constexpr StoredFormat kPlan{"plan", 1};
constexpr StoredFormat kCallLog{"call-log", 1, "LOCKSTEP CALLS"};
constexpr StoredFormat kKey{"key", 1, "lockstep-key-"};
constexpr StoredFormat kSealed{"sealed", 1, "lockstep-sealed-"};

// Raised when the policy keeps, drops or renames other things than before. Pseudonyms must stay as they are.
constexpr StoredFormat kPublicPolicy{"public-policy", 1, "public-"};

// All but that of shards, which is part of their cache key: see pipeline/shard_format.h.
inline constexpr std::array kAll{kResults,  kReport,     kCatalog,     kPlan,       kPublicPolicy,
                                 kManifest, kSharedPlan, kSharedTrace, kSharedDump, kKey,
                                 kSealed,   kCallLog,    kCauseModel,  kSearch,     kTuning};

}  // namespace formats
}  // namespace lockstep
