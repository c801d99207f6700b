// One core's share of an elementwise call: tiles, double-buffered copies, the tail and the casts.
// Every generated elementwise kernel is a loop over fetch(), its own computation and deliver().
#pragma once

#include "omf/npu/generated.h"

#include "omf/elementwise/npu_call.h"

namespace omf::engine {

// Data moves as 16-bit words, so one kernel serves every element type. The streamed operands share
// one queue, since a core has only eight input buffers.
class NpuStream {
 public:
  using Floats = AscendC::LocalTensor<float>;

  OMF_INLINE NpuStream(AscendC::TPipe& pipe, const Job& job, int32_t inputs, int32_t work_bits)
      : job_(job),
        inputs_(inputs),
        tile_(job.tiling.tile),
        words_(job.type == Element::kFloat16 || job.type == Element::kBFloat16 ? 1 : 2),
        start_(AscendC::GetBlockIdx() * int64_t{tile_}),
        step_(AscendC::GetBlockNum() * int64_t{tile_}) {
    for (int i = 0; i < job.sources.count; ++i) places_[i] = is_streamed(i) ? streamed_++ : 0;
    const int32_t own = words_ == 1 ? job.sources.count + 1 : job.sources.count - streamed_;
    if (streamed_ > 0) pipe.InitBuffer(in_, 2, streamed_ * tile_ * words_ * 2);
    pipe.InitBuffer(out_, 2, tile_ * words_ * 2);
    pipe.InitBuffer(memory_, own * tile_ * 4 + work_bits * tile_ / 8);
    Floats next = memory_.Get<float>();
    for (int i = 0; i < job.sources.count; ++i) {
      if (words_ == 2 && is_streamed(i)) continue;
      operands_[i] = next;
      next = next[tile_];
    }
    result_ = next;
    work_ = words_ == 1 ? next[tile_] : next;
  }

  OMF_INLINE void open(GM_ADDR a, GM_ADDR b, GM_ADDR c, GM_ADDR d, GM_ADDR e, GM_ADDR out) {
    GM_ADDR addresses[kMaxOperands] = {a, b, c, d, e};
    for (int i = 0; i < job_.sources.count; ++i) {
      if (is_streamed(i)) {
        sources_[i].SetGlobalBuffer(reinterpret_cast<__gm__ uint16_t*>(addresses[i]));
      } else {
        const bool is_given = job_.sources.kinds[i] == Source::kBits;
        fill_resident(i, is_given ? job_.sources.bits[i] : read_one(addresses[i]));
      }
    }
    destination_.SetGlobalBuffer(reinterpret_cast<__gm__ uint16_t*>(out));
    copy_in(start_);
  }

  // Readies the next tile, if there is one.
  OMF_INLINE bool fetch() {
    if (start_ >= job_.tiling.count) return false;
    if (streamed_ > 0) arrived_ = in_.DeQue<uint16_t>();
    // Before computing, because an any() in the formula holds up all later instructions.
    if (start_ + step_ < job_.tiling.count) copy_in(start_ + step_);
    const int32_t size = size_at(start_);
    count_ = (size + 63) / 64 * 64;
    for (int i = 0; i < job_.sources.count; ++i) {
      if (is_streamed(i)) load(i, size);
    }
    leaving_ = out_.AllocTensor<uint16_t>();
    if (words_ == 2) result_ = leaving_.ReinterpretCast<float>();
    return true;
  }

  OMF_INLINE const Floats& input(int i) const { return operands_[i]; }
  OMF_INLINE const Floats& result() const { return result_; }
  OMF_INLINE const Floats& work() const { return work_; }
  OMF_INLINE int32_t pitch() const { return tile_; }
  OMF_INLINE int32_t count() const { return count_; }  // a multiple of 64, which Compare needs

  OMF_INLINE void deliver() {
    if (job_.sources.count > inputs_) multiply_by_factor(operands_[inputs_]);
    if (words_ == 1) npu::narrow(leaving_, result_, job_.type, static_cast<uint32_t>(count_));
    out_.EnQue(leaving_);
    if (streamed_ > 0) in_.FreeTensor(arrived_);
    leaving_ = out_.DeQue<uint16_t>();
    AscendC::DataCopyPad(destination_[start_ * words_], leaving_, extent(size_at(start_)));
    out_.FreeTensor(leaving_);
    start_ += step_;
  }

 private:
  // Fills the tail's spare lanes. It is between 0.5 and 2 in every type, so it is in no rare range.
  static constexpr uint16_t kPadding = 0x3f00;

  OMF_INLINE bool is_streamed(int i) const { return job_.sources.kinds[i] == Source::kStreamed; }

