#include "storage/chunk_codec.h"

#include <isa-l/igzip_lib.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <vector>

namespace lockstep::storage {
namespace {

struct Compressor {
  isal_zstream stream;
  std::array<uint8_t, ISAL_DEF_LVL1_MEDIUM> scratch;
};

// The first bytes of all elements, then the second bytes, and so on. High bytes hardly vary.
std::vector<std::byte> shuffle(std::span<const std::byte> elements, size_t width, size_t chunk_rows) {
  std::vector<std::byte> planes(width * chunk_rows);
  const size_t rows = elements.size() / width;
  for (size_t byte = 0; byte < width; ++byte) {
    std::byte* const plane = &planes[byte * chunk_rows];
    for (size_t row = 0; row < rows; ++row) plane[row] = elements[(row * width) + byte];
  }
  return planes;
}

}  // namespace

std::string encode_chunk(std::span<const std::byte> elements, size_t width, size_t chunk_rows) {
  std::vector<std::byte> planes = shuffle(elements, width, chunk_rows);
  // Enough for the stored blocks that ISA-L falls back to.
  std::string deflated(planes.size() + (planes.size() / 1024) + 1024, '\0');

  const auto compressor = std::make_unique_for_overwrite<Compressor>();
  isal_zstream& stream = compressor->stream;
  isal_deflate_stateless_init(&stream);
  stream.gzip_flag = IGZIP_ZLIB;
  stream.end_of_stream = 1;
  stream.level = 1;
  stream.level_buf = compressor->scratch.data();
  stream.level_buf_size = static_cast<uint32_t>(compressor->scratch.size());
  stream.next_in = reinterpret_cast<uint8_t*>(planes.data());
  stream.avail_in = static_cast<uint32_t>(planes.size());
  stream.next_out = reinterpret_cast<uint8_t*>(deflated.data());
  stream.avail_out = static_cast<uint32_t>(deflated.size());
  if (isal_deflate_stateless(&stream) != COMP_OK) throw std::logic_error("ISA-L could not compress a chunk");

  deflated.resize(stream.total_out);
  return deflated;
}

bool decode_chunk(std::span<char> chunk, size_t width, size_t chunk_rows, std::span<std::byte> elements) {
  std::vector<std::byte> planes(width * chunk_rows);
  const auto state = std::make_unique_for_overwrite<inflate_state>();
  isal_inflate_init(state.get());
  state->crc_flag = ISAL_ZLIB;
  state->next_in = reinterpret_cast<uint8_t*>(chunk.data());
  state->avail_in = static_cast<uint32_t>(chunk.size());
  state->next_out = reinterpret_cast<uint8_t*>(planes.data());
  state->avail_out = static_cast<uint32_t>(planes.size());
  if (isal_inflate_stateless(state.get()) != ISAL_DECOMP_OK || state->avail_out != 0) return false;

  const size_t rows = elements.size() / width;
  for (size_t byte = 0; byte < width; ++byte) {
    const std::byte* const plane = &planes[byte * chunk_rows];
    for (size_t row = 0; row < rows; ++row) elements[(row * width) + byte] = plane[row];
  }
  return true;
}

}  // namespace lockstep::storage
