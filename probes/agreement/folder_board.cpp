#include "probes/agreement/folder_board.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <charconv>
#include <climits>
#include <cstdio>
#include <memory>

#include "probes/system.h"

namespace lockstep::probes::agreement {
namespace {

// What a seat holds, so that a second name for it is an empty register.
constexpr const char* kEmpty = "empty";

constexpr size_t kLongestLetter = (Letter::kMostSamples + 1) * sizeof(Sample);

using PlanBytes = std::array<uint8_t, sizeof(Plan)>;
static_assert(std::has_unique_object_representations_v<Plan>, "a plan has no padding");

struct Closer {
  void operator()(FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<FILE, Closer>;

// Not on the heap, since a member must be able to go on when memory is short. Empty if it is too long.
class Path {
 public:
  Path(const std::string& folder, const char* kind, int64_t number) {
    const int length = std::snprintf(text_.data(), text_.size(), "%s/%s-%jd", folder.c_str(), kind, number);
    if (length >= PATH_MAX) text_[0] = '\0';
  }
  operator const char*() const { return text_.data(); }

 private:
  std::array<char, PATH_MAX> text_;
};

std::string hex_of(const Plan& plan) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const uint8_t byte : std::bit_cast<PlanBytes>(plan)) hex += {kDigits[byte / 16], kDigits[byte % 16]};
  return hex;
}

// Whatever is not a plan is empty, to all members alike.
Register register_of(std::string_view hex) {
  PlanBytes bytes{};
  if (hex.size() != 2 * bytes.size()) return std::nullopt;
  for (size_t at = 0; at < bytes.size(); ++at) {
    const std::string_view digits = hex.substr(2 * at, 2);
    if (std::from_chars(digits.begin(), digits.end(), bytes[at], 16).ptr != digits.end()) return std::nullopt;
  }
  return std::bit_cast<Plan>(bytes);
}

}  // namespace

bool FolderBoard::take_seat() {
  mkdir(parent_.c_str(), 0777);
  mkdir(folder_.c_str(), 0777);
  // A file system without hard links must show itself now, while this member is still free to stay out.
  const Path seat(folder_, "seat", member_);
  const Path trial(folder_, "trial", member_);
  return symlink(kEmpty, seat) == 0 && linkat(AT_FDCWD, seat, AT_FDCWD, trial, 0) == 0 && unlink(trial) == 0;
}

bool FolderBoard::leader_is_seated() {
  struct stat status{};
  return lstat(Path(folder_, "seat", 0), &status) == 0;
}

void FolderBoard::offer(Epoch epoch, const Plan& plan) {
  std::ignore = symlink(hex_of(plan).c_str(), Path(folder_, "epoch", epoch));
}

std::optional<Register> FolderBoard::close(Epoch epoch) {
  const Path path(folder_, "epoch", epoch);
  // A hard link takes no inode and no block, so it can be made on a full disk. Its result is not to be
  // trusted, since NFS may have sent it twice. Only what is read back counts.
  std::ignore = linkat(AT_FDCWD, Path(folder_, "seat", member_), AT_FDCWD, path, 0);
  std::array<char, (2 * sizeof(Plan)) + 1> text{};
  const ssize_t length = readlink(path, text.data(), text.size());
  if (length < 0) return std::nullopt;
  return std::make_optional(register_of({text.data(), static_cast<size_t>(length)}));
}

void FolderBoard::erase(Epoch epoch) { unlink(Path(folder_, "epoch", epoch)); }

void FolderBoard::post(const Letter& letter) {
  if (!may_write(kLongestLetter)) return;
  const Path draft(folder_, "draft", member_);
  File file(std::fopen(draft, "we"));
  if (!file) return;
  const std::array head{letter.reached, letter.timed_until};
  const size_t count = letter.samples.size();
  if (std::fwrite(&head, sizeof head, 1, file.get()) == 1 &&
      std::fwrite(letter.samples.data(), sizeof(Sample), count, file.get()) == count &&
      std::fclose(file.release()) == 0)
    std::rename(draft, Path(folder_, "letter", member_));
}

std::optional<Letter> FolderBoard::letter_from(int member) {
  const File file(std::fopen(Path(folder_, "letter", member), "re"));
  std::array<Epoch, 2> head{};
  if (!file || std::fread(&head, sizeof head, 1, file.get()) != 1) return std::nullopt;
  Letter letter{head[0], head[1], std::vector<Sample>(Letter::kMostSamples)};
  letter.samples.resize(std::fread(letter.samples.data(), sizeof(Sample), letter.samples.size(), file.get()));
  return letter;
}

}  // namespace lockstep::probes::agreement
