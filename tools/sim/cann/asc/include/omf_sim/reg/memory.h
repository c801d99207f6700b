// The register calls that load from the Unified Buffer and store to it.
#pragma once

#include "omf_sim/reg/registers.h"

// clang-format off
//  distribution   width repeat step pads
#define OMF_SIM_LOAD_DISTRIBUTIONS(ROW) \
  ROW(NORM,         32,    1,    1, false) \
  ROW(BRC_B8,        1,  256,    1, false) \
  ROW(BRC_B16,       2,  128,    1, false) \
  ROW(BRC_B32,       4,   64,    1, false) \
  ROW(BLK,          32,    8,    1, false) \
  ROW(E2B_B16,       2,   16,    1, false) \
  ROW(E2B_B32,       4,    8,    1, false) \
  ROW(US_B8,         1,    2,    1, false) \
  ROW(US_B16,        2,    2,    1, false) \
  ROW(DS_B8,         1,    1,    2, false) \
  ROW(DS_B16,        2,    1,    2, false) \
  ROW(UNPACK_B8,     1,    2,    1, true)  \
  ROW(UNPACK_B16,    2,    2,    1, true)  \
  ROW(UNPACK_B32,    4,    2,    1, true)  \
  ROW(UNPACK4_B8,    1,    4,    1, true)  \
  ROW(DINTLV_B8,     1,    1,    2, false) \
  ROW(DINTLV_B16,    2,    1,    2, false) \
  ROW(DINTLV_B32,    4,    1,    2, false)

// NORM takes the width of its elements.
//  distribution        width kept first only
#define OMF_SIM_STORE_DISTRIBUTIONS(ROW) \
  ROW(NORM,               0,   0,  false) \
  ROW(NORM_B8,            1,   1,  false) \
  ROW(NORM_B16,           2,   2,  false) \
  ROW(NORM_B32,           4,   4,  false) \
  ROW(FIRST_ELEMENT_B8,   1,   1,  true)  \
  ROW(FIRST_ELEMENT_B16,  2,   2,  true)  \
  ROW(FIRST_ELEMENT_B32,  4,   4,  true)  \
  ROW(PACK_B16,           2,   1,  false) \
  ROW(PACK_B32,           4,   2,  false) \
  ROW(PACK_B64,           8,   4,  false) \
  ROW(PACK4_B32,          4,   1,  false) \
  ROW(INTLV_B8,           1,   1,  false) \
  ROW(INTLV_B16,          2,   2,  false) \
  ROW(INTLV_B32,          4,   4,  false)
// clang-format on

namespace AscendC::Reg {

#define OMF_SIM_NAME(name, ...) DIST_##name,
enum class LoadDist { OMF_SIM_LOAD_DISTRIBUTIONS(OMF_SIM_NAME) };
enum class StoreDist { OMF_SIM_STORE_DISTRIBUTIONS(OMF_SIM_NAME) };
#undef OMF_SIM_NAME
enum class MaskDist { DIST_NORM, DIST_US, DIST_DS, DIST_PACK = DIST_US };
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class DataCopyMode { DATA_BLOCK_COPY };
enum class MemType { VEC_STORE, VEC_LOAD, SCALAR_STORE, SCALAR_LOAD, VEC_ALL, SCALAR_ALL };

}  // namespace AscendC::Reg

namespace omf_sim::reg {

#define OMF_SIM_ROW(name, ...) {__VA_ARGS__},
constexpr Spread kSpreads[] = {OMF_SIM_LOAD_DISTRIBUTIONS(OMF_SIM_ROW)};
constexpr Packing kPackings[] = {OMF_SIM_STORE_DISTRIBUTIONS(OMF_SIM_ROW)};
#undef OMF_SIM_ROW

// Gives the address before the step.
template <AscendC::Reg::PostLiteral Mode, class T>
__aicore__ inline T* post_update(T*& address, int64_t bytes) {
  static_assert(Mode == AscendC::Reg::PostLiteral::POST_MODE_UPDATE,
                "this call offers only POST_MODE_UPDATE");
  T* const before = address;
  address = reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(address) + bytes);
  return before;
}

