// Moves groups of matrices between global memory, where each is dense, and lanes.
#pragma once

#include "kernel/npu_rows.h"

namespace omf::svd {

// Every type is copied as 16-bit units, so that one kernel serves all three.
class Transfer {
  using Units = AscendC::LocalTensor<uint16_t>;

 public:
  OMF_INLINE Transfer(AscendC::TPipe& pipe, const Plan& plan)
      : plan_(plan), element_bytes_(plan.type == Element::kFloat32 ? 4 : 2) {
    pipe.InitBuffer(input_, 1, uint32_t(plan.input * element_bytes_));
    pipe.InitBuffer(output_, 1, uint32_t(plan.output * element_bytes_));
    if (is_half()) pipe.InitBuffer(staged_, uint32_t(plan.staged * kFloatBytes));
  }

  // Starts to copy matrices [first, first + count) in.
  OMF_INLINE void fetch(GM_ADDR a, int64_t first, int32_t count) {
    const int32_t size = plan_.rows * plan_.columns;
    const Units units = input_.AllocTensor<uint16_t>();
    AscendC::DataCopyPad(units, global(a, first * size), extent(count * size),
                         AscendC::DataCopyPadExtParams<uint16_t>{false, 0, 0, 0});
    input_.EnQue(units);
  }

  // Puts the fetched matrices in lanes. Spare lanes repeat the last one. Uses lines 0 and 1.
  OMF_INLINE void read(const Group& group, int32_t count) {
    const int32_t size = group.rows * group.columns;
    const Ints starts = as_ints(group.line(0)), offsets = as_ints(group.line(1));
    ordered::CreateVecIndex(starts, int32_t(0), uint32_t(group.lanes));
    ordered::Mins(starts, starts, count - 1, group.lanes);
    ordered::Muls(starts, starts, size * kFloatBytes, group.lanes);
    for (int32_t j = 0; j < group.columns; ++j) {
      ordered::Adds(offsets[group.slot(j)], starts, j * plan_.across * kFloatBytes, group.lanes);
    }

    Units units = input_.DeQue<uint16_t>();
    const Floats dense = floats_for(units);
    if (is_half()) npu::widen(dense, units, plan_.type, uint32_t(count * size));
    for (int32_t i = 0; i < group.rows; ++i) {
      ordered::Gather(group.matrices[i * group.pitch()], dense, as_words(group.line(1)),
                      uint32_t(i * plan_.down * kFloatBytes), uint32_t(group.pitch()));
    }
    input_.FreeTensor(units);
  }

  // One index of a matrix in lanes: how far it runs, and the floats from one value to the next.
  struct Axis {
    int32_t size, step;
  };

  // Writes the first `count` lanes as matrices [first, first + count) of `output`. `table` is room
  // for as many floats as `values` holds.
  OMF_INLINE void write(GM_ADDR output, int64_t first, int32_t count, const Floats& values,
                        const Axis& outer, const Axis& inner, const Floats& table) {
    const int32_t size = outer.size * inner.size, total = count * size;
    Units units = output_.AllocTensor<uint16_t>();
    const Floats dense = floats_for(units);
    find_offsets(as_ints(table), dense, count, outer, inner);
    ordered::Gather(dense, values, as_words(table), uint32_t(0), uint32_t(total));
    if (is_half()) npu::narrow(units, dense, plan_.type, uint32_t(total));
    output_.EnQue(units);
    units = output_.DeQue<uint16_t>();
    AscendC::DataCopyPad(global(output, first * size), units, extent(total));
    output_.FreeTensor(units);
  }

 private:
  OMF_INLINE bool is_half() const { return element_bytes_ == 2; }

  OMF_INLINE Floats floats_for(const Units& units) {
    return is_half() ? staged_.Get<float>() : units.ReinterpretCast<float>();
  }

  OMF_INLINE AscendC::GlobalTensor<uint16_t> global(GM_ADDR base, int64_t element) const {
    AscendC::GlobalTensor<uint16_t> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ uint16_t*>(base + element * element_bytes_));
    return tensor;
  }

  OMF_INLINE AscendC::DataCopyExtParams extent(int32_t elements) const {
    return {1, uint32_t(elements * element_bytes_), 0, 0, 0};
  }

  // The byte offset in lanes of each dense position t. It is linear in t and in t's quotients by
  // the inner size and the matrix size. Worked out for one block of lanes, then doubled.
  OMF_INLINE static void find_offsets(const Ints& offsets, const Floats& spare, int32_t count,
                                      const Axis& outer, const Axis& inner) {
    const int32_t size = outer.size * inner.size, block = kLaneStep * size;
    ordered::CreateVecIndex(offsets, int32_t(0), uint32_t(block));
    ordered::Muls(offsets, offsets, inner.step * kFloatBytes, block);
    add_quotients(offsets, spare, inner.size, outer.step - inner.size * inner.step, block);
    add_quotients(offsets, spare, size, 1 - outer.size * outer.step, block);
    for (int32_t done = kLaneStep; done < count; done *= 2) {
      const int32_t more = count - done < done ? count - done : done;
      ordered::Adds(offsets[done * size], offsets, done * kFloatBytes, more * size);
    }
  }

  OMF_INLINE static void add_quotients(const Ints& offsets, const Floats& spare, int32_t divisor,
                                       int32_t step, int32_t count) {
    const Ints quotients = as_ints(spare);
    write_quotients(spare, divisor, count);
    ordered::Cast(quotients, spare, AscendC::RoundMode::CAST_FLOOR, uint32_t(count));
    ordered::Muls(quotients, quotients, step * kFloatBytes, count);
    ordered::Add(offsets, offsets, quotients, count);
  }

  const Plan plan_;
  const int32_t element_bytes_;
  AscendC::TQue<AscendC::TPosition::VECIN, 1> input_;
  AscendC::TQue<AscendC::TPosition::VECOUT, 1> output_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> staged_;
};

}  // namespace omf::svd
