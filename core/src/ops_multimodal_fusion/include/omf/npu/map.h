// Runs a formula over a tensor: cores, tiles, double-buffered copies, the tail and the casts.
#pragma once

#include "omf/npu/math.h"

namespace omf::npu {

template <class Formula>
struct MapArguments {
  Tiling tiling;
  Element type;
  Formula formula;
};

// One core's share. Data moves as 16-bit words, so one kernel serves every element type.
template <int kInputs>
class TileStream {
 public:
  OMF_INLINE TileStream(AscendC::TPipe& pipe, const Tiling& tiling, Element type, GM_ADDR x,
                        GM_ADDR y, GM_ADDR out)
      : pool_(pipe, tiling.tile, tiling.live_tiles),
        count_(tiling.count),
        tile_(tiling.tile),
        type_(type),
        words_(type == Element::kFloat16 || type == Element::kBFloat16 ? 1 : 2) {
    for (int i = 0; i < kInputs; ++i) {
      sources_[i].SetGlobalBuffer(reinterpret_cast<__gm__ uint16_t*>(i == 0 ? x : y));
      pipe.InitBuffer(in_[i], 2, tile_ * words_ * 2);
    }
    destination_.SetGlobalBuffer(reinterpret_cast<__gm__ uint16_t*>(out));
    pipe.InitBuffer(out_, 2, tile_ * words_ * 2);
  }
  OMF_INLINE ~TileStream() {}

  template <class Formula>
  OMF_INLINE void run(const Formula& formula) {
    const int64_t step = AscendC::GetBlockNum() * int64_t{tile_};
    int64_t start = AscendC::GetBlockIdx() * int64_t{tile_};
    copy_in(start);
    for (; start < count_; start += step) {
      for (int i = 0; i < kInputs; ++i) arrived_[i] = in_[i].template DeQue<uint16_t>();
      // Before computing, because an any() in the formula holds up all later instructions.
      if (start + step < count_) copy_in(start + step);
      const int32_t size = size_at(start);
      pool_.count = (size + 63) / 64 * 64;
      if constexpr (kInputs == 1) {
        store(formula(load(0, size)));
      } else {
        store(formula(load(0, size), load(1, size)));
      }
      for (int i = 0; i < kInputs; ++i) in_[i].FreeTensor(arrived_[i]);
      copy_out(start, size);
    }
  }

 private:
  // Fills the tail's spare lanes. It is between 0.5 and 2 in every type, so it is in no rare range.
  static constexpr uint16_t kPadding = 0x3f00;

  OMF_INLINE int32_t size_at(int64_t start) const {
    return count_ - start < tile_ ? static_cast<int32_t>(count_ - start) : tile_;
  }

  OMF_INLINE AscendC::DataCopyExtParams extent(int32_t size) const {
    return {1, static_cast<uint32_t>(size * words_ * 2), 0, 0, 0};
  }

  OMF_INLINE void copy_in(int64_t start) {
    const int32_t size = size_at(start);
    const auto to_32_bytes = static_cast<uint8_t>(-size * words_ & 15);
    const AscendC::DataCopyPadExtParams<uint16_t> padding{true, 0, to_32_bytes, kPadding};
    for (int i = 0; i < kInputs; ++i) {
      const auto buffer = in_[i].template AllocTensor<uint16_t>();
      AscendC::DataCopyPad(buffer, sources_[i][start * words_], extent(size), padding);
      in_[i].EnQue(buffer);
    }
  }

  OMF_INLINE Tile load(int input, int32_t size) {
    const AscendC::LocalTensor<uint16_t>& words = arrived_[input];
    const int32_t filled = (size * words_ + 15) / 16 * 16;
    const int32_t spare = pool_.count * words_ - filled;
    if (spare > 0) AscendC::Duplicate(words[filled], uint16_t{kPadding}, spare);
    if (words_ == 2) {
      pool_.inputs[input] = words.ReinterpretCast<float>();
      return Tile(pool_, input);
    }
    const Tile wide(pool_);
    widen(wide.data(), words, type_, static_cast<uint32_t>(pool_.count));
    return wide;
  }

  OMF_INLINE void store(const Tile& result) {
    const auto buffer = out_.AllocTensor<uint16_t>();
    if (words_ == 2) {  // as integers, so that every bit survives
      AscendC::Adds(buffer.ReinterpretCast<int32_t>(), result.data<int32_t>(), 0, pool_.count);
    } else {
      narrow(buffer, result.data(), type_, static_cast<uint32_t>(pool_.count));
    }
    out_.EnQue(buffer);
  }

  OMF_INLINE void copy_out(int64_t start, int32_t size) {
    auto buffer = out_.DeQue<uint16_t>();
    AscendC::DataCopyPad(destination_[start * words_], buffer, extent(size));
    out_.FreeTensor(buffer);
  }

  Pool pool_;
  int64_t count_;
  int32_t tile_;
  Element type_;
  int32_t words_;  // in one element
  AscendC::GlobalTensor<uint16_t> sources_[kInputs];
  AscendC::GlobalTensor<uint16_t> destination_;
  AscendC::TQue<AscendC::TPosition::VECIN, 1> in_[kInputs];
  AscendC::TQue<AscendC::TPosition::VECOUT, 1> out_;
  AscendC::LocalTensor<uint16_t> arrived_[kInputs];
};

template <class Formula, int kInputs>
__global__ __vector__ void map_kernel(GM_ADDR x, GM_ADDR y, GM_ADDR out,
                                      MapArguments<Formula> arguments) {
  AscendC::TPipe pipe;
  const UnsaturatedCasts casts;
  TileStream<kInputs> stream(pipe, arguments.tiling, arguments.type, x, y, out);
  stream.run(arguments.formula);
}

// Host side. The formula is plain data, and is copied to the device.
template <int kInputs = 1, class Formula>
void map(const Launch& launch, const Formula& formula) {
  const MapArguments<Formula> arguments{launch.tiling, launch.type, formula};
  const auto cores = static_cast<uint32_t>(launch.tiling.cores);
  auto* x = static_cast<uint8_t*>(launch.x);
  auto* y = static_cast<uint8_t*>(kInputs == 2 ? launch.y : launch.x);
  auto* out = static_cast<uint8_t*>(launch.out);
  map_kernel<Formula, kInputs><<<cores, 0, launch.stream>>>(x, y, out, arguments);
}

}  // namespace omf::npu
