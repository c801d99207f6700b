// Buffers, queues and events.
#pragma once

#include "omf_sim/tensor.h"

namespace AscendC {

// The high digit is the omf_sim::Pipe that sets the flag, the low one the pipe that waits.
enum class HardEvent : uint8_t {
  S_V = 0x01,
  S_MTE2 = 0x02,
  S_MTE3 = 0x03,
  V_S = 0x10,
  V_V = 0x11,
  V_MTE2 = 0x12,
  V_MTE3 = 0x13,
  MTE2_S = 0x20,
  MTE2_V = 0x21,
  MTE2_MTE3 = 0x23,
  MTE3_S = 0x30,
  MTE3_V = 0x31,
  MTE3_MTE2 = 0x32,
};
using TEventID = int8_t;

}  // namespace AscendC

namespace omf_sim {

__aicore__ constexpr Event event_of(AscendC::HardEvent event) {
  return {Pipe(int(event) >> 4), Pipe(int(event) & 15)};
}

}  // namespace omf_sim

namespace AscendC {

template <TPosition src, TPosition dst, int32_t depth, auto mask = 0>
class TQueBind {
  static constexpr bool kIn = src == TPosition::GM && dst == TPosition::VECIN;
  static constexpr bool kOut = src == TPosition::VECOUT && dst == TPosition::GM;
  static constexpr bool kThrough = src == TPosition::VECIN && dst == TPosition::VECOUT;
  static_assert(depth > 0 && (kIn || kOut || kThrough),
                "TQue: only VECIN, VECOUT and VECIN to VECOUT, of depth 1 or more, are modelled");

 public:
  __aicore__ TQueBind() {}

  template <typename T>
  __aicore__ LocalTensor<T> AllocTensor() {
    return LocalTensor<T>(omf_sim::alloc_tensor(queue_));
  }
  template <typename T>
  __aicore__ bool EnQue(const LocalTensor<T>& tensor) {
    omf_sim::enqueue_tensor(queue_, tensor.view_);
    return true;
  }
  template <typename T>
  __aicore__ LocalTensor<T> DeQue() {
    return LocalTensor<T>(omf_sim::dequeue_tensor(queue_));
  }
  template <typename T>
  __aicore__ void FreeTensor(LocalTensor<T>& tensor) {
    omf_sim::free_tensor(queue_, tensor.view_);
  }
  __aicore__ int32_t GetTensorCountInQue() { return omf_sim::queued_tensors(queue_); }
  __aicore__ bool HasTensorInQue() { return GetTensorCountInQue() > 0; }
  __aicore__ bool VacantInQue() { return GetTensorCountInQue() < depth; }
  __aicore__ bool HasIdleBuffer() { return omf_sim::free_buffers(queue_) > 0; }

 private:
  friend class TPipe;
  __aicore__ void Init(uint8_t buffers, uint32_t bytes) {
    const HardEvent event = kIn    ? HardEvent::MTE2_V
                            : kOut ? HardEvent::V_MTE3
                                   : HardEvent::MTE2_MTE3;
    queue_ = omf_sim::make_queue(queue_, omf_sim::event_of(event), depth, buffers, bytes);
  }

  int queue_ = -1;
};

template <TPosition pos, int32_t depth, auto mask = 0>
class TQue : public TQueBind<pos == TPosition::VECIN ? TPosition::GM : pos,
                             pos == TPosition::VECIN ? pos : TPosition::GM, depth> {};

template <TPosition pos = TPosition::LCM>
class TBuf {
  static_assert(pos != TPosition::GM, "TBuf: a buffer lies in the Unified Buffer");

 public:
  __aicore__ TBuf() {}

  template <typename T>
  __aicore__ LocalTensor<T> Get() {
    return LocalTensor<T>(view_);
  }
  template <typename T>
  __aicore__ LocalTensor<T> Get(uint32_t len) {
    return LocalTensor<T>(omf_sim::slice("Get", view_, 0, len * sizeof(T)));
  }
  template <typename T>
  __aicore__ LocalTensor<T> GetWithOffset(uint32_t size, uint32_t bufOffset) {
    return LocalTensor<T>(omf_sim::slice("GetWithOffset", view_, bufOffset, size * sizeof(T)));
  }

