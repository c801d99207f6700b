// The first include of every .asc file: it makes OMF_INLINE mean a device function.
#pragma once

#ifdef OMF_INLINE
#error "Include omf/npu/device.h before any formula."
#endif

#include "kernel_operator.h"

// The compiler adds synchronisation of its own only if every function is inlined.
#define OMF_INLINE __aicore__ inline __attribute__((always_inline))

// Marks a host function that the bindings look up in a kernel library.
#define OMF_EXPORT extern "C" __attribute__((visibility("default")))

#include "omf/element.h"
#include "omf/npu/ordered.h"
#include "omf/portable.h"

namespace omf::npu {

// While one lives, casts to half types keep inf and NaN. Control bit 48 otherwise turns them into
// the largest value and 0, and on the 950 it counts only while bit 60 is set.
class UnsaturatedCasts {
 public:
  OMF_INLINE UnsaturatedCasts() {
    bit_48_ = AscendC::GetCtrlSpr<48, 48>();
    AscendC::SetCtrlSpr<48, 48>(1);
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
    bit_60_ = AscendC::GetCtrlSpr<60, 60>();
    AscendC::SetCtrlSpr<60, 60>(1);
#endif
  }
  OMF_INLINE ~UnsaturatedCasts() {
    AscendC::PipeBarrier<PIPE_ALL>();  // casts still in flight must not see the old bits
    AscendC::SetCtrlSpr<48, 48>(bit_48_);
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
    AscendC::SetCtrlSpr<60, 60>(bit_60_);
#endif
  }

 private:
  int64_t bit_48_;
  [[maybe_unused]] int64_t bit_60_ = 0;
};

// Sums the bytes of a mask of `count` bits. `scratch` has kMaskScratchBits for each of `capacity`.
// Reading the sum stalls the scalar unit until the vector unit catches up.
OMF_INLINE bool has_set_bit(const AscendC::LocalTensor<uint8_t>& mask,
                            const AscendC::LocalTensor<uint8_t>& scratch, int32_t capacity,
                            int32_t count) {
  const auto bytes = scratch.ReinterpretCast<half>();
  const auto work = scratch[2 * capacity / 8].ReinterpretCast<half>();
  const auto sum = scratch[3 * capacity / 8].ReinterpretCast<half>();
  ordered::Cast(bytes, mask, AscendC::RoundMode::CAST_NONE, static_cast<uint32_t>(count / 8));
  ordered::ReduceSum(sum, bytes, work, count / 8);
  // Read as a half: on dav-2201 ReduceSum ends in a scalar store, which no other type may alias.
  return static_cast<float>(ordered::first_value(sum)) > 0.0f;
}

// `from` holds float16 or bfloat16.
OMF_INLINE void widen(const AscendC::LocalTensor<float>& to,
                      const AscendC::LocalTensor<uint16_t>& from, Element type, uint32_t count) {
  if (type == Element::kFloat16) {
    ordered::Cast(to, from.ReinterpretCast<half>(), AscendC::RoundMode::CAST_NONE, count);
  } else {
    ordered::Cast(to, from.ReinterpretCast<bfloat16_t>(), AscendC::RoundMode::CAST_NONE, count);
  }
}

OMF_INLINE void narrow(const AscendC::LocalTensor<uint16_t>& to,
                       const AscendC::LocalTensor<float>& from, Element type, uint32_t count) {
  if (type == Element::kFloat16) {
    ordered::Cast(to.ReinterpretCast<half>(), from, AscendC::RoundMode::CAST_RINT, count);
  } else {
    ordered::Cast(to.ReinterpretCast<bfloat16_t>(), from, AscendC::RoundMode::CAST_RINT, count);
  }
}

}  // namespace omf::npu
