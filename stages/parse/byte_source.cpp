#include "stages/parse/byte_source.h"

#include <fmt/core.h>
#include <iconv.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "core/error.h"
#include "core/file.h"
#include "stages/parse/limits.h"
#include "stages/parse/window.h"

namespace lockstep::parse {
namespace {

constexpr std::string_view kGzipMagic = "\x1f\x8b";
constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";
constexpr std::string_view kZstdSkippableMagic = "\x2a\x4d\x18";  // from the second byte; pzstd opens with it
constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
constexpr size_t kInputBytes = size_t{64} << 10;
constexpr int kMaxLayers = 4;

class FileSource final : public ByteSource {
 public:
  explicit FileSource(const std::filesystem::path& path) : file_(File::open(path)) {}

  size_t read(std::span<char> buffer) override {
    try {
      const size_t count = fault_.empty() ? file_.read(buffer) : 0;
      bytes_read_ += static_cast<int64_t>(count);
      return count;
    } catch (const std::system_error& error) {
      fault_ = "reading failed: " + error.code().message();
      return 0;
    }
  }
  [[nodiscard]] std::string fault() const override { return fault_; }
  [[nodiscard]] int64_t bytes_read() const { return bytes_read_; }

 private:
  File file_;
  int64_t bytes_read_ = 0;
  std::string fault_;
};

// A source made from another, whose first bytes have been looked at.
class Decoder : public ByteSource {
 public:
  explicit Decoder(Window window) : input(std::move(window)) {}

  [[nodiscard]] std::string fault() const final {
    const std::string below = input.source().fault();
    return below.empty() ? own_fault : below;
  }

 protected:
  // False at the end of the input.
  bool have_input() { return !input.text().empty() || input.fill(); }

  Window input;
  std::string own_fault;
};

class PlainSource final : public Decoder {
 public:
  using Decoder::Decoder;

  size_t read(std::span<char> buffer) override {
    if (input.text().empty()) return input.source().read(buffer);
    const size_t count = input.text().copy(buffer.data(), buffer.size());
    input.consume(count);
    return count;
  }
};

class GzipSource final : public Decoder {
 public:
  explicit GzipSource(Window window) : Decoder(std::move(window)) { begin_member(); }

  size_t read(std::span<char> buffer) override {
    while (own_fault.empty()) {
      if (state_.block_state == ISAL_BLOCK_FINISH) {
        // Members may be concatenated. Like gzip, we ignore anything else that follows one.
        if (!input.peek(kGzipMagic.size()).starts_with(kGzipMagic)) break;
        begin_member();
      }
      const bool exhausted = !have_input();
      if (const size_t count = inflate(buffer)) return count;
      if (exhausted && own_fault.empty() && state_.block_state != ISAL_BLOCK_FINISH) {
        own_fault = "the gzip stream is cut off";
      }
    }
    return 0;
  }

 private:
  void begin_member() {
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP;
    input.fill();  // the header has to arrive in one piece
  }

  size_t inflate(std::span<char> buffer) {
    state_.next_in = reinterpret_cast<uint8_t*>(input.data());
    state_.avail_in = static_cast<uint32_t>(input.text().size());
    state_.next_out = reinterpret_cast<uint8_t*>(buffer.data());
    state_.avail_out = static_cast<uint32_t>(buffer.size());
    const int status = isal_inflate(&state_);
    if (status == ISAL_INCORRECT_CHECKSUM) {
      own_fault = "the gzip checksum is wrong";
    } else if (status != ISAL_DECOMP_OK) {
      own_fault = "the gzip stream is corrupt";
    }
    input.consume(input.text().size() - state_.avail_in);
    return buffer.size() - state_.avail_out;
  }

  inflate_state state_;
};

class ZstdSource final : public Decoder {
 public:
  explicit ZstdSource(Window window) : Decoder(std::move(window)) {
    if (!context_) throw std::bad_alloc();
  }

