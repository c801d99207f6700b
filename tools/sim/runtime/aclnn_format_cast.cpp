// libopapi: torch_npu's npu_format_cast, between plain tensors and NZ. NZ stores a matrix as panels
// of a few columns, one after another, each padded to a whole number of blocks of 16 rows.
#include <functional>
#include <memory>
#include <numeric>

#include "elements.h"
#include "errors.h"
#include "memory.h"
#include "tensor.h"

using namespace omf_sim;

namespace {

constexpr int64_t kBlockRows = 16, kBlockRowBytes = 32;

using Shape = std::vector<int64_t>;

struct Cast {
  aclTensor plain, blocked;
  bool to_blocked;
};

int64_t size_of(int type) {
  const ElementType* element = element_type(static_cast<aclDataType>(type));
  if (element && element->size <= 4) return element->size;
  throw Error(kInvalidParameter, "NZ does not take aclDataType " + std::to_string(type));
}

int64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

Shape blocked_shape(Shape shape, int64_t width) {
  if (shape.size() < 2 || count_of(shape) == 0) {
    throw Error(kInvalidParameter, "NZ takes matrices that are not empty");
  }
  const int64_t rows = shape.end()[-2], columns = shape.back();
  shape.end()[-2] = (columns + width - 1) / width;
  shape.back() = (rows + kBlockRows - 1) / kBlockRows;
  shape.insert(shape.end(), {kBlockRows, width});
  return shape;
}

void run(const Cast& cast) {
  const Shape &shape = cast.plain.shape, &blocks = cast.blocked.storage_shape;
  const int64_t size = size_of(cast.plain.type), count = count_of(shape);
  const int64_t rows = shape.end()[-2], columns = shape.back();
  const int64_t panels = blocks.end()[-4], height = blocks.end()[-3] * kBlockRows;
  const int64_t width = blocks.back();
  char* plain =
      backing_of(static_cast<char*>(cast.plain.storage) + cast.plain.offset * size, count * size);
  char* blocked = backing_of(cast.blocked.storage, count_of(blocks) * size);
  if (cast.to_blocked) std::memset(blocked, 0, count_of(blocks) * size);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t matrix = i / columns / rows, row = i / columns % rows, column = i % columns;
    const int64_t j = ((matrix * panels + column / width) * height + row) * width + column % width;
    char *to = blocked + j * size, *from = plain + i * size;
    if (!cast.to_blocked) std::swap(to, from);
    std::memcpy(to, from, size);
  }
}

}  // namespace

extern "C" {

// `partner` is the type of the other operand of a product, which sets the width of a panel.
aclnnStatus aclnnNpuFormatCastCalculateSizeAndFormat(const aclTensor* from, int format, int partner,
                                                     int64_t** shape, uint64_t* rank,
                                                     int* actual_format) {
  return guarded(__func__, [&] {
    Shape found = deref(from).shape;
    if (partner == -1) partner = from->type;
    if (format == ACL_FORMAT_FRACTAL_NZ && !is_nz(from->format)) {
      found = blocked_shape(found, kBlockRowBytes / size_of(partner));
      const bool is_wider = size_of(from->type) != size_of(partner);
      if (is_wider && chip().arch == 3510) format = ACL_FORMAT_FRACTAL_NZ_C0_16;
    } else if (format != ACL_FORMAT_ND || !is_nz(from->format)) {
      throw Error(kInvalidParameter, "the simulator casts only between ND and NZ");
    }
    deref(actual_format) = format;
    deref(rank) = found.size();
    std::copy(found.begin(), found.end(), deref(shape) = new int64_t[found.size()]);
  });
}

aclnnStatus aclnnNpuFormatCastGetWorkspaceSize(const aclTensor* from, aclTensor* to,
                                               uint64_t* workspace_size, aclOpExecutor** executor) {
  return guarded(__func__, [&] {
    const bool to_blocked = is_nz(deref(to).format);
    const Cast cast{to_blocked ? deref(from) : *to, to_blocked ? *to : deref(from), to_blocked};
    const Shape& blocks = cast.blocked.storage_shape;
    if (!is_nz(cast.blocked.format) || blocks != blocked_shape(cast.plain.shape, blocks.back())) {
      throw Error(kInvalidParameter,
                  "the shape of the ND tensor does not match that of the NZ one");
    }
    deref(workspace_size) = 0;
    deref(executor) = reinterpret_cast<aclOpExecutor*>(new Cast(cast));
  });
}

aclnnStatus aclnnNpuFormatCast(void*, uint64_t, aclOpExecutor* executor, aclrtStream stream) {
  return guarded(__func__, [&] {
    if (!executor) throw Error(kNullParameter, "the executor is null");
    const std::shared_ptr<Cast> cast(reinterpret_cast<Cast*>(executor));
    enqueue(stream, [cast](int) { run(*cast); });
  });
}

}  // extern "C"
