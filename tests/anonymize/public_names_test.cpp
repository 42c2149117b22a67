#include "anonymize/public_names.h"

#include <gtest/gtest.h>

#include <random>

namespace lockstep::anonymize {
namespace {

TEST(PublicNames, ThoseOfPublicLibrariesStayWhole) {
  for (const std::string_view name :
       {"ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)", "all-gather-start.12",
        "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_warpgroupsize1x1x1_execute_kernel",
        "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float> >(int)"}) {
    EXPECT_EQ(public_part(EventKind::kKernel, name), name);
  }
  for (const std::string_view name :
       {"aten::_scaled_dot_product_flash_attention", "ProfilerStep#1234567",
        "autograd::engine::evaluate_function: MmBackward0", "Optimizer.step#AdamW.step"}) {
    EXPECT_EQ(public_part(EventKind::kOperator, name), name);
  }
  EXPECT_EQ(public_part(EventKind::kMemcpy, "Memcpy HtoD (Pinned -> Device)"),
            "Memcpy HtoD (Pinned -> Device)");
}

TEST(PublicNames, AnOpeningOrPublicWordsAloneAreNotEnough) {
  for (const std::string_view name :
       {"aten::acme", "aten::mm 10.0.0.7", "aten::mm 8675309", "aten::mm 2026-01-14", "aten::mm /data/train",
        "fused_attention_forward", "SparseLinearBackward", ""}) {
    EXPECT_EQ(public_part(EventKind::kOperator, name), "") << name;
  }
  EXPECT_EQ(public_part(EventKind::kKernel, "void cutlass::Kernel<acme_gemm>(int)"), "void cutlass::Kernel");
}

TEST(PublicNames, RandomTokensAreNotPublic) {
  constexpr std::string_view kAlphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  std::mt19937 random(5);
  for (int trial = 0; trial < 10000; ++trial) {
    std::string token;
    while (token.size() < 16) token += kAlphabet[random() % kAlphabet.size()];
    EXPECT_FALSE(is_public_text(token)) << token;
  }
}

}  // namespace
}  // namespace lockstep::anonymize