  size_t read(std::span<char> buffer) override {
    while (own_fault.empty()) {
      const bool exhausted = !have_input();
      if (exhausted && between_frames_) break;
      ZSTD_inBuffer in{input.data(), input.text().size(), 0};
      ZSTD_outBuffer out{buffer.data(), buffer.size(), 0};
      const size_t status = ZSTD_decompressStream(context_.get(), &out, &in);
      input.consume(in.pos);
      between_frames_ = status == 0;
      if (ZSTD_isError(status) != 0) own_fault = fmt::format("zstd reports: {}", ZSTD_getErrorName(status));
      if (out.pos > 0) return out.pos;
      if (exhausted && !between_frames_ && own_fault.empty()) own_fault = "the zstd stream is cut off";
    }
    return 0;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  bool between_frames_ = false;
};

// What a redirection in Windows PowerShell writes.
class Utf16Source final : public Decoder {
 public:
  explicit Utf16Source(Window window) : Decoder(std::move(window)) {
    iconv_t opened = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<intptr_t>(opened) == -1) {
      own_fault = "this system cannot convert UTF-16";
    } else {
      converter_.reset(opened);
    }
  }

  size_t read(std::span<char> buffer) override {
    if (converted_.empty() && own_fault.empty()) convert_block();
    const size_t count = converted_.copy(buffer.data(), buffer.size());
    converted_.erase(0, count);
    return count;
  }

 private:
  void convert_block() {
    input.fill();
    char* in = input.data();
    size_t in_left = input.text().size();
    converted_.resize(2 * in_left);
    char* out = converted_.data();
    size_t out_left = converted_.size();
    iconv(converter_.get(), &in, &in_left, &out, &out_left);
    converted_.resize(converted_.size() - out_left);
    input.consume(input.text().size() - in_left);
    if (converted_.empty() && in_left > 0) own_fault = "the UTF-16 text is not valid";
  }

  std::unique_ptr<void, decltype(&iconv_close)> converter_{nullptr, iconv_close};
  std::string converted_;
};

// Stops a compression bomb. Each layer has its own, since the next may swallow any amount and give nothing.
class BoundedSource final : public ByteSource {
 public:
  // `file` is the lowest layer of `source`.
  BoundedSource(std::unique_ptr<ByteSource> source, const FileSource& file)
      : source_(std::move(source)), file_(file) {}

  size_t read(std::span<char> buffer) override {
    const size_t count = source_->read(buffer);
    delivered_ += static_cast<int64_t>(count);
    if (delivered_ > std::max(kTextAlwaysAllowed, kMostInflation * file_.bytes_read())) {
      throw OverLimit(
          fmt::format("it inflates beyond the limit of {} MiB and {} times its size, as a compression bomb "
                      "does. If it is genuine, decompress it first.",
                      kTextAlwaysAllowed >> 20, kMostInflation));
    }
    return count;
  }
  [[nodiscard]] std::string fault() const override { return source_->fault(); }

 private:
  std::unique_ptr<ByteSource> source_;
  const FileSource& file_;
  int64_t delivered_ = 0;
};

}  // namespace

std::unique_ptr<ByteSource> open_text(const std::filesystem::path& path) {
  auto opened = std::make_unique<FileSource>(path);
  const FileSource& file = *opened;
  std::unique_ptr<ByteSource> source = std::move(opened);
  for (int layer = 0; layer < kMaxLayers; ++layer) {
    Window input(std::move(source), kInputBytes);
    const std::string_view head = input.peek(4);
    if (head.starts_with(kGzipMagic)) {
      source = std::make_unique<GzipSource>(std::move(input));
    } else if (head.starts_with(kZstdMagic) ||
               (head.size() >= 4 && head.substr(1, 3) == kZstdSkippableMagic)) {
      source = std::make_unique<ZstdSource>(std::move(input));
    } else if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff")) {
      source = std::make_unique<Utf16Source>(std::move(input));
    } else {
      if (head.starts_with(kUtf8Mark)) input.consume(kUtf8Mark.size());
      return std::make_unique<PlainSource>(std::move(input));
    }
    source = std::make_unique<BoundedSource>(std::move(source), file);
  }
  return source;
}

std::string read_text(const std::filesystem::path& path, size_t limit) {
  if (std::error_code ignored; is_directory(path, ignored))
    throw Error("a folder, not a file. Give one file.");
  try {
    Window window(open_text(path), size_t{16} << 10);
    while (window.extend(limit + 1)) {
    }
    if (!window.exhausted()) throw Error(fmt::format("over the limit of {} MiB. Shorten it.", limit >> 20));
    if (const std::string fault = window.source().fault(); !fault.empty())
      throw Error(fault + ". Save it again.");
    return std::string(window.text());
  } catch (const std::system_error& error) {
    const bool is_missing = error.code() == std::errc::no_such_file_or_directory;
    throw Error(fmt::format("cannot be read: {}. Check {}.", error.code().message(),
                            is_missing ? "the path" : "its permissions"));
  }
}

}  // namespace lockstep::parse
