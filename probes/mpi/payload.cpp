#include "probes/mpi/payload.h"

#include <bit>
#include <type_traits>

#include "probes/probe.h"

namespace lockstep::probes::mpi {
namespace {

struct BasicType {
  MPI_Datatype handle;
  Payload element;
};

template <class T>
BasicType basic(MPI_Datatype handle) {
  if constexpr (std::is_floating_point_v<T>) {
    return {handle, {sizeof(T), sizeof(T) == 4 ? kLockstepFloat32 : kLockstepFloat64}};
  } else {
    constexpr std::array kSigned{kLockstepInt8, kLockstepInt16, kLockstepInt32, kLockstepInt64};
    constexpr std::array kUnsigned{kLockstepUint8, kLockstepUint16, kLockstepUint32, kLockstepUint64};
    return {handle, {sizeof(T), (std::is_signed_v<T> ? kSigned : kUnsigned)[std::countr_zero(sizeof(T))]}};
  }
}

// The most common first.
auto list_basic_types() {
  return std::array{
      basic<float>(MPI_FLOAT),
      basic<double>(MPI_DOUBLE),
      basic<int>(MPI_INT),
      basic<uint8_t>(MPI_BYTE),
      basic<int8_t>(MPI_CHAR),
      basic<long>(MPI_LONG),
      basic<long long>(MPI_LONG_LONG),
      basic<short>(MPI_SHORT),
      basic<signed char>(MPI_SIGNED_CHAR),
      basic<unsigned>(MPI_UNSIGNED),
      basic<unsigned char>(MPI_UNSIGNED_CHAR),
      basic<unsigned short>(MPI_UNSIGNED_SHORT),
      basic<unsigned long>(MPI_UNSIGNED_LONG),
      basic<unsigned long long>(MPI_UNSIGNED_LONG_LONG),
      basic<int8_t>(MPI_INT8_T),
      basic<int16_t>(MPI_INT16_T),
      basic<int32_t>(MPI_INT32_T),
      basic<int64_t>(MPI_INT64_T),
      basic<uint8_t>(MPI_UINT8_T),
      basic<uint16_t>(MPI_UINT16_T),
      basic<uint32_t>(MPI_UINT32_T),
      basic<uint64_t>(MPI_UINT64_T),
  };
}

constinit decltype(list_basic_types()) basic_types{};

Payload element_of(MPI_Datatype type) {
  const auto known = std::ranges::find(basic_types, type, &BasicType::handle);
  if (known != basic_types.end()) return known->element;
  // Asking about a bad handle would end the job, where its own call might only have returned an error.
  MPI_Count bytes = kUnknownBytes;
  if (type != MPI_DATATYPE_NULL && type != MPI_Datatype{}) PMPI(Type_size_x)(type, &bytes);
  return {bytes, kLockstepUnknownType};
}

}  // namespace

void learn_basic_types() { basic_types = list_basic_types(); }

Payload payload_of(int64_t count, MPI_Datatype type) {
  if (count == 0) return {0, kLockstepUnknownType};
  Payload payload = element_of(type);
  if (count < 0 || payload.bytes < 0 || __builtin_mul_overflow(payload.bytes, count, &payload.bytes))
    payload.bytes = kUnknownBytes;
  return payload;
}

}  // namespace lockstep::probes::mpi
