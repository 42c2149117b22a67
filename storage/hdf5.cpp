#include "storage/hdf5.h"

#include <fmt/core.h>
#include <hdf5.h>

#include <bit>
#include <map>
#include <memory>
#include <mutex>

#include "core/algorithms.h"
#include "core/file.h"
#include "storage/chunk_codec.h"

namespace lockstep::storage {
namespace {

static_assert(std::is_same_v<hid_t, int64_t>);
static_assert(std::endian::native == std::endian::little, "chunks are written as they lie in memory");

// Up to this size a dataset lives in its own header, which costs less than compressing it.
constexpr size_t kCompactBytes = 1024;

// Many sites build HDF5 without thread safety, so we do not rely on its own lock.
[[nodiscard]] std::unique_lock<std::recursive_mutex> enter_library() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  // HDF5's exit handler crashes on a file that a full disk kept from closing.
  [[maybe_unused]] static const herr_t no_exit_handler = H5dont_atexit();
  [[maybe_unused]] thread_local const herr_t quiet = H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return lock;
}

// The innermost error, cut down to the system's message where there is one.
std::string last_error() {
  std::string text;
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* kept) -> herr_t {
    if (depth == 0) *static_cast<std::string*>(kept) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &text);
  H5Eclear2(H5E_DEFAULT);  // HDF5 leaks the errors that a thread holds when it ends
  constexpr std::string_view kSystemMessage = "error message = '";
  const size_t at = text.find(kSystemMessage);
  if (at == std::string::npos) return text;
  const size_t begin = at + kSystemMessage.size();
  return text.substr(begin, text.find('\'', begin) - begin);
}

auto check(auto status) {
  if (status < 0) throw StorageError(last_error());
  return status;
}

Handle own(hid_t id) { return Handle(check(id)); }

Handle string_type(size_t width) {
  Handle type = own(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type.id(), width));
  check(H5Tset_cset(type.id(), H5T_CSET_UTF8));
  if (width != H5T_VARIABLE) check(H5Tset_strpad(type.id(), H5T_STR_NULLPAD));
  return type;
}

Handle make_type(const ElementType& type) {
  if (type.type_class == ElementType::kRecord) {
    Handle record = own(H5Tcreate(H5T_COMPOUND, type.width));
    size_t offset = 0;
    for (const ElementType& field : type.fields) {
      check(H5Tinsert(record.id(), field.name, offset, make_type(field).id()));
      offset += field.width;
    }
    return record;
  }
  if (type.type_class == ElementType::kWord) return string_type(type.width);
  if (type.type_class == ElementType::kFloat)
    return own(H5Tcopy(type.width == 4 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE));
  const bool is_signed = type.type_class == ElementType::kSigned;
  if (type.width == 1) return own(H5Tcopy(is_signed ? H5T_STD_I8LE : H5T_STD_U8LE));
  if (type.width == 4) return own(H5Tcopy(is_signed ? H5T_STD_I32LE : H5T_STD_U32LE));
  return own(H5Tcopy(is_signed ? H5T_STD_I64LE : H5T_STD_U64LE));
}

// Making a type or a list of properties costs more than the small dataset that it is for, so each is made
// once and lasts as long as the process. Call these within the library.

hid_t hdf5_type(const ElementType& type) {
  static std::map<std::string, hid_t> known;
  std::string key{static_cast<char>(type.type_class), static_cast<char>(type.width)};
  for (const ElementType& field : type.fields)
    key.append({static_cast<char>(field.type_class), static_cast<char>(field.width)}).append(field.name) +=
        '\0';
  const auto found = known.find(key);
  return found != known.end() ? found->second : known[key] = make_type(type).release();
}

hid_t text_type() {
  static const hid_t type = string_type(H5T_VARIABLE).release();
  return type;
}

// Without timestamps, equal content makes equal bytes.
hid_t timeless(hid_t list_class) {
  const hid_t list = check(H5Pcreate(list_class));
  check(H5Pset_obj_track_times(list, false));
  return list;
}

struct Properties {
  Properties() {
    // Files are written under a private name and never change afterwards, so HDF5's locks could only get in
    // the way: many parallel file systems refuse them.
    check(H5Pset_file_locking(file_access, false, true));
    check(H5Pset_libver_bounds(file_access, H5F_LIBVER_V110, H5F_LIBVER_V110));
    // Our tables have few columns. Keeping their links in the header saves a heap and a B-tree each.
    check(H5Pset_link_phase_change(group, 32, 24));
    check(H5Pset_layout(compact, H5D_COMPACT));
    check(H5Pset_shuffle(chunked));
    check(H5Pset_deflate(chunked, 1));
    // By default, HDF5 clears a megabyte for every column of texts.
    check(H5Pset_buffer(text_transfer, size_t{16} << 10, nullptr, nullptr));
  }

