// A small MPI job to watch, with faults to inject. See --help.

#include <getopt.h>
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char usage[] =
    "usage: mpirun -n 4 mpi_job [OPTION]...\n"
    "  --steps N             (100)\n"
    "  --work-ms T           a step's work (10)\n"
    "  --spin                work by using the CPU, not by sleeping\n"
    "  --bytes N             a call's payload (4096)\n"
    "  --pattern P           allreduce, mixed, nonblocking, grid, halo or pipeline (allreduce)\n"
    "  --tensor N            ranks in a tensor group of the grid (2)\n"
    "  --stagger S           rank R starts R * S seconds late\n"
    "  --checkpoint-every N  all ranks pause after every N steps,\n"
    "  --checkpoint S        for S seconds (1)\n"
    "  --print-steps         rank 0 prints the wall time at which each step ends\n"
    "  --fault F             sleep, slow, skip, mismatch, stop or exit,\n"
    "  --rank R              on this rank (1),\n"
    "  --from-step N         in this step, counted from 0 (10)\n"
    "  --seconds S           how long it sleeps (for ever)\n"
    "  --slowdown S          the share by which its work takes longer from then on (0.5)\n"
    "skip leaves out the step's first call, and mismatch makes it a broadcast.\n";

typedef enum { kAllReduce, kMixed, kNonblocking, kGrid, kHalo, kPipeline } Pattern;
static const char* const pattern_names[] = {"allreduce", "mixed",    "nonblocking", "grid",
                                            "halo",      "pipeline", NULL};

typedef enum { kNone, kSleep, kSlow, kSkip, kMismatch, kStop, kExit } Fault;
static const char* const fault_names[] = {"none", "sleep", "slow", "skip", "mismatch", "stop", "exit", NULL};

typedef struct {
  int steps, bytes, tensor, checkpoint_every, faulty_rank, from_step;
  double work_s, stagger_s, checkpoint_s, sleep_s, slowdown;
  bool spins, prints_steps;
  Pattern pattern;
  Fault fault;
} Options;

typedef struct {
  Options options;
  int rank, size;
  int count;              // floats in a payload
  float *input, *output;  // with room for a payload from every rank
  MPI_Comm tensor, data;
  double work_s;
  Fault next_call;  // what is to go wrong with it
} Job;

static _Noreturn void refuse(const char* text) {
  fprintf(stderr, "mpi_job: cannot use '%s'\n%s", text, usage);
  exit(2);
}

static double number(const char* text) {
  char* end = NULL;
  const double value = strtod(text, &end);
  if (end == text || *end != '\0' || !(value >= 0 && value <= 2e9)) refuse(text);
  return value;
}

static int choice(const char* text, const char* const* names) {
  for (int index = 0; names[index] != NULL; ++index) {
    if (strcmp(text, names[index]) == 0) return index;
  }
  refuse(text);
}

