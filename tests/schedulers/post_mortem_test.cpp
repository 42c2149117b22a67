#include "schedulers/launch/post_mortem.h"

#include <gmock/gmock.h>

#include <fstream>

#include "core/file.h"

namespace lockstep::schedulers {
namespace {

using testing::HasSubstr;

// `err_after` is written once the job is being ended.
Ending judged(Exit::Cause cause, int status, const std::string& out, const std::string& err,
              const std::string& err_after = "") {
  const TemporaryDirectory directory;
  const JobFolder folder(directory.path());
  std::ofstream(folder.stdout_log) << out;
  std::ofstream(folder.stderr_log) << err << err_after;
  return post_mortem({cause, status, 3s, std::ssize(out), std::ssize(err)}, folder);
}

Ending failed_with(const std::string& err) { return judged(Exit::Cause::kItself, 1, "", err); }

TEST(PostMortem, KnowsEachLibrarysWordsForALackOfMemory) {
  for (const std::string line : {
           "[rank3]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. If reserved but",
           "RuntimeError: CUDA error: out of memory",
           "n1:71:71 [0] include/alloc.h:178 NCCL WARN Cuda failure 2 'out of memory'",
           "n1:71:71 [0] include/alloc.h:185 NCCL WARN Failed to CUDA calloc 10485760 bytes",
           "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
           "jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Error allocating device buffer",
           "RESOURCE_EXHAUSTED: XLA:TPU compile permanent error. Ran out of memory in memory space hbm.",
           "RuntimeError: err == 0. DefaultCPUAllocator: can't allocate memory",
           "terminate called after throwing an instance of 'std::bad_alloc'",
           "MemoryError",
           "[model] OOM: 96.0 GB > 80 GB",
           "rank 2 ran out of memory",
           "numpy.core._exceptions._ArrayMemoryError: Unable to allocate 74.5 GiB for an array",
           "slurmstepd: error: Detected 1 oom-kill event(s) in StepId=12.0.",
           "slurmstepd: error: Detected 2 oom_kill events in StepId=12.batch.",
           "srun: error: n1: task 0: Out Of Memory",
           "E0101 api.py:869] failed (exitcode: -9) local_rank: 1 (pid: 71) of binary: python",
       }) {
    const Ending ending = failed_with("starting\n" + line + "\nRuntimeError: Connection closed by peer\n");
    EXPECT_EQ(ending.kind, Ending::kOutOfMemory) << line;
    EXPECT_EQ(ending.reason, "exit status 1: " + line);
  }
}

TEST(PostMortem, NamesAdviceAndSourceAreNoEvidence) {
  for (const std::string line : {
           "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
           "RETRY_ON_CUDA_ERROR_OUT_OF_MEMORY=1",
           "RETRY_ON=MemoryError",
           "  exit on OOM: false",
           "CUDA OOMs: 0",
           "python train.py --oom-retry 2",
           "declare -x RETRY_ON=\"CUDA out of memory\"",
           "+ grep -q 'CUDA out of memory' train.log",
           "If you see CUDA out of memory, lower the batch size",
           "CUDA out of memory? Lower the batch size",
           "UserWarning: a long sequence may cause torch.OutOfMemoryError",
           "    except torch.cuda.OutOfMemoryError:",
           "Allocator (GPU_0_bfc) ran out of memory trying to allocate 2GiB. This is not a failure",
           "grpc: RESOURCE_EXHAUSTED: Received message larger than max",
           "NCCL WARN Call to ibv_reg_mr failed with error Cannot allocate memory",
           "RuntimeError: CUDA error: an illegal memory access was encountered",
           "saving to /runs/memoryerror/bloom",
       }) {
    EXPECT_EQ(failed_with(line + "\n").kind, Ending::kCrash) << line;
  }
}

TEST(PostMortem, FindsACauseFarAboveTheEndInEitherLogAndInALongLine) {
  const std::string noise(300'000, 'x');
  for (const size_t lead : {0, 8185, 65530}) {
    const std::string log = noise.substr(0, lead) + " CUDA \x1b[31mout of memory\x1b[0m " + noise + "\nbye\n";
    const Ending ending = judged(Exit::Cause::kItself, 1, log, "ValueError: later\n");
    EXPECT_EQ(ending.kind, Ending::kOutOfMemory);
    EXPECT_THAT(ending.reason, HasSubstr("CUDA out of memory"));
    EXPECT_LT(ending.reason.size(), 400U);
  }
}

TEST(PostMortem, ACrashIsExplainedByItsCauseAndNotByWhatFollowed) {
  EXPECT_EQ(failed_with("ImportError: optional, and survived\n"
                        "[rank1]: ValueError: 8 heads \xff do not divide by 3\n"
                        "[rank0]: RuntimeError: Connection closed by peer\n"
                        "run.sh: line 9: 71 Killed   nvidia-smi dmon\n"
                        "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n=====\n")
                .reason,
            "exit status 1: [rank1]: ValueError: 8 heads \uFFFD do not divide by 3");
}

TEST(PostMortem, AHangAfterALackOfMemoryIsThatButOurOwnKillIsNot) {
  EXPECT_EQ(judged(Exit::Cause::kLimit, 143, "", "CUDA out of memory\nwaiting\n").kind, Ending::kOutOfMemory);
  const Ending late = judged(Exit::Cause::kLimit, 137, "step 7\n", "", "run.sh: line 2: 71 Killed  python\n");
  EXPECT_EQ(late.kind, Ending::kTimeout);
  EXPECT_THAT(late.reason, testing::EndsWith(": step 7"));
  EXPECT_EQ(judged(Exit::Cause::kItself, 0, "", "CUDA out of memory\n").kind, Ending::kDone);
}

}  // namespace
}  // namespace lockstep::schedulers
