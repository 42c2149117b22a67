#include "probes/mpi_tuner/classes.h"

#include <map>
#include <mutex>
#include <set>

namespace lockstep::probes::mpi_tuner {
namespace {

// Rare calls and short-lived communicators would never repay a search.
constexpr int kCallsBeforeTuning = 16;

// Used by one thread at a time, as a communicator's collectives are.
class Classes {
 public:
  TunedClass* count_call(MPI_Comm comm, const Collective& collective, int size_class) {
    Entry& entry = entries_[{collective.number, size_class}];
    if (entry.calls++ == kCallsBeforeTuning) {
      if (!team_) team_ = Team::of(comm);
      if (team_) entry.tuned = std::make_unique<TunedClass>(*team_, collective, size_class);
    }
    return entry.tuned.get();
  }

  void finish() {
    for (const auto& [key, entry] : entries_) {
      if (entry.tuned) entry.tuned->finish();
    }
  }

 private:
  struct Entry {
    int64_t calls = 0;
    std::unique_ptr<TunedClass> tuned;
  };

  std::unique_ptr<Team> team_;
  std::map<std::pair<int, int>, Entry> entries_;
};

struct Registry {
  int key = MPI_KEYVAL_INVALID;
  std::mutex mutex;
  std::set<Classes*> alive;
};
// Never destroyed, since a program may free communicators and finalize while it exits.
constinit Registry* registry = nullptr;

int never_copy(MPI_Comm /*comm*/, int /*key*/, void* /*state*/, void* /*value*/, void* /*copy*/,
               int* copies) {
  *copies = 0;
  return MPI_SUCCESS;
}

int forget(MPI_Comm /*comm*/, int /*key*/, void* value, void* /*state*/) {
  const std::unique_ptr<Classes> classes(static_cast<Classes*>(value));
  const std::scoped_lock lock(registry->mutex);
  registry->alive.erase(classes.get());
  return MPI_SUCCESS;
}

}  // namespace

void start_classes() {
  registry = new Registry;
  PMPI(Comm_create_keyval)(never_copy, forget, &registry->key, nullptr);
}

void finish_classes() {
  const std::scoped_lock lock(registry->mutex);
  for (Classes* classes : registry->alive) classes->finish();
}

TunedClass* class_of(MPI_Comm comm, const Collective& collective, int64_t bytes) {
  Classes* classes = nullptr;
  int is_known = 0;
  if (PMPI(Comm_get_attr)(comm, registry->key, static_cast<void*>(&classes), &is_known) != MPI_SUCCESS)
    return nullptr;
  if (is_known == 0) {
    classes = new Classes;
    PMPI(Comm_set_attr)(comm, registry->key, classes);
    const std::scoped_lock lock(registry->mutex);
    registry->alive.insert(classes);
  }
  return classes->count_call(comm, collective, tuner::size_class_of(bytes));
}

}  // namespace lockstep::probes::mpi_tuner
