#include "simulate/output.h"

#include <isa-l/igzip_lib.h>

#include <array>
#include <system_error>

namespace lockstep::simulate {

struct OutputFile::Deflater {
  isal_zstream stream;
  std::array<uint8_t, ISAL_DEF_LVL1_DEFAULT> workspace;
  std::array<uint8_t, 1 << 16> deflated;
};

OutputFile::OutputFile(std::filesystem::path path, Mode mode)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), mode == Mode::kAppend ? "a" : "wx")) {
  if (!file_) fail();
  std::setvbuf(file_.get(), nullptr, _IONBF, 0);
  if (mode != Mode::kCreateGzip) return;
  deflater_ = std::make_unique<Deflater>();
  isal_zstream& stream = deflater_->stream;
  isal_deflate_init(&stream);
  stream.gzip_flag = IGZIP_GZIP;
  stream.level = 1;
  stream.level_buf = deflater_->workspace.data();
  stream.level_buf_size = ISAL_DEF_LVL1_DEFAULT;
}

OutputFile::~OutputFile() = default;

void OutputFile::write(std::string_view text) {
  if (deflater_)
    deflate(text, false);
  else
    put(text.data(), text.size());
}

void OutputFile::close() {
  if (deflater_) deflate("", true);
  if (std::fclose(file_.release()) != 0) fail();
}

void OutputFile::deflate(std::string_view text, bool last) {
  isal_zstream& stream = deflater_->stream;
  auto& deflated = deflater_->deflated;
  // ISA-L does not write to its input.
  stream.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  stream.avail_in = static_cast<uint32_t>(text.size());
  stream.end_of_stream = last ? 1 : 0;
  while (last ? stream.internal_state.state != ZSTATE_END : stream.avail_in > 0) {
    stream.next_out = deflated.data();
    stream.avail_out = static_cast<uint32_t>(deflated.size());
    if (isal_deflate(&stream) != COMP_OK) throw std::logic_error("ISA-L refused its settings");
    put(deflated.data(), deflated.size() - stream.avail_out);
  }
}

void OutputFile::put(const void* bytes, size_t size) {
  if (std::fwrite(bytes, 1, size, file_.get()) != size) fail();
}

void OutputFile::fail() const {
  throw std::system_error(errno, std::generic_category(), "cannot write " + path_.string());
}

}  // namespace lockstep::simulate