  hid_t file = timeless(H5P_FILE_CREATE);
  hid_t file_access = check(H5Pcreate(H5P_FILE_ACCESS));
  hid_t group = timeless(H5P_GROUP_CREATE);
  hid_t contiguous = timeless(H5P_DATASET_CREATE);
  hid_t compact = timeless(H5P_DATASET_CREATE);
  hid_t chunked = timeless(H5P_DATASET_CREATE);  // each use sets the chunk's size
  hid_t text_transfer = check(H5Pcreate(H5P_DATASET_XFER));
};

const Properties& properties() {
  static const Properties lists;
  return lists;
}

Handle create_dataset(hid_t group, const std::string& name, hid_t type, hsize_t rows, hsize_t max_rows,
                      hid_t layout) {
  const Handle space = own(H5Screate_simple(1, &rows, &max_rows));
  return own(H5Dcreate2(group, name.c_str(), type, space.id(), H5P_DEFAULT, layout, H5P_DEFAULT));
}

Handle create_chunked(hid_t group, const std::string& name, const ElementType& type, hsize_t chunk_rows) {
  check(H5Pset_chunk(properties().chunked, 1, &chunk_rows));
  const bool grows = chunk_rows == Node::kChunkRows;
  return create_dataset(group, name, hdf5_type(type), grows ? 0 : chunk_rows,
                        grows ? H5S_UNLIMITED : chunk_rows, properties().chunked);
}

void write_compact(hid_t group, const std::string& name, const ElementType& type,
                   std::span<const std::byte> elements) {
  const hid_t element = hdf5_type(type);
  const hsize_t rows = elements.size() / type.width;
  const Handle dataset = create_dataset(group, name, element, rows, rows, properties().compact);
  if (rows > 0) check(H5Dwrite(dataset.id(), element, H5S_ALL, H5S_ALL, H5P_DEFAULT, elements.data()));
}

Handle open_dataset(hid_t group, const std::string& name) {
  return own(H5Dopen2(group, name.c_str(), H5P_DEFAULT));
}

hsize_t row_count(const Handle& dataset) {
  return check(H5Sget_simple_extent_npoints(own(H5Dget_space(dataset.id())).id()));
}

