// MPI programs for the tuner's tests. They check every result, and abort on a wrong one.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <map>
#include <numeric>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

using Numbers = std::vector<int>;

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "wrong: %s\n", what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

// Ints as MPI_INT, or else in threes with a gap after each int.
struct Layout {
  explicit Layout(bool is_sparse) : stride(is_sparse ? 2 : 1), ints(is_sparse ? 3 : 1) {
    if (!is_sparse) return;
    MPI_Datatype spaced{};
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_contiguous(ints, spaced, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&spaced);
  }
  Layout(const Layout&) = delete;
  Layout& operator=(const Layout&) = delete;
  ~Layout() {
    if (type != MPI_INT) MPI_Type_free(&type);
  }

  [[nodiscard]] Numbers filled(int count, auto value) const {
    Numbers numbers(static_cast<size_t>(count) * stride, -1);
    for (int i = 0; i < count; ++i) numbers[static_cast<size_t>(i) * stride] = value(i);
    return numbers;
  }
  [[nodiscard]] Numbers blank(int count) const {
    return filled(count, [](int) { return -2; });
  }

  int stride;
  int ints;
  MPI_Datatype type = MPI_INT;
};

// For Layout(true).
void add_sparse(void* from, void* to, int* count, MPI_Datatype* /*type*/) {
  for (int i = 0; i < *count * 6; i += 2) static_cast<int*>(to)[i] += static_cast<int*>(from)[i];
}

// An int stands for the function a * x + b, with 15 bits for each. Their order shows in their composition.
int composed(int outer, int inner) {
  constexpr int kBits = 15;
  constexpr int kMask = (1 << kBits) - 1;
  const int a = outer >> kBits;
  return (((a * (inner >> kBits)) & kMask) << kBits) | (((a * (inner & kMask)) + (outer & kMask)) & kMask);
}
void compose(void* from, void* to, int* count, MPI_Datatype* /*type*/) {
  auto* const outer = static_cast<int*>(from);
  std::transform(outer, outer + *count, static_cast<int*>(to), static_cast<int*>(to), composed);
}

class Caller {
 public:
  explicit Caller(MPI_Comm comm) : comm_(comm) {
    MPI_Comm_rank(comm, &rank_);
    MPI_Comm_size(comm, &size_);
    MPI_Op_create(add_sparse, 1, &add_sparse_);
    MPI_Op_create(compose, 0, &compose_);
  }
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() {
    MPI_Op_free(&add_sparse_);
    MPI_Op_free(&compose_);
  }

  // The step varies the data, the root, the datatypes and MPI_IN_PLACE, but not the class of a call.
  void call_all(int count, int step) {
    step_ = step;
    all_reduce(count);
    broadcast(count);
    all_gather(count);
    all_to_all(count);
    reduce_scatter(count, true);
    reduce_scatter(count, false);
  }

  void reduce_in_order(int count) {
    const auto function_of = [](int rank, int i) { return (((2 * rank) + 3) << 15) + (rank * rank) + i; };
    const auto all_composed = [&](int i) {
      int whole = function_of(0, i);
      for (int rank = 1; rank < size_; ++rank) whole = composed(whole, function_of(rank, i));
      return whole;
    };
    const Layout ints(false);
    const Numbers sent = ints.filled(count * size_, [&](int i) { return function_of(rank_, i); });
    Numbers got = sent;
    MPI_Allreduce(MPI_IN_PLACE, got.data(), count * size_, MPI_INT, compose_, comm_);
    require(got == ints.filled(count * size_, all_composed), "ordered all-reduce");
    const Numbers share = ints.filled(count, [&](int i) { return all_composed((rank_ * count) + i); });
    got = ints.blank(count);
    MPI_Reduce_scatter(sent.data(), got.data(), Numbers(size_, count).data(), MPI_INT, compose_, comm_);
    require(got == share, "ordered reduce-scatter");
    got = ints.blank(count);
    MPI_Reduce_scatter_block(sent.data(), got.data(), count, MPI_INT, compose_, comm_);
    require(got == share, "ordered reduce-scatter of blocks");
  }

