// The register calls that fill, move or combine lanes.
#pragma once

#include "omf_sim/reduction.h"
#include "omf_sim/reg/arithmetic.h"

namespace AscendC::Reg {

using ReduceType = AscendC::ReduceType;
enum class PairReduce { SUM };
enum class IndexOrder { INCREASE_ORDER, DECREASE_ORDER };
enum class GatherMaskMode { NO_STORE_REG, STORE_REG };
enum class HistogramsBinType { BIN0, BIN1 };
enum class HistogramsType { FREQUENCY, ACCUMULATE };

template <typename T = DefaultType, typename U, typename S>
__aicore__ inline void Duplicate(S& dst, U scalar) {
  using namespace omf_sim::reg;
  const uint64_t bits = omf_sim::bits_of(static_cast<typename S::ActualT>(scalar));
  for (Register& part : dst.parts_) {
    lanewise({"Duplicate", omf_sim::Op::kDuplicate, kType<T, S>, kType<T, S>, bits}, false, part,
             nullptr, nullptr, nullptr);
  }
}
template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename U,
          typename S>
__aicore__ inline void Duplicate(S& dst, U scalar, MaskReg& mask) {
  using Element = typename omf_sim::reg::Elements<T, S>::type;
  omf_sim::reg::apply<mode, true, S, S>("Duplicate", omf_sim::Op::kDuplicate, dst, nullptr, nullptr,
                                        omf_sim::bits_of(static_cast<Element>(scalar)), mask);
}
template <typename T = DefaultType, HighLowPart pos = HighLowPart::LOWEST,
          MaskMergeMode mode = MaskMergeMode::ZEROING, typename S>
__aicore__ inline void Duplicate(S& dst, S& src, MaskReg& mask) {
  using namespace omf_sim::reg;
  static_assert(pos == HighLowPart::LOWEST, "Duplicate: only the lowest element can be spread");
  broadcast(kWidth<T, S>, merges<mode, true>(), only(dst), only(src), mask.bits_);
}

template <typename T = DefaultType, IndexOrder order = IndexOrder::INCREASE_ORDER, typename U,
          typename S>
__aicore__ inline void Arange(S& dst, U first) {
  OMF_SIM_REG_OFFERS(Arange, T, S, common | i8 | i64);
  omf_sim::reg::count_from(omf_sim::kTypeOf<Element>, bool(order), omf_sim::reg::only(dst),
                           omf_sim::bits_of(static_cast<Element>(first)));
}

template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::MERGING, typename U>
__aicore__ inline void Move(U& dst, U& src, const MaskReg& mask) {
  OMF_SIM_REG_OFFERS(Move, T, U, all);
  static_assert(mode == MaskMergeMode::MERGING, "Move: it only merges");
  omf_sim::reg::apply<mode, true, U, U>("Move", omf_sim::Op::kMove, dst, &src, nullptr, 0, mask);
}
template <typename T = DefaultType, typename U>
__aicore__ inline void Move(U& dst, U& src) {
  using namespace omf_sim::reg;
  for (int i = 0; i < U::REG_NUM; ++i) {
    lanewise({"Move", omf_sim::Op::kMove, kType<T, U>, kType<T, U>}, false, dst.parts_[i],
             src.parts_ + i, nullptr, nullptr);
  }
}

template <typename T = DefaultType, typename U>
__aicore__ inline void Select(U& dst, U& src0, U& src1, MaskReg& mask) {
  using namespace omf_sim::reg;
  for_each_part<U>(mask, [&](int i, const Register& part) {
    omf_sim::reg::select(kWidth<T, U>, dst.parts_[i], src0.parts_[i], src1.parts_[i], part);
  });
}

#define OMF_SIM_REG_INTERLEAVE(Name, undoes)                                                     \
  template <typename T = DefaultType, typename U>                                                \
  __aicore__ inline void Name(U& dst0, U& dst1, U& src0, U& src1) {                              \
    OMF_SIM_REG_OFFERS(Name, T, U, b8 | words);                                                  \
    omf_sim::reg::interleave(undoes, sizeof(Element), *dst0.parts_, *dst1.parts_, *src0.parts_,  \
                             *src1.parts_);                                                      \
  }                                                                                              \
  template <typename T>                                                                          \
  __aicore__ inline void Name(MaskReg& dst0, MaskReg& dst1, MaskReg& src0, MaskReg& src1) {      \
    OMF_SIM_OFFERS(Name, T, none, b8 | words);                                                   \
    omf_sim::reg::interleave(undoes, sizeof(T), dst0.bits_, dst1.bits_, src0.bits_, src1.bits_); \
  }
OMF_SIM_REG_INTERLEAVE(Interleave, false)
OMF_SIM_REG_INTERLEAVE(DeInterleave, true)

template <typename T = DefaultType, typename U = DefaultType,
          HighLowPart part = HighLowPart::LOWEST, typename S, typename V>
__aicore__ inline void Pack(S& dst, V& src) {
  using namespace omf_sim::reg;
  OMF_SIM_REG_OFFERS(Pack, T, S, (2 * kWidth<T, S> == kWidth<U, V> ? u8 | u16 | u32 : 0));
  pack(sizeof(Element), bool(part), only(dst), only(src));
}
template <typename T = DefaultType, typename U = DefaultType,
          HighLowPart part = HighLowPart::LOWEST, typename S, typename V>
__aicore__ inline void UnPack(S& dst, V& src) {
  using namespace omf_sim::reg;
  OMF_SIM_REG_OFFERS(UnPack, U, V, (kWidth<T, S> == 2 * kWidth<U, V> ? integers : none));
  unpack(kType<T, S>, omf_sim::kTypeOf<Element>, bool(part), only(dst), only(src));
}

template <typename T = DefaultType, typename U = DefaultType, typename S, typename V>
__aicore__ inline void Gather(S& dst, S& src, V& index) {
  using namespace omf_sim::reg;
  OMF_SIM_REG_OFFERS(Gather, U, V, (kWidth<T, S> == kWidth<U, V> ? u8 | u16 | u32 : 0));
  permute(sizeof(Element), only(dst), only(src), only(index));
}

template <typename T = DefaultType, GatherMaskMode store = GatherMaskMode::NO_STORE_REG, typename U>
__aicore__ inline void Squeeze(U& dst, U& src, MaskReg& mask) {
  OMF_SIM_REG_OFFERS(Squeeze, T, U, (b8 | words) & ~bf16);
  omf_sim::reg::squeeze(sizeof(Element), bool(store), *dst.parts_, *src.parts_, mask.bits_);
}
template <typename T = DefaultType, typename U>
__aicore__ inline void Unsqueeze(U& dst, MaskReg& mask) {
  OMF_SIM_REG_OFFERS(Unsqueeze, T, U, integers & ~b64);
  omf_sim::reg::unsqueeze(sizeof(Element), *dst.parts_, mask.bits_);
}
template <SpecialPurposeReg>
__aicore__ inline void ClearSpr() {
  omf_sim::reg::clear_squeezed_bytes(true);
}

template <typename T = DefaultType, typename U = DefaultType, HistogramsBinType bin,
          HistogramsType type, typename S, typename V>
__aicore__ inline void Histograms(V& dst, S& src, MaskReg& mask) {
  OMF_SIM_REG_OFFERS(Histograms, T, S,
                     (omf_sim::reg::kType<U, V> == omf_sim::Type::kU16 ? u8 : none));
  omf_sim::reg::histogram(128 * int(bin), bool(type), *dst.parts_, *src.parts_, mask.bits_);
}

}  // namespace AscendC::Reg

