#include "whatif/network/nccl_tests.h"

#include <charconv>
#include <cmath>
#include <set>

#include "core/text.h"
#include "stages/parse/classify.h"

namespace lockstep::whatif {
namespace {

std::optional<double> number_in(std::string_view word) {
  double number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  const bool is_number = error == std::errc() && end == word.data() + word.size() && std::isfinite(number);
  return is_number ? std::optional(number) : std::nullopt;
}

// Without the "12:" of srun --label, or the "[1,12]<stdout>:" of mpirun --tag-output.
std::vector<std::string_view> words_in(std::string_view line) {
  const size_t colon = line.find(':');
  if (colon != std::string_view::npos &&
      (parse_integer(trim(line.substr(0, colon))) || line.substr(0, colon).ends_with("<stdout>")))
    line.remove_prefix(colon + 1);
  return split(line, " \t");
}

class Reader {
 public:
  explicit Reader(std::string_view file_name) : op_(parse::classify_op(file_name)) {}

  void read(std::span<const std::string_view> words) {
    for (const std::string_view word : words) {
      if (contains(word, "_perf")) op_ = parse::classify_op(word.substr(word.rfind('/') + 1));
    }
    if (words.size() < 2) return;
    if (words[0] == "#") {
      read_comment(words);
    } else {
      read_row(words);
    }
  }

  std::vector<Observation> observations;

 private:
  void read_comment(std::span<const std::string_view> words) {
    if (words[1] == "nThread") {
      ranks_ = 0;
      hosts_.clear();
    }
    const auto on = std::ranges::find(words, "on");
    if (words[1] != "Rank" || words.end() - on < 2) return;
    ++ranks_;
    hosts_.insert(on[1]);
  }

  // Size, count, type, perhaps reduction and root; then twice time, algbw, busbw and errors.
  void read_row(std::span<const std::string_view> words) {
    constexpr size_t kFigures = 8;
    if (words.size() < 3 + kFigures || ranks_ < 2 || !parse_integer(words[0]) || !parse_integer(words[1]))
      return;
    const auto first = std::find_if(words.begin() + 3, words.end(), [](std::string_view word) {
      return number_in(word) > 0.0 && contains(word, ".");
    });
    // A long time has no decimals.
    const std::span figures = words.subspan(std::min<size_t>(first - words.begin(), words.size() - kFigures));
    const std::optional<double> size = number_in(words[0]);
    const std::optional<double> microseconds = number_in(figures[0]);
    if (!(size > 0.0) || !(microseconds > 0.0) || number_in(words[2])) return;

    // Only an all-reduce has more bus bandwidth than algorithm bandwidth.
    if (op_ == Op::kOther && number_in(figures[2]) > number_in(figures[1])) op_ = Op::kAllReduce;
    if (op_ == Op::kOther) return;
    const auto nodes = static_cast<int32_t>(hosts_.size());
    const Shape shape = is_point_to_point(op_) ? Shape{2, std::min(2, nodes)} : Shape{ranks_, nodes};
    observations.push_back({{op_, shape, *size}, *microseconds / 1e6});
  }

  Op op_;
  int32_t ranks_ = 0;
  std::set<std::string_view> hosts_;
};

}  // namespace

std::vector<Observation> read_nccl_tests(std::string_view text, std::string_view file_name) {
  Reader reader(file_name);
  for (const std::string_view line : split(text, "\r\n")) reader.read(words_in(line));
  return std::move(reader.observations);
}

}  // namespace lockstep::whatif
