// Compare and Select.
#pragma once

#include "omf_sim/operands.h"

namespace AscendC {

enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };  // in omf_sim::Relation's order
// In omf_sim::Selection's order.
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

#define OMF_SIM_COMPARE(Name, Second, source, tail, extent)                               \
  template <typename T, typename U, bool isSetMask = true>                                \
  __aicore__ inline void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src0,      \
                              const Second& src1, CMPMODE cmpMode, OMF_SIM_UNWRAP tail) { \
    OMF_SIM_OFFERS(Name, T, reals | i32, all);                                            \
    OMF_SIM_TYPES(Name, omf_sim::offers<U>(b8, b8));                                      \
    omf_sim::compare(#Name, omf_sim::kTypeOf<T>, omf_sim::Relation(cmpMode), &dst.view_,  \
                     omf_sim::whole(src0), omf_sim::source(src1), extent);                \
  }
OMF_SIM_BOTH_FORMS(OMF_SIM_COMPARE, BinaryRepeatParams, Compare, LocalTensor<T>, whole)
OMF_SIM_BOTH_FORMS(OMF_SIM_COMPARE, UnaryRepeatParams, CompareScalar, T, scalar)
OMF_SIM_BOTH_FORMS(OMF_SIM_COMPARE, UnaryRepeatParams, Compares, T, scalar)
#undef OMF_SIM_COMPARE

// One repeat, into the comparison register.
template <typename T, bool isSetMask = true>
__aicore__ inline void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                               CMPMODE cmpMode, omf_sim::Mask mask,
                               const BinaryRepeatParams& params) {
  OMF_SIM_OFFERS(Compare, T, reals, reals);
  omf_sim::compare("Compare", omf_sim::kTypeOf<T>, omf_sim::Relation(cmpMode), nullptr,
                   omf_sim::whole(src0), omf_sim::whole(src1),
                   omf_sim::extent(isSetMask, mask, 1, params));
}
template <typename T>
__aicore__ inline void GetCmpMask(const LocalTensor<T>& dst) {
  omf_sim::store_comparison(dst.view_);
}

#define OMF_SIM_SELECT(Second, source, tail, extent)                                             \
  template <typename T, typename U, bool isSetMask = true>                                       \
  __aicore__ inline void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask,        \
                                const LocalTensor<T>& src0, const Second& src1, SELMODE selMode, \
                                OMF_SIM_UNWRAP tail) {                                           \
    OMF_SIM_OFFERS(Select, T, reals, all);                                                       \
    OMF_SIM_TYPES(Select, omf_sim::kOneOf<U, uint8_t, uint16_t, uint32_t, uint64_t>);            \
    omf_sim::select(omf_sim::kTypeOf<T>, omf_sim::Selection(selMode), dst.view_, selMask.view_,  \
                    omf_sim::whole(src0), omf_sim::source(src1), extent);                        \
  }
OMF_SIM_BOTH_FORMS(OMF_SIM_SELECT, BinaryRepeatParams, LocalTensor<T>, whole)
OMF_SIM_BOTH_FORMS(OMF_SIM_SELECT, BinaryRepeatParams, T, scalar)
#undef OMF_SIM_SELECT

#if __NPU_ARCH__ == 3510
// The scalar may stand first, or be a tensor's first element.
template <typename = BinaryDefaultType, typename = BinaryDefaultType, bool isSetMask = true,
          const BinaryConfig& config = DEFAULT_BINARY_CONFIG, typename U, typename A, typename B>
__aicore__ inline void Compares(const LocalTensor<U>& dst, const A& src0, const B& src1,
                                CMPMODE cmpMode, const int32_t count) {
  using T = typename omf_sim::TensorOf<A, B>::PrimType;
  omf_sim::compare("Compares", omf_sim::kTypeOf<T>, omf_sim::Relation(cmpMode), &dst.view_,
                   omf_sim::either<T, B, config.scalarTensorIndex == 0>(src0),
                   omf_sim::either<T, A, config.scalarTensorIndex == 1>(src1),
                   omf_sim::extent(isSetMask, count));
}
template <typename = BinaryDefaultType, typename = BinaryDefaultType,
          const BinaryConfig& config = DEFAULT_BINARY_CONFIG, typename T, typename U, typename A,
          typename B>
__aicore__ inline void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask,
                              const A& src0, const B& src1, SELMODE selMode, const int32_t count) {
  omf_sim::select(omf_sim::kTypeOf<T>, omf_sim::Selection(selMode), dst.view_, selMask.view_,
                  omf_sim::either<T, B, config.scalarTensorIndex == 0>(src0),
                  omf_sim::either<T, A, config.scalarTensorIndex == 1>(src1),
                  omf_sim::extent(true, count));
}
#endif

}  // namespace AscendC
