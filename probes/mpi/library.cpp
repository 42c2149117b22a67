#include "probes/mpi/library.h"

#include <dlfcn.h>
#include <link.h>

#include <climits>
#include <string_view>

namespace lockstep::probes::mpi {
namespace {

using Path = std::array<char, PATH_MAX>;

// The path is copied out, because dlopen may deadlock if it is called during the walk.
bool find_loaded_object(int index, Path& path) {
  struct Search {
    int to_pass;
    Path& path;
  } search{index, path};
  const auto visit = [](dl_phdr_info* object, size_t, void* state) {
    auto& [to_pass, found] = *static_cast<Search*>(state);
    if (to_pass-- > 0) return 0;
    found[std::string_view(object->dlpi_name).copy(found.data(), found.size() - 1)] = '\0';
    return 1;
  };
  return dl_iterate_phdr(visit, &search) != 0;
}

bool is_ours(void* address) {
  Dl_info theirs{};
  Dl_info ours{};
  return dladdr(address, &theirs) != 0 && dladdr(reinterpret_cast<void*>(is_ours), &ours) != 0 &&
         theirs.dli_fbase == ours.dli_fbase;
}

// Reaches what was loaded with RTLD_LOCAL. The object is left open, so that the address stays good.
void* find_in_any_object(const char* name) {
  Path path;
  for (int index = 1; find_loaded_object(index, path); ++index) {  // 0 is the program
    void* object = dlopen(path.data(), RTLD_LAZY | RTLD_NOLOAD);
    if (object == nullptr) continue;
    if (void* address = dlsym(object, name); address != nullptr && !is_ours(address)) return address;
    dlclose(object);
  }
  return nullptr;
}

void* find(void* scope, const char* name) {
  void* address = dlsym(scope, name);
  if (address == nullptr) address = find_in_any_object(name);
  dlerror();  // or the job would take our failures for its own
  return address;
}

}  // namespace

void* find_function(const char* name) { return find(RTLD_NEXT, name); }

// The program may hold the copy of a library's variable that counts, and it comes before the probe.
void* find_variable(const char* name) { return find(RTLD_DEFAULT, name); }

bool is_familiar() {
#if defined(OPEN_MPI)
  return find_variable("ompi_mpi_comm_world") != nullptr;
#elif defined(MPICH)
  return find_function("MPIR_Dup_fn") != nullptr;  // part of the ABI that MPICH's descendants share
#else
  return false;
#endif
}

}  // namespace lockstep::probes::mpi