static Options parse(int argc, char** argv) {
  static const struct option known[] = {{"steps", 1, NULL, 'n'},
                                        {"work-ms", 1, NULL, 'w'},
                                        {"spin", 0, NULL, 'u'},
                                        {"bytes", 1, NULL, 'b'},
                                        {"pattern", 1, NULL, 'p'},
                                        {"tensor", 1, NULL, 't'},
                                        {"stagger", 1, NULL, 'g'},
                                        {"checkpoint-every", 1, NULL, 'e'},
                                        {"checkpoint", 1, NULL, 'c'},
                                        {"fault", 1, NULL, 'f'},
                                        {"print-steps", 0, NULL, 'v'},
                                        {"rank", 1, NULL, 'r'},
                                        {"from-step", 1, NULL, 'a'},
                                        {"seconds", 1, NULL, 's'},
                                        {"slowdown", 1, NULL, 'd'},
                                        {"help", 0, NULL, 'h'},
                                        {NULL, 0, NULL, 0}};
  Options options = {.steps = 100,
                     .bytes = 4096,
                     .tensor = 2,
                     .faulty_rank = 1,
                     .from_step = 10,
                     .work_s = 0.01,
                     .checkpoint_s = 1,
                     .sleep_s = 2e9,
                     .slowdown = 0.5};
  for (int letter = 0; (letter = getopt_long(argc, argv, "", known, NULL)) != -1;) {
    switch (letter) {
      case 'n': options.steps = (int)number(optarg); break;
      case 'w': options.work_s = number(optarg) / 1e3; break;
      case 'u': options.spins = true; break;
      case 'b': options.bytes = (int)number(optarg); break;
      case 'p': options.pattern = (Pattern)choice(optarg, pattern_names); break;
      case 't': options.tensor = (int)number(optarg); break;
      case 'g': options.stagger_s = number(optarg); break;
      case 'e': options.checkpoint_every = (int)number(optarg); break;
      case 'c': options.checkpoint_s = number(optarg); break;
      case 'v': options.prints_steps = true; break;
      case 'f': options.fault = (Fault)choice(optarg, fault_names); break;
      case 'r': options.faulty_rank = (int)number(optarg); break;
      case 'a': options.from_step = (int)number(optarg); break;
      case 's': options.sleep_s = number(optarg); break;
      case 'd': options.slowdown = number(optarg); break;
      case 'h': fputs(usage, stdout); exit(0);
      default: refuse(argv[optind - 1]);
    }
  }
  if (optind < argc) refuse(argv[optind]);
  if (options.tensor == 0) refuse("--tensor 0");
  return options;
}

static double seconds_on(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + ((double)now.tv_nsec / 1e9);
}

static void sleep_for(double seconds) {
  struct timespec left = {.tv_sec = (time_t)seconds};
  left.tv_nsec = (long)((seconds - (double)left.tv_sec) * 1e9);
  while (seconds > 0 && nanosleep(&left, &left) != 0) continue;
}

// Does a share of the step's work.
static void work(const Job* job, double share) {
  if (job->options.spins) {
    const double until = seconds_on(CLOCK_MONOTONIC) + (job->work_s * share);
    while (seconds_on(CLOCK_MONOTONIC) < until) continue;
  } else {
    sleep_for(job->work_s * share);
  }
}

// Whether a fault has taken the place of the next call.
static bool goes_wrong(Job* job, MPI_Comm comm) {
  const Fault fault = job->next_call;
  job->next_call = kNone;
  if (fault == kMismatch) {
    int place = 0;
    MPI_Comm_rank(comm, &place);
    MPI_Bcast(job->output, job->count, MPI_FLOAT, place == 0 ? 1 : 0, comm);
  }
  return fault != kNone;
}

static void all_reduce(Job* job, MPI_Comm comm) {
  if (!goes_wrong(job, comm)) MPI_Allreduce(job->input, job->output, job->count, MPI_FLOAT, MPI_SUM, comm);
}

static void step_all_reduce(Job* job) {
  work(job, 1);
  all_reduce(job, MPI_COMM_WORLD);
}