  template <class Word>
  OMF_INLINE static uint32_t read_as(GM_ADDR address) {
    AscendC::GlobalTensor<Word> one;
    one.SetGlobalBuffer(reinterpret_cast<__gm__ Word*>(address));
    return one.GetValue(0);
  }
  OMF_INLINE uint32_t read_one(GM_ADDR address) const {
    return words_ == 2 ? read_as<uint32_t>(address) : read_as<uint16_t>(address);
  }

  OMF_INLINE void fill_resident(int i, uint32_t bits) {
    if (words_ == 2) {
      npu::ordered::Duplicate(operands_[i].ReinterpretCast<uint32_t>(), bits, tile_);
      return;
    }
    const auto halves = result_.ReinterpretCast<uint16_t>();
    npu::ordered::Duplicate(halves, static_cast<uint16_t>(bits), tile_);
    npu::widen(operands_[i], halves, job_.type, static_cast<uint32_t>(tile_));
  }

  OMF_INLINE int32_t size_at(int64_t start) const {
    const int64_t left = job_.tiling.count - start;
    return left < tile_ ? static_cast<int32_t>(left) : tile_;
  }

  OMF_INLINE AscendC::DataCopyExtParams extent(int32_t size) const {
    return {1, static_cast<uint32_t>(size * words_ * 2), 0, 0, 0};
  }

  OMF_INLINE void copy_in(int64_t start) {
    if (streamed_ == 0) return;
    const int32_t size = size_at(start);
    const auto to_32_bytes = static_cast<uint8_t>(-size * words_ & 15);
    const AscendC::DataCopyPadExtParams<uint16_t> padding{true, 0, to_32_bytes, kPadding};
    const auto buffer = in_.AllocTensor<uint16_t>();
    for (int i = 0; i < job_.sources.count; ++i) {
      if (!is_streamed(i)) continue;
      AscendC::DataCopyPad(buffer[places_[i] * tile_ * words_], sources_[i][start * words_],
                           extent(size), padding);
    }
    in_.EnQue(buffer);
  }

  OMF_INLINE void load(int i, int32_t size) {
    const AscendC::LocalTensor<uint16_t> words = arrived_[places_[i] * tile_ * words_];
    const int32_t filled = (size * words_ + 15) / 16 * 16;
    const int32_t spare = count_ * words_ - filled;
    if (spare > 0) npu::ordered::Duplicate(words[filled], uint16_t{kPadding}, spare);
    if (words_ == 2) {
      operands_[i] = words.ReinterpretCast<float>();
    } else {
      npu::widen(operands_[i], words, job_.type, static_cast<uint32_t>(count_));
    }
  }

  // A factor of zero wins, even against an infinite slope. The chips disagree about NaN != 0.
  OMF_INLINE void multiply_by_factor(const Floats& factor) {
    const auto bits = work_.ReinterpretCast<uint8_t>();
    const auto words = work_.ReinterpretCast<uint16_t>();
    const auto count = static_cast<uint32_t>(count_);
    npu::ordered::CompareScalar(bits, factor, 0.0f, AscendC::CMPMODE::EQ, count);
    npu::ordered::Not(words, words, count_ / 16);
    npu::ordered::Mul(result_, factor, result_, count_);
    npu::ordered::Select(result_, bits, result_, 0.0f, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE,
                         count);
  }

  const Job& job_;
  int32_t inputs_, tile_;
  int32_t words_;  // in one element
  int64_t start_, step_;
  int32_t count_ = 0, streamed_ = 0;
  int32_t places_[kMaxOperands];  // each streamed operand's tile in the queue's buffer
  AscendC::GlobalTensor<uint16_t> sources_[kMaxOperands];
  AscendC::GlobalTensor<uint16_t> destination_;
  AscendC::TQue<AscendC::TPosition::VECIN, 1> in_;
  AscendC::TQue<AscendC::TPosition::VECOUT, 1> out_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> memory_;
  AscendC::LocalTensor<uint16_t> arrived_, leaving_;
  Floats operands_[kMaxOperands], result_, work_;
};

// Host side. A kernel takes every address, so those that it does not read are the output's.
struct Addresses {
  uint8_t *a, *b, *c, *d, *e, *out;
};

inline Addresses addresses_of(const NpuCall& call) {
  const auto at = [&](void* given) { return static_cast<uint8_t*>(given ? given : call.out); };
  void* const* in = call.operands;
  return {at(in[0]), at(in[1]), at(in[2]), at(in[3]), at(in[4]), at(call.out)};
}

template <class T>
Arguments<T> arguments_of(const NpuCall& call) {
  Arguments<T> arguments;
  static_assert(sizeof arguments == sizeof call.arguments);
  __builtin_memcpy(&arguments, &call.arguments, sizeof arguments);
  return arguments;
}

}  // namespace omf::engine
