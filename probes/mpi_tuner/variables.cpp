#include "probes/mpi_tuner/variables.h"

#include <optional>
#include <tuple>
#include <utility>

#include "probes/mpi/library.h"

namespace lockstep::probes::mpi_tuner {
namespace {

constinit bool is_open = false;

class Variable {
 public:
  explicit Variable(const std::string& name) {
    int index = 0;
    exists_ = PMPI(T_cvar_get_index)(name.c_str(), &index) == MPI_SUCCESS &&
              PMPI(T_cvar_handle_alloc)(index, nullptr, &handle_, &count_) == MPI_SUCCESS;
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() {
    if (exists_) PMPI(T_cvar_handle_free)(&handle_);
  }

  template <class Number = int>
  [[nodiscard]] std::optional<Number> number() const {
    alignas(int64_t) std::array<Number, sizeof(int64_t)> room{};
    if (!exists_ || PMPI(T_cvar_read)(handle_, room.data()) != MPI_SUCCESS) return std::nullopt;
    return room[0];
  }

  // Open MPI copies the whole text, whatever length it has announced.
  [[nodiscard]] bool has_text() const {
    std::vector<char> text(std::max(count_, 1 << 17));
    return exists_ && PMPI(T_cvar_read)(handle_, text.data()) == MPI_SUCCESS && text[0] != '\0';
  }

  [[nodiscard]] bool write(int value) const {
    const std::array<int, 2> room{value};
    return exists_ && PMPI(T_cvar_write)(handle_, room.data()) == MPI_SUCCESS;
  }

 private:
  bool exists_ = false;
  MPI_T_cvar_handle handle_{};
  int count_ = 0;
};

std::string algorithm_variable(const Collective& collective) {
  return "coll_tuned_" + std::string(collective.name) + "_algorithm";
}

std::string find_obstacle() {
  const std::optional<int> priority = Variable("coll_tuned_priority").number();
  if (!priority) return "Open MPI's component `tuned` is not in use. See the MCA parameter `coll`.";
  // The others only pass calls on, or serve other kinds of call and of communicator.
  for (const std::string rival : {"adapt", "basic", "fca", "han", "hcoll", "portals4", "sm", "ucc"}) {
    if (Variable("coll_" + rival + "_priority").number() >= priority &&
        Variable("coll_" + rival + "_enable").number() != 0)
      return "the component `" + rival + "` serves them. Give `tuned` the higher priority.";
  }
  if (Variable("coll_tuned_use_dynamic_rules").number<bool>() != true)
    return "coll_tuned_use_dynamic_rules is off. Set it to 1.";
  if (Variable("coll_tuned_dynamic_rules_filename").has_text())
    return "coll_tuned_dynamic_rules_filename names a rules file. Unset it to tune.";
  for (const Collective* collective : kCollectives) {
    const std::string name = algorithm_variable(*collective);
    if (Variable(name).number().value_or(0) != 0) return name + " forces an algorithm. Unset it to tune.";
    if (!Variable(name).write(0)) return "this Open MPI does not let " + name + " be changed.";
  }
  return "";
}

}  // namespace

std::string open_variables() {
  // Open MPI takes the level that is asked for here as the whole library's.
  int level = MPI_THREAD_SINGLE;
  PMPI(Query_thread)(&level);
  is_open = PMPI(T_init_thread)(level, &level) == MPI_SUCCESS;
  return is_open ? find_obstacle() : "MPI's tool interface does not start.";
}

void close_variables() {
  if (std::exchange(is_open, false)) PMPI(T_finalize)();
}

Forcing::Forcing(const Collective& collective, const Method& method) {
  const std::string name = algorithm_variable(collective);
  force(name, method.algorithm);
  force(name + "_segmentsize", method.segment_bytes);
  if (method.fan_out != 0) force(name + "_chain_fanout", method.fan_out);
}

Forcing::~Forcing() {
  for (const auto& [variable, value] : before_) std::ignore = Variable(variable).write(value);
}

void Forcing::force(const std::string& variable, int value) {
  const Variable control(variable);
  const std::optional<int> before = control.number();
  if (before == value) return;
  if (before && control.write(value)) {
    before_.emplace_back(variable, *before);
  } else {
    has_worked_ = false;
  }
}

}  // namespace lockstep::probes::mpi_tuner
