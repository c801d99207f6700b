// Ascend C's vector calls, each followed by the barrier that a dependent call needs on dav-2201.
// The compiler inserts such barriers too, but nothing documents that it follows buffers chosen at
// run time, as ours are. On dav-3510 a vector barrier compiles to nothing.
// omf/npu/device.h includes this file.
#pragma once

#include "kernel_operator.h"

namespace omf::npu::ordered {

OMF_INLINE void barrier() { AscendC::PipeBarrier<PIPE_V>(); }

#define OMF_ORDERED(Call)                               \
  template <class... Arguments>                         \
  OMF_INLINE void Call(const Arguments&... arguments) { \
    AscendC::Call(arguments...);                        \
    barrier();                                          \
  }
// clang-format off
OMF_ORDERED(Abs); OMF_ORDERED(Add); OMF_ORDERED(Adds); OMF_ORDERED(And); OMF_ORDERED(Axpy);
OMF_ORDERED(Cast); OMF_ORDERED(Compare); OMF_ORDERED(CompareScalar); OMF_ORDERED(Div);
OMF_ORDERED(Duplicate); OMF_ORDERED(Exp); OMF_ORDERED(FusedMulAdd); OMF_ORDERED(Gather);
OMF_ORDERED(Ln); OMF_ORDERED(Max); OMF_ORDERED(Maxs); OMF_ORDERED(Min); OMF_ORDERED(Mins);
OMF_ORDERED(Mul); OMF_ORDERED(MulAddDst); OMF_ORDERED(Muls); OMF_ORDERED(Not); OMF_ORDERED(Or);
OMF_ORDERED(ReduceSum); OMF_ORDERED(Select); OMF_ORDERED(ShiftLeft); OMF_ORDERED(ShiftRight);
OMF_ORDERED(Sqrt); OMF_ORDERED(Sub);
// clang-format on
#undef OMF_ORDERED

// Holds the scalar unit until the vector pipe has caught up.
OMF_INLINE void wait_for_vectors() {
  const auto event = static_cast<event_t>(GetTPipePtr()->FetchEventID(AscendC::HardEvent::V_S));
  AscendC::SetFlag<AscendC::HardEvent::V_S>(event);
  AscendC::WaitFlag<AscendC::HardEvent::V_S>(event);
}

template <class T>
OMF_INLINE T first_value(const AscendC::LocalTensor<T>& tensor) {
  wait_for_vectors();
  return tensor.GetValue(0);
}

// On dav-2201 it begins with scalar stores and no wait. A queue makes the vector pipe wait for a
// copy that still reads the buffer, so waiting for that pipe covers both.
template <class T>
OMF_INLINE void CreateVecIndex(const AscendC::LocalTensor<T>& to, T first, uint32_t count) {
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 2201
  wait_for_vectors();
#endif
  AscendC::CreateVecIndex(to, first, count);
  barrier();
}

}  // namespace omf::npu::ordered