namespace omf_sim::reg {

// Sums of 16-bit integers are 32 bits wide.
template <AscendC::ReduceType Kind, class S, class V>
__aicore__ inline void reduce(const char* call, int group, S& dst, const V& src,
                              const AscendC::Reg::MaskReg& mask) {
  constexpr Op op = Kind == AscendC::ReduceType::SUM   ? Op::kAdd
                    : Kind == AscendC::ReduceType::MAX ? Op::kMax
                                                       : Op::kMin;
  constexpr Type from = kTypeOf<typename V::ActualT>, to = kTypeOf<typename S::ActualT>;
  constexpr Type wide = from == Type::kI16 ? Type::kI32 : from == Type::kU16 ? Type::kU32 : from;
  static_assert(to == (op == Op::kAdd ? wide : from), "a reduction's result has the wrong type");
  reduce({call, op, to, from}, group, only(dst), only(src), mask.bits_);
}

}  // namespace omf_sim::reg

namespace AscendC::Reg {

template <ReduceType type = ReduceType::SUM, typename T = DefaultType, typename U = DefaultType,
          MaskMergeMode mode = MaskMergeMode::ZEROING, typename S, typename V>
__aicore__ inline void Reduce(S& dst, const V& src, const MaskReg& mask) {
  OMF_SIM_REG_OFFERS(Reduce, T, S, all & ~(b8 | bf16));
  omf_sim::reg::merges<mode>();
  omf_sim::reg::reduce<type>("Reduce", omf_sim::reg::kBytes, dst, src, mask);
}
template <ReduceType type = ReduceType::SUM, typename T = DefaultType,
          MaskMergeMode mode = MaskMergeMode::ZEROING, typename S, typename V>
__aicore__ inline void ReduceDataBlock(S& dst, const V& src, const MaskReg& mask) {
  OMF_SIM_REG_OFFERS(ReduceDataBlock, T, S, words & ~bf16);
  omf_sim::reg::merges<mode>();
  omf_sim::reg::reduce<type>("ReduceDataBlock", 32, dst, src, mask);
}
template <PairReduce = PairReduce::SUM, typename T = DefaultType,
          MaskMergeMode mode = MaskMergeMode::ZEROING, typename U>
__aicore__ inline void PairReduceElem(U& dst, const U& src, const MaskReg& mask) {
  OMF_SIM_REG_OFFERS(PairReduceElem, T, U, reals);
  omf_sim::reg::merges<mode>();
  omf_sim::reg::reduce<ReduceType::SUM>("PairReduceElem", 2 * sizeof(Element), dst, src, mask);
}

}  // namespace AscendC::Reg
