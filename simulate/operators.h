#pragma once

#include <string_view>

// The operators that simulated jobs call, with kernels named as on an H100.
namespace lockstep::simulate {

struct Operator {
  std::string_view name;
  std::string_view kernel;  // empty for work on the host alone
  int block = 128;          // threads
};

namespace operators {

inline constexpr Operator kLoader{"enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"};
inline constexpr Operator kPrepareInputs{"aten::index_select"};
inline constexpr Operator kReadScalar{"aten::item"};
inline constexpr Operator kCopyToHost{"aten::copy_"};
// Python between operators, which leaves no event.
inline constexpr Operator kUntraced{};

inline constexpr Operator kEmbedding{
    "aten::embedding",
    "void at::native::indexSelectLargeIndex<c10::BFloat16, long, unsigned int, 2, 2, -2, true>"};
inline constexpr Operator kEmbeddingBackward{"aten::embedding_dense_backward",
                                             "void at::native::compute_grad_weight<c10::BFloat16, long>"};
inline constexpr Operator kNorm{"aten::native_layer_norm",
                                "void at::native::vectorized_layer_norm_kernel<c10::BFloat16, float>"};
inline constexpr Operator kNormBackward{
    "aten::native_layer_norm_backward",
    "void at::native::layer_norm_grad_input_kernel<c10::BFloat16, float>"};
inline constexpr Operator kMatmul{"aten::mm", "nvjet_tst_256x128_64x4_1x2_h_bz_coopA_TNT", 384};
inline constexpr Operator kMatmulInputGradient{"aten::mm", "nvjet_tst_256x128_64x4_1x2_h_bz_coopA_NNT", 384};
inline constexpr Operator kMatmulWeightGradient{"aten::mm", "nvjet_tst_128x256_64x4_2x1_v_bz_coopA_NTN", 384};
inline constexpr Operator kAttention{
    "aten::_flash_attention_forward",
    "void pytorch_flash::flash_fwd_kernel<Flash_fwd_kernel_traits<128, 128, 64, 4, cutlass::bfloat16_t>>"};
inline constexpr Operator kAttentionBackward{
    "aten::_flash_attention_backward",
    "void pytorch_flash::flash_bwd_dq_dk_dv_loop_seqk_parallel_kernel<Flash_bwd_kernel_traits<128, 64, 128, "
    "8>>",
    256};
inline constexpr Operator kGelu{"aten::gelu",
                                "void at::native::vectorized_elementwise_kernel<4, GeluCUDAKernelImpl>"};
inline constexpr Operator kGeluBackward{
    "aten::gelu_backward", "void at::native::vectorized_elementwise_kernel<4, GeluBackwardCUDAKernelImpl>"};
inline constexpr Operator kRoute{"aten::topk",
                                 "void at::native::sbtopk::gatherTopK<float, unsigned int, 2, false>"};
inline constexpr Operator kLoss{"aten::_log_softmax",
                                "void at::native::cunn_SoftMaxForward<8, c10::BFloat16, float, float>", 1024};
inline constexpr Operator kLossBackward{
    "aten::_log_softmax_backward_data",
    "void at::native::cunn_SoftMaxBackward<8, c10::BFloat16, float, float>", 1024};
inline constexpr Operator kGradientNorm{
    "aten::_foreach_norm", "void at::native::multi_tensor_apply_kernel<LpNormFunctor<float>>", 512};
inline constexpr Operator kAdam{
    "aten::_fused_adamw_", "void at::native::multi_tensor_apply_kernel<FusedAdamMathFunctor<float, 4>>", 512};

inline constexpr Operator kRmsNorm{"_C::fused_add_rms_norm",
                                   "void vllm::fused_add_rms_norm_kernel<c10::BFloat16, 8>", 1024};
inline constexpr Operator kSkinnyMatmul{"aten::mm", "nvjet_tst_64x16_64x16_2x4_h_bz_TNT", 384};
inline constexpr Operator kPagedAttention{
    "_C::paged_attention_v1",
    "void vllm::paged_attention_v1_kernel<__nv_bfloat16, __nv_bfloat16, 128, 16, 128>"};
inline constexpr Operator kSilu{"_C::silu_and_mul", "void vllm::act_and_mul_kernel<c10::BFloat16, true>",
                                1024};
inline constexpr Operator kSample{
    "aten::argmax", "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, ArgMaxOps<float>>>",
    512};
inline constexpr Operator kCustomAllReduce{"_C_custom_ar::all_reduce",
                                           "void vllm::cross_device_reduce_1stage<__nv_bfloat16, 8>", 512};

}  // namespace operators
}  // namespace lockstep::simulate