// 0 if the dataset is not chunked as append() does it, as after h5repack.
hsize_t chunk_rows_if_as_written(const Handle& dataset) {
  const Handle layout = own(H5Dget_create_plist(dataset.id()));
  const auto filter = [&](unsigned position) {
    return H5Pget_filter2(layout.id(), position, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
  };
  hsize_t rows = 0;
  const bool as_written = H5Pget_nfilters(layout.id()) == 2 && filter(0) == H5Z_FILTER_SHUFFLE &&
                          filter(1) == H5Z_FILTER_DEFLATE && H5Pget_chunk(layout.id(), 1, &rows) == 1 &&
                          rows == std::min<hsize_t>(row_count(dataset), Node::kChunkRows);
  return as_written ? rows : 0;
}

void read_through_filters(const Handle& dataset, hid_t type, hsize_t first_row, hsize_t rows,
                          void* elements) {
  const Handle in_file = own(H5Dget_space(dataset.id()));
  if (H5Sget_simple_extent_ndims(in_file.id()) != 1) throw StorageError("a dataset is not a list");
  check(H5Sselect_hyperslab(in_file.id(), H5S_SELECT_SET, &first_row, nullptr, &rows, nullptr));
  const Handle in_memory = own(H5Screate_simple(1, &rows, nullptr));
  check(H5Dread(dataset.id(), type, in_memory.id(), in_file.id(), H5P_DEFAULT, elements));
}

void write_attribute(hid_t group, const std::string& object, const std::string& name, hid_t type,
                     const void* value) {
  const Handle scalar = own(H5Screate(H5S_SCALAR));
  const Handle attribute = own(H5Acreate_by_name(group, object.c_str(), name.c_str(), type, scalar.id(),
                                                 H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  check(H5Awrite(attribute.id(), type, value));
}

}  // namespace

Error cannot_write(const std::filesystem::path& path, const StorageError& cause) {
  return Error{fmt::format("cannot write {}: {}. Make room there, or choose another --out.", path.string(),
                           cause.what())};
}

Handle::~Handle() {
  if (id_ < 0) return;
  const auto lock = enter_library();
  H5Idec_ref(id_);
}

Dataset::Dataset(Handle handle, std::string name)
    : handle_(std::move(handle)),
      type_(own(H5Dget_type(handle_.id()))),
      name_(std::move(name)),
      rows_(row_count(handle_)) {}

bool Dataset::holds(const ElementType& type) const {
  const auto lock = enter_library();
  return H5Tequal(type_.id(), hdf5_type(type)) > 0;
}

std::vector<std::string> Dataset::field_names() const {
  const auto lock = enter_library();
  std::vector<std::string> names(check(H5Tget_nmembers(type_.id())));
  for (unsigned i = 0; i < names.size(); ++i) {
    const std::unique_ptr<char, decltype(&H5free_memory)> field(H5Tget_member_name(type_.id(), i),
                                                                H5free_memory);
    if (field) names[i] = field.get();
  }
  return names;
}

void Dataset::read(const ElementType& type, std::span<std::byte> elements, size_t first_row) const {
  if (elements.empty()) return;
  auto lock = enter_library();
  const hsize_t rows = elements.size() / type.width;
  if (rows == rows_ && elements.size() <= kCompactBytes) {
    check(H5Dread(handle_.id(), hdf5_type(type), H5S_ALL, H5S_ALL, H5P_DEFAULT, elements.data()));
    return;
  }
  const hsize_t chunk_rows = holds(type) ? chunk_rows_if_as_written(handle_) : 0;
  if (chunk_rows == 0) {
    read_through_filters(handle_, hdf5_type(type), first_row, rows, elements.data());
    return;
  }
  for (hsize_t row = 0; row < rows; row += chunk_rows) {
    const hsize_t offset = first_row + row;
    hsize_t stored_bytes = 0;
    uint32_t skipped_filters = 0;
    check(H5Dget_chunk_storage_size(handle_.id(), &offset, &stored_bytes));
    std::string chunk(stored_bytes, '\0');
#if H5_VERSION_GE(2, 0, 0)
    size_t room = chunk.size();
    check(H5Dread_chunk2(handle_.id(), H5P_DEFAULT, &offset, &skipped_filters, chunk.data(), &room));
#else
    check(H5Dread_chunk(handle_.id(), H5P_DEFAULT, &offset, &skipped_filters, chunk.data()));
#endif

    lock.unlock();
    const std::span part = elements.subspan(row * type.width, std::min(chunk_rows, rows - row) * type.width);
    if (!decode_chunk(chunk, type.width, chunk_rows, part))
      throw StorageError(fmt::format("'{}' is corrupt", name_));
    lock.lock();
  }
}

bool Node::has(const std::string& name) const {
  const auto lock = enter_library();
  return check(H5Lexists(handle_.id(), name.c_str(), H5P_DEFAULT)) > 0;
}

Node Node::make_group(const std::string& name) const {
  const auto lock = enter_library();
  return Node(own(H5Gcreate2(handle_.id(), name.c_str(), H5P_DEFAULT, properties().group, H5P_DEFAULT)));
}

Node Node::group(const std::string& name) const {
  const auto lock = enter_library();
  return Node(own(H5Gopen2(handle_.id(), name.c_str(), H5P_DEFAULT)));
}

void Node::set_attribute(const std::string& object, const std::string& name, std::string_view text) const {
  const auto lock = enter_library();
  const std::string terminated(text);
  const char* pointer = terminated.c_str();
  write_attribute(handle_.id(), object, name, text_type(), static_cast<const void*>(&pointer));
}

void Node::set_attribute(const std::string& object, const std::string& name, int64_t number) const {
  const auto lock = enter_library();
  write_attribute(handle_.id(), object, name, hdf5_type({ElementType::kSigned, sizeof number}), &number);
}

int64_t Node::integer_attribute(const std::string& name) const {
  const auto lock = enter_library();
  const Handle attribute = own(H5Aopen(handle_.id(), name.c_str(), H5P_DEFAULT));
  if (H5Sget_simple_extent_npoints(own(H5Aget_space(attribute.id())).id()) != 1) {
    throw StorageError(fmt::format("attribute '{}' is not one number", name));
  }
  int64_t number = 0;
  check(H5Aread(attribute.id(), H5T_NATIVE_INT64, &number));
  return number;
}

void Node::write(const std::string& name, const ElementType& type,
                 std::span<const std::byte> elements) const {
  const auto lock = enter_library();
  if (elements.size() <= kCompactBytes) {
    write_compact(handle_.id(), name, type, elements);
    return;
  }
  const hsize_t rows = elements.size() / type.width;
  const Handle dataset = create_chunked(handle_.id(), name, type, std::min<hsize_t>(rows, kChunkRows));
  check(H5Dset_extent(dataset.id(), &rows));
  check(H5Dwrite(dataset.id(), hdf5_type(type), H5S_ALL, H5S_ALL, H5P_DEFAULT, elements.data()));
  check(H5Dflush(dataset.id()));  // so that a full disk is not first noticed in a destructor
}

void Node::append(const std::string& name, const ElementType& type,
                  std::span<const std::byte> elements) const {
  const bool is_new = !has(name);
  if (is_new && elements.size() <= kCompactBytes) {
    write(name, type, elements);
    return;
  }

  const size_t rows = elements.size() / type.width;
  const size_t chunk_rows = is_new ? std::min(rows, kChunkRows) : kChunkRows;
  auto lock = enter_library();
  const Handle dataset =
      is_new ? create_chunked(handle_.id(), name, type, chunk_rows) : open_dataset(handle_.id(), name);
  const hsize_t first_row = is_new ? 0 : row_count(dataset);
  const hsize_t total_rows = first_row + rows;
  if (chunk_rows == kChunkRows) check(H5Dset_extent(dataset.id(), &total_rows));

  for (size_t row = 0; row < rows; row += chunk_rows) {
    lock.unlock();
    const std::string chunk =
        encode_chunk(elements.subspan(row * type.width, std::min(chunk_rows, rows - row) * type.width),
                     type.width, chunk_rows);
    lock.lock();
    const hsize_t offset = first_row + row;
    check(H5Dwrite_chunk(dataset.id(), H5P_DEFAULT, 0, &offset, chunk.size(), chunk.data()));
  }
}

Dataset Node::dataset(const std::string& name) const {
  const auto lock = enter_library();
  return {open_dataset(handle_.id(), name), name};
}

std::vector<std::byte> Node::read(const std::string& name, const ElementType& type) const {
  const Dataset stored = dataset(name);
  std::vector<std::byte> elements(stored.rows() * type.width);
  stored.read(type, elements);
  return elements;
}

void Node::write_texts(const std::string& name, std::span<const std::string> texts) const {
  const auto lock = enter_library();
  const Handle dataset =
      create_dataset(handle_.id(), name, text_type(), texts.size(), texts.size(), properties().contiguous);
  if (texts.empty()) return;
  const std::vector<const char*> pointers =
      project(texts, [](const std::string& text) { return text.c_str(); });
  check(H5Dwrite(dataset.id(), text_type(), H5S_ALL, H5S_ALL, properties().text_transfer,
                 static_cast<const void*>(pointers.data())));
}

std::vector<std::string> Node::read_texts(const std::string& name) const {
  const auto lock = enter_library();
  const Handle dataset = open_dataset(handle_.id(), name);
  std::vector<char*> pointers(row_count(dataset));
  if (pointers.empty()) return {};
  check(H5Dread(dataset.id(), text_type(), H5S_ALL, H5S_ALL, properties().text_transfer,
                static_cast<void*>(pointers.data())));
  std::vector<std::string> texts =
      project(pointers, [](const char* text) { return std::string(text ? text : ""); });
  for (char* pointer : pointers) H5free_memory(pointer);
  return texts;
}

Hdf5File Hdf5File::create(const std::filesystem::path& path) {
  const auto lock = enter_library();
  return {own(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, properties().file, properties().file_access)), path};
}

Hdf5File Hdf5File::open(const std::filesystem::path& path) {
  const auto lock = enter_library();
  return {own(H5Fopen(path.c_str(), H5F_ACC_RDONLY, properties().file_access)), path};
}

Node Hdf5File::root() const {
  const auto lock = enter_library();
  return Node(own(H5Gopen2(handle_.id(), "/", H5P_DEFAULT)));
}

void Hdf5File::close_and_sync() {
  {
    const auto lock = enter_library();
    check(H5Fclose(handle_.release()));
  }
  File::open(path_).sync();
}

}  // namespace lockstep::storage