// POST_MODE_NORMAL makes the step an offset.
template <AscendC::Reg::PostLiteral Mode, class T>
__aicore__ inline T* step_blocks(T*& address, int64_t blocks) {
  if constexpr (Mode == AscendC::Reg::PostLiteral::POST_MODE_NORMAL) {
    return address + blocks * 32 / sizeof(T);
  } else {
    return post_update<Mode>(address, blocks * 32);
  }
}

template <class T>
__aicore__ inline T* offset_by(T* address, AscendC::Reg::AddrReg offset) {
  return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(address) + offset.bytes_);
}

}  // namespace omf_sim::reg

namespace AscendC::Reg {

template <typename T>
__aicore__ inline AddrReg CreateAddrReg(uint16_t index0, uint32_t stride0, uint16_t index1 = 0,
                                        uint32_t stride1 = 0, uint16_t index2 = 0,
                                        uint32_t stride2 = 0, uint16_t index3 = 0,
                                        uint32_t stride3 = 0) {
  return {int32_t((index0 * stride0 + index1 * stride1 + index2 * stride2 + index3 * stride3) *
                  sizeof(T))};
}

template <MemType src, MemType dst>
__aicore__ inline void LocalMemBar() {
  using namespace omf_sim::reg;
  constexpr unsigned kKinds[] = {kStores,      kLoads,           kScalarStores,
                                 kScalarLoads, kStores | kLoads, kScalarStores | kScalarLoads};
  constexpr unsigned kFrom = kKinds[int(src)], kTo = kKinds[int(dst)], kBoth = kFrom | kTo;
  static_assert((src >= MemType::VEC_ALL) == (dst >= MemType::VEC_ALL) &&
                    kBoth & (kStores | kScalarStores) && kBoth & (kStores | kLoads),
                "LocalMemBar: there is no barrier between these two");
  memory_barrier(kFrom, kTo);
}

template <typename T, LoadDist dist = LoadDist::DIST_NORM, typename U>
__aicore__ inline void LoadAlign(U& dst, T* src) {
  using namespace omf_sim::reg;
  static_assert(dist < LoadDist::DIST_DINTLV_B8,
                "LoadAlign: that distribution fills two registers");
  static_assert(kWidth<T, U> < 8 || dist == LoadDist::DIST_NORM,
                "LoadAlign: 64-bit types offer only DIST_NORM");
  if constexpr (dist == LoadDist::DIST_NORM && U::REG_NUM == 1) return load_whole(only(dst), src);
  for (int i = 0; i < U::REG_NUM; ++i)
    load(kSpreads[int(dist)], dst.parts_[i], nullptr, src + i * 32, i);
}
template <typename T, LoadDist dist, typename U>
__aicore__ inline void LoadAlign(U& dst0, U& dst1, T* src) {
  using namespace omf_sim::reg;
  OMF_SIM_REG_OFFERS(LoadAlign, T, U, all);
  static_assert(dist >= LoadDist::DIST_DINTLV_B8,
                "LoadAlign: that distribution fills one register");
  load(kSpreads[int(dist)], only(dst0), &only(dst1), src);
}
template <typename T, MaskDist dist = MaskDist::DIST_NORM>
__aicore__ inline void LoadAlign(MaskReg& mask, T* src) {
  omf_sim::reg::load_mask({1, 1 + (dist == MaskDist::DIST_US), 1 + (dist == MaskDist::DIST_DS)},
                          mask.bits_, src);
}

template <typename T, StoreDist dist = StoreDist::DIST_NORM, typename U>
__aicore__ inline void StoreAlign(T* dst, U& src, MaskReg& mask) {
  using namespace omf_sim::reg;
  static_assert(dist < StoreDist::DIST_INTLV_B8,
                "StoreAlign: that distribution takes two registers");
  constexpr Packing kPacking =
      dist == StoreDist::DIST_NORM ? Packing{kWidth<T, U>, kWidth<T, U>} : kPackings[int(dist)];
  static_assert(kWidth<T, U> < 8 || kPacking.width == 8,
                "StoreAlign: 64-bit types offer only DIST_NORM and DIST_PACK_B64");
  if constexpr (kPacking.width == 4 && kPacking.kept == 4 && !kPacking.first_only) {
    return store_words(dst, only(src), mask.bits_);
  }
  for_each_part<U>(mask, [&](int i, const Register& part) {
    store(kPacking, dst + i * 4 * kPacking.kept, src.parts_[i], nullptr, part, i);
  });
}
template <typename T, StoreDist dist, typename U>
__aicore__ inline void StoreAlign(T* dst, U& src0, U& src1, MaskReg& mask) {
  using namespace omf_sim::reg;
  OMF_SIM_REG_OFFERS(StoreAlign, T, U, all);
  static_assert(dist >= StoreDist::DIST_INTLV_B8,
                "StoreAlign: that distribution takes one register");
  store(kPackings[int(dist)], dst, only(src0), &only(src1), mask.bits_);
}
template <typename T, MaskDist dist = MaskDist::DIST_NORM>
__aicore__ inline void StoreAlign(T* dst, MaskReg& mask) {
  static_assert(dist != MaskDist::DIST_DS, "StoreAlign: a mask offers DIST_NORM and DIST_PACK");
  omf_sim::reg::store_mask(1 + (dist == MaskDist::DIST_PACK), dst, mask.bits_);
}

// The same, with an address that moves on afterwards. A mask's step is in bytes.
template <typename T, PostLiteral mode, LoadDist dist = LoadDist::DIST_NORM, typename U>
__aicore__ inline void LoadAlign(U& dst, T*& src, int32_t step) {
  LoadAlign<T, dist>(dst, omf_sim::reg::post_update<mode>(src, step * sizeof(T)));
}
template <typename T, PostLiteral mode, LoadDist dist, typename U>
__aicore__ inline void LoadAlign(U& dst0, U& dst1, T*& src, int32_t step) {
  LoadAlign<T, dist>(dst0, dst1, omf_sim::reg::post_update<mode>(src, step * sizeof(T)));
}
template <typename T, PostLiteral mode, MaskDist dist = MaskDist::DIST_NORM>
__aicore__ inline void LoadAlign(MaskReg& mask, T*& src, int32_t step) {
  LoadAlign<T, dist>(mask, omf_sim::reg::post_update<mode>(src, step));
}
template <typename T, PostLiteral mode, StoreDist dist = StoreDist::DIST_NORM, typename U>
__aicore__ inline void StoreAlign(T*& dst, U& src, int32_t step, MaskReg& mask) {
  StoreAlign<T, dist>(omf_sim::reg::post_update<mode>(dst, step * sizeof(T)), src, mask);
}
template <typename T, PostLiteral mode, MaskDist dist = MaskDist::DIST_NORM>
__aicore__ inline void StoreAlign(T*& dst, MaskReg& mask, int32_t step) {
  StoreAlign<T, dist>(omf_sim::reg::post_update<mode>(dst, step), mask);
}

// The same, with an address register.
template <typename T, LoadDist dist = LoadDist::DIST_NORM, typename U>
__aicore__ inline void LoadAlign(U& dst, T* src, AddrReg offset) {
  LoadAlign<T, dist>(dst, omf_sim::reg::offset_by(src, offset));
}
template <typename T, LoadDist dist, typename U>
__aicore__ inline void LoadAlign(U& dst0, U& dst1, T* src, AddrReg offset) {
  LoadAlign<T, dist>(dst0, dst1, omf_sim::reg::offset_by(src, offset));
}
template <typename T, MaskDist dist = MaskDist::DIST_NORM>
__aicore__ inline void LoadAlign(MaskReg& mask, T* src, AddrReg offset) {
  LoadAlign<T, dist>(mask, omf_sim::reg::offset_by(src, offset));
}
template <typename T, StoreDist dist = StoreDist::DIST_NORM, typename U>
__aicore__ inline void StoreAlign(T* dst, U& src, AddrReg offset, MaskReg& mask) {
  StoreAlign<T, dist>(omf_sim::reg::offset_by(dst, offset), src, mask);
}
template <typename T, StoreDist dist, typename U>
__aicore__ inline void StoreAlign(T* dst, U& src0, U& src1, AddrReg offset, MaskReg& mask) {
  StoreAlign<T, dist>(omf_sim::reg::offset_by(dst, offset), src0, src1, mask);
}
template <typename T, MaskDist dist = MaskDist::DIST_NORM>
__aicore__ inline void StoreAlign(T* dst, MaskReg& mask, AddrReg offset) {
  StoreAlign<T, dist>(omf_sim::reg::offset_by(dst, offset), mask);
}

// Blocks of 32 bytes, a stride apart.
template <typename T, DataCopyMode, typename U>
__aicore__ inline void LoadAlign(U& dst, T* src, uint32_t stride, MaskReg& mask) {
  OMF_SIM_REG_OFFERS(LoadAlign, T, U, b8 | words);
  omf_sim::reg::load_blocks(sizeof(T), *dst.parts_, src, stride, nullptr, mask.bits_);
}
template <typename T, DataCopyMode, typename U>
__aicore__ inline void StoreAlign(T* dst, U& src, uint32_t stride, MaskReg& mask) {
  OMF_SIM_REG_OFFERS(StoreAlign, T, U, b8 | words);
  omf_sim::reg::store_blocks(sizeof(T), dst, stride, *src.parts_, mask.bits_);
}
template <typename T, DataCopyMode blocks, PostLiteral mode, typename U>
__aicore__ inline void LoadAlign(U& dst, T*& src, uint32_t stride, uint32_t step, MaskReg& mask) {
  LoadAlign<T, blocks>(dst, omf_sim::reg::step_blocks<mode>(src, step), stride, mask);
}
template <typename T, DataCopyMode blocks, PostLiteral mode, typename U>
__aicore__ inline void StoreAlign(T*& dst, U& src, uint32_t stride, uint32_t step, MaskReg& mask) {
  StoreAlign<T, blocks>(omf_sim::reg::step_blocks<mode>(dst, step), src, stride, mask);
}

// By index. Bytes travel in lanes of 16 bits.
template <typename T = DefaultType, typename Stored, typename I = DefaultType, typename S,
          typename V>
__aicore__ inline void Gather(S& dst, Stored* base, V& index, MaskReg& mask) {
  using namespace omf_sim::reg;
  OMF_SIM_REG_OFFERS(Gather, I, V,
                     sizeof(Stored) < 4    ? u16
                     : sizeof(Stored) == 4 ? u32
                                           : u32 | u64);
  static_assert(kWidth<T, S> == sizeof(Stored) + (sizeof(Stored) == 1),
                "Gather: the register's lanes do not fit the elements");
  gather({kWidth<T, S>, sizeof(Stored)}, sizeof(Element), only(dst), base, only(index), mask.bits_);
}
template <typename T, typename I = DefaultType, typename S, typename V>
__aicore__ inline void Scatter(T* base, S& src, V& index, MaskReg& mask) {
  using namespace omf_sim::reg;
  OMF_SIM_REG_OFFERS(Scatter, I, V, sizeof(T) < 4 ? u16 : sizeof(T) == 4 ? u32 : u32 | u64);
  scatter({kWidth<T, S> + (sizeof(T) == 1), sizeof(T)}, sizeof(Element), base, only(src),
          only(index), mask.bits_);
}
template <typename T, typename U>
__aicore__ inline void GatherB(U& dst, T* base, RegTensor<uint32_t>& offsets, MaskReg& mask) {
  using namespace omf_sim::reg;
  load_blocks(kWidth<T, U>, only(dst), base, 0, offsets.parts_, mask.bits_);
}

// At any address.
template <typename T>
__aicore__ inline void LoadUnAlignPre(UnalignReg& ureg, T* src, AddrReg offset = {}) {
  omf_sim::reg::prime(ureg.stream_, omf_sim::reg::offset_by(src, offset));
}
template <typename T, PostLiteral mode = PostLiteral::POST_MODE_UPDATE, typename U>
__aicore__ inline void LoadUnAlign(U& dst, UnalignReg& ureg, T*& src, uint32_t step) {
  using namespace omf_sim::reg;
  const int64_t bytes = int64_t{step} * kWidth<T, U>;
  load_unaligned(only(dst), ureg.stream_, post_update<mode>(src, bytes), bytes);
}
template <typename T, typename U>
__aicore__ inline void LoadUnAlign(U& dst, UnalignReg& ureg, T* src, AddrReg offset = {},
                                   uint32_t = 0) {
  using namespace omf_sim::reg;
  OMF_SIM_REG_OFFERS(LoadUnAlign, T, U, all);
  load_unaligned(only(dst), ureg.stream_, offset_by(src, offset), kBytes);
}
template <typename T, typename U>
__aicore__ inline void Load(U& dst, T* src) {
  UnalignReg ureg;
  LoadUnAlignPre(ureg, src);
  LoadUnAlign(dst, ureg, src);
}

template <typename T, PostLiteral mode = PostLiteral::POST_MODE_UPDATE, typename U>
__aicore__ inline void StoreUnAlign(T*& dst, U& src, UnalignReg& ureg, uint32_t count) {
  using namespace omf_sim::reg;
  const int64_t bytes = int64_t{count} * kWidth<T, U>;
  store_unaligned(post_update<mode>(dst, bytes), only(src), ureg.stream_, bytes);
}
template <typename T, PostLiteral mode = PostLiteral::POST_MODE_UPDATE>
__aicore__ inline void StoreUnAlignPost(T*& dst, UnalignReg& ureg, int32_t step) {
  omf_sim::reg::flush(omf_sim::reg::post_update<mode>(dst, step * sizeof(T)), ureg.stream_);
}
template <typename T>
__aicore__ inline void StoreUnAlign(T*& dst, MaskReg& mask, UnalignReg& ureg) {
  OMF_SIM_OFFERS(StoreUnAlign, T, none, words);
  omf_sim::reg::store_mask_unaligned(sizeof(T), dst, mask.bits_, ureg.stream_);
  dst += 32 / sizeof(T) / sizeof(T);
}
template <typename T, typename U>
__aicore__ inline void Store(T* dst, U& src, uint32_t count = omf_sim::reg::kBytes / sizeof(T)) {
  UnalignReg ureg;
  StoreUnAlign(dst, src, ureg, count);
  StoreUnAlignPost(dst, ureg, 0);
}

// These two append what Squeeze kept.
template <typename T, PostLiteral mode = PostLiteral::POST_MODE_UPDATE, typename U,
          const RegTrait& trait>
__aicore__ inline void StoreUnAlign(T* base, RegTensor<U, trait>& src, UnalignReg& ureg) {
  using namespace omf_sim::reg;
  OMF_SIM_OFFERS(StoreUnAlign, T, none, (omf_sim::kSame<T, U> ? all : none));
  store_squeezed(post_update<mode>(base, 0), only(src), ureg.stream_);
}
template <typename T>
__aicore__ inline void StoreUnAlignPost(T* base, UnalignReg& ureg) {
  omf_sim::reg::flush(
      omf_sim::reg::offset_by(base, {omf_sim::reg::squeezed_bytes("StoreUnAlignPost")}),
      ureg.stream_);
}

}  // namespace AscendC::Reg