 private:
  [[nodiscard]] int datum(int rank, int i) const { return (i * 7) + step_ + (rank * (i % 13 + 1000)); }
  [[nodiscard]] int sum(int i) const {
    return (size_ * datum(0, i)) + (size_ * (size_ - 1) / 2 * (i % 13 + 1000));
  }
  [[nodiscard]] bool in_place() const { return step_ % 5 < 2; }
  // In reductions all members have the same datatype. Elsewhere each has its own.
  [[nodiscard]] bool is_sparse(int count, int salt = 0) const {
    return count % 3 == 0 && (step_ + salt) % 3 == 0;
  }
  [[nodiscard]] MPI_Op sum_for(const Layout& layout) const {
    return layout.ints == 1 ? MPI_SUM : add_sparse_;
  }

  void all_reduce(int count) {
    const Layout layout(is_sparse(count));
    const Numbers sent = layout.filled(count, [&](int i) { return datum(rank_, i); });
    Numbers got = in_place() ? sent : layout.blank(count);
    MPI_Allreduce(in_place() ? MPI_IN_PLACE : sent.data(), got.data(), count / layout.ints, layout.type,
                  sum_for(layout), comm_);
    require(got == layout.filled(count, [&](int i) { return sum(i); }), "all-reduce");
  }

  void broadcast(int count) {
    const Layout layout(is_sparse(count, rank_));
    const int root = step_ / 2 % size_;
    const Numbers sent = layout.filled(count, [&](int i) { return datum(root, i); });
    Numbers got = rank_ == root ? sent : layout.blank(count);
    MPI_Bcast(got.data(), count / layout.ints, layout.type, root, comm_);
    require(got == sent, "broadcast");
  }

  void all_gather(int count) {
    const Layout from(is_sparse(count, rank_));
    const Layout to(is_sparse(count, 2 * rank_ + 1));
    const auto gathered = [&](int i) { return datum(i / count, i % count); };
    Numbers got =
        to.filled(count * size_, [&](int i) { return in_place() && i / count == rank_ ? gathered(i) : 0; });
    const Numbers sent = from.filled(count, [&](int i) { return datum(rank_, i); });
    MPI_Allgather(in_place() ? MPI_IN_PLACE : sent.data(), in_place() ? 0 : count / from.ints,
                  in_place() ? MPI_DATATYPE_NULL : from.type, got.data(), count / to.ints, to.type, comm_);
    require(got == to.filled(count * size_, gathered), "all-gather");
  }

  // One datatype for both sides, since Open MPI's own choice for some sizes fails otherwise.
  void all_to_all(int count) {
    const Layout layout(is_sparse(count, rank_));
    const Numbers sent = layout.filled(count * size_, [&](int i) { return datum(rank_, i); });
    Numbers got = in_place() ? sent : layout.blank(count * size_);
    MPI_Alltoall(in_place() ? MPI_IN_PLACE : sent.data(), count / layout.ints, layout.type, got.data(),
                 count / layout.ints, layout.type, comm_);
    require(got == layout.filled(count * size_,
                                 [&](int i) { return datum(i / count, (rank_ * count) + (i % count)); }),
            "all-to-all");
  }

