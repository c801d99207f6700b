// One core's share of an elementwise call: tiles, double-buffered copies, the tail and the casts.
#pragma once

#include "omf/npu/math.h"

#include "omf/elementwise/npu_call.h"

namespace omf::engine {

// Data moves as 16-bit words, so one kernel serves every element type. The streamed operands share
// one queue, since a core has only eight input buffers.
template <int kInputs>
class NpuStream {
 public:
  OMF_INLINE NpuStream(AscendC::TPipe& pipe, const npu::Tiling& tiling, Element type,
                       const Sources& sources)
      : pool_(pipe, tiling.tile, tiling.live_tiles),
        sources_(sources),
        count_(tiling.count),
        tile_(tiling.tile),
        type_(type),
        words_(type == Element::kFloat16 || type == Element::kBFloat16 ? 1 : 2) {
    int32_t resident = 0;
    for (int i = 0; i < sources_.count; ++i) places_[i] = is_streamed(i) ? streamed_++ : resident++;
    if (streamed_ > 0) pipe.InitBuffer(in_, 2, streamed_ * tile_ * words_ * 2);
    if (resident > 0) pipe.InitBuffer(resident_, resident * tile_ * 4);
    pipe.InitBuffer(out_, 2, tile_ * words_ * 2);
  }
  OMF_INLINE ~NpuStream() {}

  OMF_INLINE void set_operand(int i, GM_ADDR address) {
    if (i >= sources_.count) return;
    if (is_streamed(i)) {
      operands_[i].SetGlobalBuffer(reinterpret_cast<__gm__ uint16_t*>(address));
    } else {
      fill_resident(i, sources_.kinds[i] == Source::kBits ? sources_.bits[i] : read_one(address));
    }
  }
  OMF_INLINE void set_output(GM_ADDR address) {
    destination_.SetGlobalBuffer(reinterpret_cast<__gm__ uint16_t*>(address));
  }

  template <class Formula>
  OMF_INLINE void run(const Formula& formula) {
    const int64_t step = AscendC::GetBlockNum() * int64_t{tile_};
    int64_t start = AscendC::GetBlockIdx() * int64_t{tile_};
    copy_in(start);
    for (; start < count_; start += step) {
      if (streamed_ > 0) arrived_ = in_.template DeQue<uint16_t>();
      // Before computing, because an any() in the formula holds up all later instructions.
      if (start + step < count_) copy_in(start + step);
      const int32_t size = size_at(start);
      pool_.count = (size + 63) / 64 * 64;
      const npu::Tile result = apply(formula, size);
      if (sources_.count > kInputs) {  // a factor of zero wins, even against an infinite slope
        const npu::Tile factor = load(kInputs, size);
        store(select(~(factor == 0.0f), factor * result, 0.0f));
      } else {
        store(result);
      }
      if (streamed_ > 0) in_.FreeTensor(arrived_);
      copy_out(start, size);
    }
  }

 private:
  // Fills the tail's spare lanes. It is between 0.5 and 2 in every type, so it is in no rare range.
  static constexpr uint16_t kPadding = 0x3f00;

  OMF_INLINE bool is_streamed(int i) const { return sources_.kinds[i] == Source::kStreamed; }

  template <class Formula>
  OMF_INLINE npu::Tile apply(const Formula& formula, int32_t size) {
    if constexpr (kInputs == 1) {
      return formula(load(0, size));
    } else if constexpr (kInputs == 2) {
      return formula(load(0, size), load(1, size));
    } else if constexpr (kInputs == 3) {
      return formula(load(0, size), load(1, size), load(2, size));
    } else {
      return formula(load(0, size), load(1, size), load(2, size), load(3, size));
    }
  }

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
    pool_.inputs[i] = resident_.Get<float>()[places_[i] * tile_];
    if (words_ == 2) {
      npu::ordered::Duplicate(pool_.inputs[i].template ReinterpretCast<uint32_t>(), bits, tile_);
      return;
    }
    const npu::Tile halves(pool_);
    npu::ordered::Duplicate(halves.data<uint16_t>(), static_cast<uint16_t>(bits), tile_);
    npu::widen(pool_.inputs[i], halves.data<uint16_t>(), type_, static_cast<uint32_t>(tile_));
  }

  OMF_INLINE int32_t size_at(int64_t start) const {
    return count_ - start < tile_ ? static_cast<int32_t>(count_ - start) : tile_;
  }

  OMF_INLINE AscendC::DataCopyExtParams extent(int32_t size) const {
    return {1, static_cast<uint32_t>(size * words_ * 2), 0, 0, 0};
  }

  OMF_INLINE void copy_in(int64_t start) {
    if (streamed_ == 0) return;
    const int32_t size = size_at(start);
    const auto to_32_bytes = static_cast<uint8_t>(-size * words_ & 15);
    const AscendC::DataCopyPadExtParams<uint16_t> padding{true, 0, to_32_bytes, kPadding};
    const auto buffer = in_.template AllocTensor<uint16_t>();
    for (int i = 0; i < sources_.count; ++i) {
      if (!is_streamed(i)) continue;
      AscendC::DataCopyPad(buffer[places_[i] * tile_ * words_], operands_[i][start * words_],
                           extent(size), padding);
    }
    in_.EnQue(buffer);
  }

  OMF_INLINE npu::Tile load(int i, int32_t size) {
    if (!is_streamed(i)) return npu::Tile(pool_, i);
    const AscendC::LocalTensor<uint16_t> words = arrived_[places_[i] * tile_ * words_];
    const int32_t filled = (size * words_ + 15) / 16 * 16;
    const int32_t spare = pool_.count * words_ - filled;
    if (spare > 0) npu::ordered::Duplicate(words[filled], uint16_t{kPadding}, spare);
    if (words_ == 2) {
      pool_.inputs[i] = words.ReinterpretCast<float>();
      return npu::Tile(pool_, i);
    }
    const npu::Tile wide(pool_);
    npu::widen(wide.data(), words, type_, static_cast<uint32_t>(pool_.count));
    return wide;
  }

  OMF_INLINE void store(const npu::Tile& result) {
    const auto buffer = out_.AllocTensor<uint16_t>();
    if (words_ == 2) {  // as integers, so that every bit survives
      npu::ordered::Adds(buffer.ReinterpretCast<int32_t>(), result.data<int32_t>(), 0, pool_.count);
    } else {
      npu::narrow(buffer, result.data(), type_, static_cast<uint32_t>(pool_.count));
    }
    out_.EnQue(buffer);
  }

  OMF_INLINE void copy_out(int64_t start, int32_t size) {
    auto buffer = out_.DeQue<uint16_t>();
    AscendC::DataCopyPad(destination_[start * words_], buffer, extent(size));
    out_.FreeTensor(buffer);
  }

  npu::Pool pool_;
  Sources sources_;
  int64_t count_;
  int32_t tile_;
  Element type_;
  int32_t words_;  // in one element
  int32_t streamed_ = 0;
  int32_t places_[kInputs + 1];  // each operand's tile in the queue's buffer, or among the resident
  AscendC::GlobalTensor<uint16_t> operands_[kInputs + 1];
  AscendC::GlobalTensor<uint16_t> destination_;
  AscendC::TQue<AscendC::TPosition::VECIN, 1> in_;
  AscendC::TQue<AscendC::TPosition::VECOUT, 1> out_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> resident_;
  AscendC::LocalTensor<uint16_t> arrived_;
};

}  // namespace omf::engine
