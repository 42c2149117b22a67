#include "core/replace_file.h"

#include <gtest/gtest.h>

#include <iterator>
#include <system_error>

#include "core/file.h"
#include "storage/whole_file.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

TEST(ReplaceFile, WritesThroughNoLink) {
  const TemporaryDirectory folder;
  const fs::path other = folder.path() / "other";
  write_file(other, "theirs");
  for (const char* link : {"state", ".state.draft"}) fs::create_symlink(other, folder.path() / link);
  replace_file(folder.path() / "state", "ours");
  EXPECT_EQ(storage::read_file_if_any(folder.path() / "state"), "ours");
  EXPECT_EQ(storage::read_file_if_any(other), "theirs");
}

TEST(ReplaceFile, LeavesNoDraftIfItFails) {
  const TemporaryDirectory folder;
  fs::create_directory(folder.path() / "taken");
  EXPECT_THROW(replace_file(folder.path() / "taken", "ours"), std::system_error);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace lockstep
