// What NCCL calls of its tuner. Nothing here fails, because the job's collective would.

#include <cerrno>
#include <utility>

#include "probes/nccl/tuned_group.h"
#include "probes/nccl/tuner_interface.h"
#include "probes/probe.h"

namespace lockstep::probes::nccl {
namespace {

// It is null, and nothing is changed, unless tuning was asked for and the profiler is ours too.
using Context = std::shared_ptr<TunedGroup>;

TunedGroup& group_of(void* context) { return **static_cast<Context*>(context); }

Context* adopt_group(size_t size, std::optional<uint64_t> id) {
  Context group = std::exchange(group_being_made(), nullptr);
  if (!group || std::cmp_not_equal(group->shape().size, size) || (id && id != group->shape().id))
    return nullptr;
  return new (std::nothrow) Context(std::move(group));
}

Result init_v4(size_t size, size_t /*nodes*/, void* /*logger*/, void** context) {
  *context = adopt_group(size, std::nullopt);
  return kSuccess;
}

Result init_v5(void** context, uint64_t id, size_t size, size_t /*nodes*/, void* /*logger*/,
               void* /*domains*/, void* /*constants*/) {
  *context = adopt_group(size, id);
  return kSuccess;
}

Result init_v6(void** context, uint64_t id, size_t size, size_t /*nodes*/, void* /*logger*/,
               void* /*domains*/, void* /*constants*/) {
  *context = adopt_group(size, id);
  if (*context != nullptr) group_of(*context).allow_chunks();
  return kSuccess;
}

Result query(void* context, int function, size_t bytes, int /*pipelined*/, float* table, int algorithms,
             int protocols, int /*is_registered*/, int* channels) {
  if (context == nullptr) return kSuccess;
  const int error_before = errno;
  Costs costs({table, static_cast<size_t>(algorithms) * protocols}, protocols);
  if (const std::optional<Choice> choice = group_of(context).choose(function, bytes, costs)) {
    costs.choose(choice->cell);
    *channels = choice->channels;
  }
  errno = error_before;
  return kSuccess;
}

Result query_chunk(void* context, int function, size_t /*bytes*/, int algorithm, int protocol,
                   int /*channels*/, size_t* chunk_bytes) {
  if (context == nullptr) return kSuccess;
  if (const size_t chosen = group_of(context).chunk_bytes(function, {algorithm, protocol}))
    *chunk_bytes = chosen;
  return kSuccess;
}

Result finalize(void* context) {
  if (context != nullptr) group_of(context).flush_reports();
  delete static_cast<Context*>(context);
  return kSuccess;
}

}  // namespace

extern "C" {
LOCKSTEP_EXPORT constinit TunerV4 ncclTunerPlugin_v4{"Lockstep", init_v4, query, finalize};
LOCKSTEP_EXPORT constinit TunerV5 ncclTunerPlugin_v5{"Lockstep", init_v5, query, finalize};
LOCKSTEP_EXPORT constinit TunerV6 ncclTunerPlugin_v6{{"Lockstep", init_v6, query, finalize}, query_chunk};
}

}  // namespace lockstep::probes::nccl