  // Uneven shares give one member's to the next.
  void reduce_scatter(int count, bool is_even) {
    const Layout layout(is_sparse(count));
    Numbers shares(size_, count / layout.ints);
    if (!is_even) shares[(step_ + 1) % size_] += std::exchange(shares[step_ % size_], 0);
    const int first = std::reduce(shares.begin(), shares.begin() + rank_) * layout.ints;
    const Numbers sent = layout.filled(count * size_, [&](int i) { return datum(rank_, i); });
    Numbers got = in_place() ? sent : layout.blank(count * size_);
    const void* from = in_place() ? MPI_IN_PLACE : sent.data();
    if (is_even) {
      MPI_Reduce_scatter_block(from, got.data(), shares[0], layout.type, sum_for(layout), comm_);
    } else {
      MPI_Reduce_scatter(from, got.data(), shares.data(), layout.type, sum_for(layout), comm_);
    }
    const Numbers wanted = layout.filled(shares[rank_] * layout.ints, [&](int i) { return sum(first + i); });
    require(std::equal(wanted.begin(), wanted.end(), got.begin()), "reduce-scatter");
  }

  MPI_Comm comm_;
  int rank_ = 0;
  int size_ = 0;
  int step_ = 0;
  MPI_Op add_sparse_{};
  MPI_Op compose_{};
};

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

void call_for(MPI_Comm comm, int steps, int count) {
  Caller caller(comm);
  for (int step = 0; step < steps; ++step) caller.call_all(count, step);
}

// The most elements that a member reduces at once tell the algorithms of an all-reduce apart.
int longest_piece(MPI_Comm comm, int count) {
  static thread_local int longest = 0;
  longest = 0;
  MPI_Op measure{};
  MPI_Op_create([](void*, void*, int* piece, MPI_Datatype*) { longest = std::max(longest, *piece); }, 1,
                &measure);
  PMPI_Allreduce(MPI_IN_PLACE, Numbers(count).data(), count, MPI_INT, measure, comm);
  PMPI_Allreduce(MPI_IN_PLACE, &longest, 1, MPI_INT, MPI_MAX, comm);
  MPI_Op_free(&measure);
  return longest;
}

void results() {
  Caller caller(MPI_COMM_WORLD);
  for (int step = 0; step < 220; ++step) {
    for (const int count : {1, 33, 8193 + (3 * (step % 7))}) caller.call_all(count, step);
    caller.reduce_in_order(300);
  }
}

void ordered() {
  Caller caller(MPI_COMM_WORLD);
  for (const int count : {16, 32, 64, 128}) caller.reduce_in_order(count);
}

void brief() { call_for(MPI_COMM_WORLD, 60, 33); }

void killed() {
  call_for(MPI_COMM_WORLD, 750, 33);
  std::raise(SIGKILL);
}

// Fortran's numbers for communicators are the lowest free ones, so a leak would show in them.
void lifetimes() {
  int copies = 0;
  int key = 0;
  const auto count_copy = [](MPI_Comm, int, void* count, void*, void*, int* keeps) {
    ++*static_cast<int*>(count);
    return *keeps = 0;
  };
  MPI_Comm_create_keyval(count_copy, MPI_COMM_NULL_DELETE_FN, &key, &copies);
  const int usual_piece = longest_piece(MPI_COMM_WORLD, 600);
  for (int turn = 0; turn < 6; ++turn) {
    MPI_Comm part{};
    MPI_Comm_split(MPI_COMM_WORLD, world_rank() < turn % 3 ? 0 : 1, -world_rank(), &part);
    MPI_Comm_set_attr(part, key, nullptr);
    call_for(part, 40, 33);
    MPI_Comm_free(&part);
  }
  require(copies == 0, "attributes were copied");
  std::array<MPI_Comm, 8> later{};
  for (MPI_Comm& comm : later) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  require(MPI_Comm_c2f(later.back()) < 3 + std::ssize(later), "communicators leak");
  require(longest_piece(later[0], 600) == usual_piece, "a later communicator has a forced algorithm");

  MPI_Comm half{};
  MPI_Comm both{};
  MPI_Comm_split(MPI_COMM_WORLD, world_rank() % 2, 0, &half);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - (world_rank() % 2), 0, &both);
  for (int step = 0; step < 40; ++step) {
    const int side = world_rank() % 2;
    int other = -1;
    MPI_Allreduce(&side, &other, 1, MPI_INT, MPI_MAX, both);
    require(other == 1 - side, "intercommunicator");
  }
}