 private:
  friend class TPipe;
  omf_sim::Local view_;
};

class TPipe {
 public:
  __aicore__ TPipe() { omf_sim::open_pipe(this); }
  __aicore__ ~TPipe() { Destroy(); }
  TPipe(const TPipe&) = delete;

  template <class T>
  __aicore__ bool InitBuffer(T& que, uint8_t num, uint32_t len) {
    que.Init(num, len);
    return true;
  }
  template <TPosition pos>
  __aicore__ bool InitBuffer(TBuf<pos>& buf, uint32_t len) {
    buf.view_ = omf_sim::reserve("InitBuffer", len);
    return true;
  }
  __aicore__ void Reset() { omf_sim::reset_pipe(); }
  __aicore__ void Destroy() { omf_sim::close_pipe(this); }
  __aicore__ void Init() { omf_sim::open_pipe(this); }

  __aicore__ TEventID FetchEventID(HardEvent evt) {
    return omf_sim::fetch_event(omf_sim::event_of(evt), false);
  }
  template <HardEvent evt>
  __aicore__ TEventID FetchEventID() {
    return FetchEventID(evt);
  }
  template <HardEvent evt>
  __aicore__ TEventID AllocEventID() {
    return omf_sim::fetch_event(omf_sim::event_of(evt), true);
  }
  template <HardEvent evt>
  __aicore__ void ReleaseEventID(TEventID id) {
    omf_sim::release_event(omf_sim::event_of(evt), id);
  }
};

template <HardEvent event>
__aicore__ inline void SetFlag(int32_t eventID) {
  omf_sim::set_flag(omf_sim::event_of(event), eventID);
}
template <HardEvent event>
__aicore__ inline void WaitFlag(int32_t eventID) {
  omf_sim::wait_flag(omf_sim::event_of(event), eventID);
}
template <pipe_t pipe>
__aicore__ inline void PipeBarrier() {
  static_assert(pipe != PIPE_S, "PipeBarrier: the scalar pipe has no barrier");
  omf_sim::barrier(omf_sim::Pipe(pipe));
}

#if __NPU_ARCH__ == 3510
using MutexID = uint8_t;
struct Mutex {
  template <pipe_t pipe>
  __aicore__ static void Lock(MutexID id) {
    omf_sim::lock_mutex(omf_sim::Pipe(pipe), id, true);
  }
  template <pipe_t pipe>
  __aicore__ static void Unlock(MutexID id) {
    omf_sim::lock_mutex(omf_sim::Pipe(pipe), id, false);
  }
};
__aicore__ inline MutexID AllocMutexID() { return omf_sim::take_mutex(); }
__aicore__ inline void ReleaseMutexID(MutexID id) { omf_sim::release_mutex(id); }
#endif

template <bool isAIVOnly = true>
__aicore__ inline void SyncAll() {
  static_assert(isAIVOnly, "SyncAll: a vector kernel hangs unless isAIVOnly is true");
  omf_sim::sync_cores(0);
}
// The cores meet through the workspaces, which the model leaves as they are.
template <bool isAIVOnly = true>
__aicore__ inline void SyncAll(const GlobalTensor<int32_t>&,
                               const LocalTensor<int32_t>& ubWorkspace,
                               const int32_t usedCores = 0) {
  omf_sim::slice("SyncAll", ubWorkspace.view_, 0,
                 32 * (usedCores ? usedCores : omf_sim::block_count()));
  omf_sim::sync_cores(usedCores);
}

}  // namespace AscendC

__aicore__ inline AscendC::TPipe* GetTPipePtr() {
  return static_cast<AscendC::TPipe*>(omf_sim::current_pipe());
}
