// The little that generated code needs beside Ascend C itself.
#pragma once

#include "omf/npu/device.h"

namespace omf::npu {

constexpr float kInfinity = Limits<float>::kInfinity;
constexpr float kNan = Limits<float>::kNan;

// What a vector function left in `place` for an any().
OMF_INLINE bool is_raised(const AscendC::LocalTensor<float>& place) {
  return ordered::first_value(place) > 0.0f;
}

#if !defined(__NPU_ARCH__) || __NPU_ARCH__ == 3510  // the host's pass reads vector functions too
constexpr AscendC::Reg::CastTrait kToNearest{
    AscendC::Reg::RegLayout::UNKNOWN, AscendC::Reg::SatMode::NO_SAT,
    AscendC::Reg::MaskMergeMode::ZEROING, AscendC::RoundMode::CAST_RINT};
#endif

}  // namespace omf::npu
