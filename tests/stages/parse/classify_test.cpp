#include "stages/parse/classify.h"

#include <gtest/gtest.h>

#include "stages/parse/kineto_calls.h"

namespace lockstep::parse {
namespace {

TEST(Classify, KnowsCommunicationKernelsOfEveryAge) {
  for (const auto& [text, op] : std::initializer_list<std::pair<const char*, Op>>{
           {"ncclKernel_AllReduce_RING_LL_Sum_float(ncclWorkElem)", Op::kAllReduce},
           {"ncclDevKernel_ReduceScatter_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
            Op::kReduceScatter},
           {"ncclAllGatherRingLLKernel_copy_i8(ncclColl)", Op::kAllGather},
           {"nccldevkernel_sendrecv", Op::kSendRecv},
           {"ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>)", Op::kOther},
           {"void (anonymous namespace)::multimem_all_reduce_kernel<c10::BFloat16, 16>()", Op::kAllReduce},
           {"void vllm::cross_device_reduce_1stage<half, 2>()", Op::kAllReduce},
           {"void deep_ep::internode::combine<false, 8>()", Op::kAllToAll}}) {
    const Name name = classify(EventKind::kKernel, text);
    EXPECT_EQ(name.role, Role::kCommunication) << text;
    EXPECT_EQ(name.op, op) << text;
  }
}

TEST(Classify, IsNotFooledByComputeKernels) {
  for (const char* text :
       {"void cutlass::device_kernel<flash::CollectiveMainloopBwd<2>>()",
        "void at::native::reduce_kernel<512>()",
        "void cutlass::Kernel<GemmWithBroadcast, AllReduceEpilogue>()", "triton_poi_fused_all_reduce_add_3",
        "small_reduce_kernel", "void deep_ep::layout::get_dispatch_layout<256>()"}) {
    EXPECT_EQ(classify(EventKind::kKernel, text).role, Role::kNone) << text;
  }
}

TEST(Classify, KnowsTypesInBothSpellings) {
  for (const auto& [type, bytes] :
       std::initializer_list<std::pair<const char*, int>>{{"Float", 4},
                                                          {"c10::BFloat16", 2},
                                                          {"long int", 8},
                                                          {"unsigned char", 1},
                                                          {"Float8_e4m3fn", 1},
                                                          {"c10::complex<double>", 16},
                                                          {"TensorList", 0}}) {
    EXPECT_EQ(element_bytes(type), bytes) << type;
  }
}

TEST(RankLists, AreCompletedOnlyIfRegular) {
  EXPECT_EQ(parse_rank_list("[0, 8, 16, ..., 504]", 64), RankSet::strided(0, 8, 64));
  EXPECT_TRUE(parse_rank_list("[0, 1, 8, ..., 504]", 64).empty());
  EXPECT_EQ(parse_rank_list("[6, 2]", 0).to_string(), "2,6");
}

}  // namespace
}  // namespace lockstep::parse
