#include "stages/parse/unconverted.h"

#include <fmt/core.h>

#include "core/shell.h"
#include "core/text.h"

namespace lockstep::parse {
namespace {

// A shard keeps only the message, so it is known again by these first words.
constexpr std::string_view kNsightReport = "an Nsight Systems report";

// One word of a shell's command, which no program takes for a flag.
std::string shell_word(std::string_view name) {
  return (name.starts_with('-') ? "./" : "") + quoted_if_needed(valid_utf8(name));
}

// An XSpace is a list of planes, field 1, and each has its name, field 2, near its start.
bool opens_like_xspace(std::string_view head) {
  constexpr size_t kReach = 32;
  const size_t name = head.substr(0, kReach).find('/');
  return head.starts_with('\n') && name != std::string_view::npos && name > 2 && head[name - 2] == '\x12' &&
         starts_with_any(head.substr(name), {"/device:", "/host:"});
}

}  // namespace

std::optional<Rejection> reject_unconverted(const std::filesystem::path& path, std::string_view head) {
  const std::string name = path.filename().string();
  const std::string lower = lowercase(name);
  const std::string stem = path.stem().string();
  if (head.starts_with("NVIDIA Tegra Profiler Report") || lower.ends_with(".nsys-rep") ||
      lower.ends_with(".qdrep")) {
    return Rejection{
        Rejection::kUnconverted,
        fmt::format("{}, which only nsys reads. Convert it in its folder: nsys export --type=sqlite "
                    "--include-blobs=true --output={} {}",
                    kNsightReport, shell_word(stem + ".sqlite"), shell_word(name))};
  }
  if (opens_like_xspace(head) || lower.ends_with(".xplane.pb")) {
    return Rejection{
        Rejection::kUnconverted,
        fmt::format(
            "an XSpace protobuf of XLA's profiler. Give the .trace.json.gz that JAX writes beside it, or "
            "export the JSON in its folder: pip install xprof && python -c 'import sys; from "
            "xprof.convert.raw_to_tool_data import xspace_to_tool_data as convert; "
            "open(sys.argv[2], \"w\").write(convert(sys.argv[1:2], \"trace_viewer\", {{}})[0])' {} {}",
            shell_word(name), shell_word(stem.substr(0, stem.rfind(".xplane")) + ".trace.json"))};
  }
  return std::nullopt;
}

std::optional<Profiler> awaited_converter(const Rejection& rejection) {
  if (rejection.kind != Rejection::kUnconverted) return std::nullopt;
  return rejection.message.starts_with(kNsightReport) ? Profiler::kNsight : Profiler::kXla;
}

}  // namespace lockstep::parse
