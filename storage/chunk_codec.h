#pragma once

#include <span>
#include <string>

namespace lockstep::storage {

// What HDF5's shuffle and deflate filters would make of `elements`, padded with zeros to `chunk_rows`. Doing
// it ourselves keeps the work out of HDF5's global lock, and ISA-L is several times as fast as zlib.
std::string encode_chunk(std::span<const std::byte> elements, size_t width, size_t chunk_rows);

// The inverse. False if the chunk is damaged.
[[nodiscard]] bool decode_chunk(std::span<char> chunk, size_t width, size_t chunk_rows,
                                std::span<std::byte> elements);

}  // namespace lockstep::storage