int handled = 0;
void handle(MPI_Comm* comm, int* /*error*/, ...) { handled += *comm == MPI_COMM_WORLD ? 1 : 100; }

void errors() {
  MPI_Errhandler handler{};
  MPI_Comm_create_errhandler(handle, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  for (int step = 1; step <= 100; ++step) {
    int value = 0;
    require(MPI_Bcast(&value, 1, MPI_INT, 99, MPI_COMM_WORLD) == MPI_ERR_ROOT, "the error");
    require(handled == step, "the handler");
  }
}

// Each thread is tuned, while the other makes communicators that must not take its algorithms.
void threads() {
  const int usual_piece = longest_piece(MPI_COMM_WORLD, 600);
  std::array<MPI_Comm, 2> comms{};
  for (MPI_Comm& comm : comms) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  const auto work = [&](MPI_Comm comm) {
    Caller caller(comm);
    for (int step = 0; step < 40; ++step) {
      caller.call_all(33, step);
      MPI_Comm fresh{};
      MPI_Comm_dup(comm, &fresh);
      require(longest_piece(fresh, 600) == usual_piece, "a thread's communicator has a forced algorithm");
      MPI_Comm_free(&fresh);
    }
  };
  const std::jthread other(work, comms[0]);
  work(comms[1]);
}

void unfinished_duplicate() {
  const int usual_piece = longest_piece(MPI_COMM_WORLD, 600);
  MPI_Comm source{};
  MPI_Comm copy{};
  MPI_Request request{};
  MPI_Comm_dup(MPI_COMM_WORLD, &source);
  call_for(MPI_COMM_WORLD, 30, 33);
  MPI_Comm_idup(source, &copy, &request);
  call_for(MPI_COMM_WORLD, 60, 33);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  require(longest_piece(copy, 600) == usual_piece, "the duplicate has a forced algorithm");
}

// The second int of each pair, so that the type's true lower bound is not 0.
void one_field() {
  const int one = 1;
  const MPI_Aint place = sizeof(int);
  MPI_Datatype field{};
  MPI_Datatype pair{};
  MPI_Op add{};
  MPI_Type_create_hindexed(1, &one, &place, MPI_INT, &field);
  MPI_Type_create_resized(field, 0, 2 * sizeof(int), &pair);
  MPI_Type_commit(&pair);
  MPI_Op_create(
      [](void* from, void* to, int* count, MPI_Datatype* /*type*/) {
        for (int i = 1; i < 2 * *count; i += 2) static_cast<int*>(to)[i] += static_cast<int*>(from)[i];
      },
      1, &add);
  const Numbers ones(202, 1);
  for (int step = 0; step < 100; ++step) {
    Numbers sums(ones.size());
    MPI_Allreduce(ones.data(), sums.data(), 101, pair, add, MPI_COMM_WORLD);
    require(sums.front() == 0 && sums.back() == 3, "the field's sum");
  }
}

void pieces() {
  for (const int count : {4095, 4096, 8191, 8192}) {
    const int longest = longest_piece(MPI_COMM_WORLD, count);
    if (world_rank() == 0) std::printf("%d\n", longest);
  }
}

}  // namespace

extern "C" void play(const char* name) {
  const std::map<std::string, void (*)()> scenes{
      {"results", results}, {"one_field", one_field},
      {"brief", brief},     {"ordered", ordered},
      {"killed", killed},   {"lifetimes", lifetimes},
      {"errors", errors},   {"threads", threads},
      {"pieces", pieces},   {"unfinished_duplicate", unfinished_duplicate}};
  const int wanted = scenes.at(name) == threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  int level = 0;
  MPI_Init_thread(nullptr, nullptr, wanted, &level);
  MPI_Query_thread(&level);
  require(level == wanted, "the level of threads");
  scenes.at(name)();
  MPI_Finalize();
}
