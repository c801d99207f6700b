// DataCopy and DataCopyPad. In the Unified Buffer each run takes whole blocks.
#include <cstring>

#include "core.h"
#include "global_memory.h"

namespace omf_sim {
namespace {

void check_extent(const Copy& copy) {
  enter(copy.call);
  check_range("blockCount", copy.blocks, 1, 4095);
  check_range("the length in bytes", copy.length, 1, 2097151);
  if (copy.length % copy.width) {
    fail("the length must be whole elements of %d bytes; got %ld", copy.width, copy.length);
  }
  check_range("the source's gap in bytes", copy.source_gap, 0, (int64_t{1} << 40) - 1);
  check_range("the destination's gap in bytes", copy.destination_gap, 0, (int64_t{1} << 40) - 1);
}

Runs local_runs(const char* role, const Local& tensor, int64_t count, int64_t length, int64_t gap) {
  const int64_t padded = round_up(length, kBlock);
  const Runs runs{count, padded, padded + gap};
  core.check(role, tensor, runs.span());
  return runs;
}

}  // namespace

void copy(const Copy& copy, const Local& dst, const Global& src, const Padding& padding) {
  check_extent(copy);
  const int64_t left = padding.left * copy.width, right = padding.right * copy.width;
  check_range("the left padding in bytes", left, 0, kBlock);
  check_range("the right padding in bytes", right, 0, kBlock);
  if (copy.width == 8 && padding.has_value && padding.value) fail("64-bit padding must be zero");
  const Runs to =
      local_runs("dst", dst, copy.blocks, left + copy.length + right, copy.destination_gap);
  const Runs from{copy.blocks, copy.length, copy.length + copy.source_gap};
  core.issue(kCopyIn, copy_in_cycles(to.count * to.length));
  const char* source = access_global(kCopyIn, src, from);

  // The chip fills the rest of the last block too: with the padding value only if there is padding.
  const bool filled = padding.has_value && left + right > 0;
  for (int64_t run = 0; run < copy.blocks; ++run) {
    const int64_t address = dst.address + run * to.pitch;
    char* target = core.write(kCopyIn, "dst", address, to.length);
    std::memcpy(target + left, source + run * from.pitch, copy.length);
    for (auto [begin, end] : {std::pair(int64_t{0}, left), {left + copy.length, to.length}}) {
      if (!filled) core.poison(address + begin, end - begin);
      for (int64_t at = begin; filled && at < end; at += copy.width) {
        std::memcpy(target + at, &padding.value, copy.width);
      }
    }
  }
  core.bytes_in += copy.blocks * copy.length;
}

void copy(const Copy& copy, const Global& dst, const Local& src) {
  check_extent(copy);
  const Runs from = local_runs("src", src, copy.blocks, copy.length, copy.source_gap);
  const Runs to{copy.blocks, copy.length, copy.length + copy.destination_gap};
  core.issue(kCopyOut, copy_out_cycles(from.count * from.length));
  char* target = access_global(kCopyOut, dst, to);
  for (int64_t run = 0; run < copy.blocks; ++run) {
    const char* source = core.read(kCopyOut, "src", src.address + run * from.pitch, copy.length);
    std::memcpy(target + run * to.pitch, source, copy.length);
  }
  core.bytes_out += copy.blocks * copy.length;
  if (src.buffer >= 0 && core.buffers[src.buffer].tile >= 0) {
    core.tiles[core.buffers[src.buffer].tile].bytes_out += copy.blocks * copy.length;
  }
}

// Within the Unified Buffer, the vector pipe does the copying.
void copy(const Copy& copy, const Local& dst, const Local& src) {
  check_extent(copy);
  const Runs from = local_runs("src", src, copy.blocks, copy.length, copy.source_gap);
  const Runs to = local_runs("dst", dst, copy.blocks, copy.length, copy.destination_gap);
  core.issue_vector(Cost::kOneTensor, copy.blocks * ceil_div(copy.length, kRepeat));
  for (int64_t run = 0; run < copy.blocks; ++run) {
    core.read(kVector, "src", src.address + run * from.pitch, copy.length);
  }
  for (int64_t run = 0; run < copy.blocks; ++run) {
    const int64_t address = dst.address + run * to.pitch;
    for (int64_t block = address / kBlock; block < (address + copy.length) / kBlock; ++block) {
      if (core.last_vector_access[block] == core.serial) {
        fail("dst overlaps src, and this call cannot work in place");
      }
    }
    std::memcpy(core.write(kVector, "dst", address, copy.length),
                core.memory + src.address + run * from.pitch, copy.length);
  }
}

void get_value(const Global& tensor, uint64_t index, void* value, int width) {
  enter("GetValue");
  core.issue(kScalar, kScalarAccessCycles);
  const Global element{tensor.base, tensor.offset + index * width, tensor.declared_bytes};
  std::memcpy(value, access_global(kScalar, element, {1, width, 0}), width);
  core.bytes_in += width;
  ++core.scalar_reads;
}

}  // namespace omf_sim