static void step_mixed(Job* job) {
  work(job, 0.5);
  all_reduce(job, MPI_COMM_WORLD);
  MPI_Allgather(job->input, job->count, MPI_FLOAT, job->output, job->count, MPI_FLOAT, MPI_COMM_WORLD);
  work(job, 0.5);
  MPI_Reduce_scatter_block(job->input, job->output, job->count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Bcast(job->output, job->count, MPI_FLOAT, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void step_nonblocking(Job* job) {
  MPI_Request request = MPI_REQUEST_NULL;
  work(job, 0.75);
  if (!goes_wrong(job, MPI_COMM_WORLD))
    MPI_Iallreduce(job->input, job->output, job->count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD, &request);
  work(job, 0.25);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void step_grid(Job* job) {
  for (int layer = 0; layer < 2; ++layer) {
    work(job, 0.5);
    all_reduce(job, job->tensor);
  }
  all_reduce(job, job->data);
}

static void step_halo(Job* job) {
  const int neighbors[] = {(job->rank + job->size - 1) % job->size, (job->rank + 1) % job->size};
  MPI_Request requests[4];
  work(job, 1);
  if (goes_wrong(job, MPI_COMM_WORLD)) return;
  for (int side = 0; side < 2; ++side) {
    MPI_Irecv(job->output + ((size_t)side * job->count), job->count, MPI_FLOAT, neighbors[side], side,
              MPI_COMM_WORLD, &requests[side]);
    MPI_Isend(job->input, job->count, MPI_FLOAT, neighbors[1 - side], side, MPI_COMM_WORLD,
              &requests[2 + side]);
  }
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

// Each rank is a stage. Microbatches go forward through all of them, and then back.
static void step_pipeline(Job* job) {
  const int microbatches = 4;
  const int neighbors[] = {job->rank > 0 ? job->rank - 1 : MPI_PROC_NULL,
                           job->rank + 1 < job->size ? job->rank + 1 : MPI_PROC_NULL};
  for (int pass = 0; pass < 2; ++pass) {
    for (int microbatch = 0; microbatch < microbatches; ++microbatch) {
      if (goes_wrong(job, MPI_COMM_WORLD)) continue;
      MPI_Recv(job->output, job->count, MPI_FLOAT, neighbors[pass], pass, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      work(job, 0.5 / microbatches);
      MPI_Send(job->input, job->count, MPI_FLOAT, neighbors[1 - pass], pass, MPI_COMM_WORLD);
    }
  }
}

static void begin_fault(Job* job, int step) {
  const Options* options = &job->options;
  printf("fault %s on rank %d in step %d at %.6f\n", fault_names[options->fault], job->rank, step,
         seconds_on(CLOCK_REALTIME));
  switch (options->fault) {
    case kSleep: sleep_for(options->sleep_s); break;
    case kSlow: job->work_s *= 1 + options->slowdown; break;
    case kStop: raise(SIGSTOP); break;
    case kExit: _Exit(1);
    default: job->next_call = options->fault;
  }
}

static void run(Job* job) {
  static void (*const steps[])(Job*) = {step_all_reduce, step_mixed, step_nonblocking,
                                        step_grid,       step_halo,  step_pipeline};
  const Options* options = &job->options;
  const bool is_faulty = options->fault != kNone && job->rank == options->faulty_rank;
  const double start = seconds_on(CLOCK_MONOTONIC);
  double checksum = 0;
  for (int step = 0; step < options->steps; ++step) {
    if (is_faulty && step == options->from_step) begin_fault(job, step);
    job->input[0] = (float)(job->rank + (step % 100));
    steps[options->pattern](job);
    checksum += job->output[0];
    if (options->prints_steps && job->rank == 0)
      printf("step %d at %.6f\n", step, seconds_on(CLOCK_REALTIME));
    if (options->checkpoint_every > 0 && (step + 1) % options->checkpoint_every == 0)
      sleep_for(options->checkpoint_s);
  }
  if (job->rank == 0)
    printf("done: %d steps in %.6f s, checksum %.0f\n", options->steps, seconds_on(CLOCK_MONOTONIC) - start,
           checksum);
}

int main(int argc, char** argv) {
  Job job = {.options = parse(argc, argv)};
  setvbuf(stdout, NULL, _IOLBF, 0);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &job.size);
  job.work_s = job.options.work_s;
  job.count = job.options.bytes < 4 ? 1 : job.options.bytes / 4;
  job.input = calloc((size_t)job.count * (job.size + 1), sizeof(float));
  job.output = calloc((size_t)job.count * (job.size + 1), sizeof(float));
  if (job.input == NULL || job.output == NULL) refuse("so many --bytes");

  sleep_for(job.rank * job.options.stagger_s);
  if (job.options.pattern == kGrid) {
    MPI_Comm_split(MPI_COMM_WORLD, job.rank / job.options.tensor, job.rank, &job.tensor);
    MPI_Comm_split(MPI_COMM_WORLD, job.rank % job.options.tensor, job.rank, &job.data);
  }
  run(&job);
  MPI_Finalize();
  free(job.input);
  free(job.output);
  return 0;
}
