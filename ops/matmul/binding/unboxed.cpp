// mm, bmm and baddbmm under override(), in all their forms. Whatever is amiss goes to torch's
// kernel, which then raises its own error.
#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/baddbmm_cpu_dispatch.h>
#include <ATen/ops/bmm_cpu_dispatch.h>
#include <ATen/ops/mm_cpu_dispatch.h>
#include <ATen/record_function.h>

#include <cfloat>

#include "declared/names.h"
#include "kernel/cpu_run.h"
#include "omf/cpu/huge_pages.h"
#include "omf/matrix/cpu_threads.h"
#include "omf/route/unboxed.h"
#include "omf/shapes.h"

namespace omf::op_matmul {
namespace {

namespace unboxed = engine::unboxed;
using at::Scalar, at::Tensor;
using Refusal = const char*;

// beta addend + alpha a b. mm and bmm have the last two factors alone.
struct Operands {
  const char *aten, *name_in_profiles;
  size_t dim;
  const Tensor &a, &b;
  const Tensor* addend = nullptr;
  const Scalar *beta = nullptr, *alpha = nullptr;

  at::DimVector result_sizes() const {
    at::DimVector sizes(a.sizes());
    sizes.back() = b.sizes().back();
    return sizes;
  }
};

// Releases of torch that have names for dimensions pass them on in their own kernels.
bool has_names(const auto& x) {
  if constexpr (requires { x.has_names(); }) return x.has_names();
  return false;
}

bool is_like(const Tensor& x, const Tensor& a) {
  return x.scalar_type() == a.scalar_type() && x.is_cpu() && !has_names(x);
}

// The limits of routes.bmm in kernels.toml.
bool is_small(int64_t m, int64_t k, int64_t n) {
  const int64_t middle = std::max(std::min(m, k), std::min(std::max(m, k), n));
  if (std::max({m, k, n}) > (middle <= kMaxShortSide ? kMaxLongSide : kMaxOrder)) return false;
  return m * n > 2 || k <= kMaxDot;
}

// What torch makes of a batch of small matrices, or of points, times one matrix.
bool is_thin(int64_t m, int64_t k, int64_t n) {
  return m >= kMinThinRows && std::max(k, n) <= kMaxShortSide && n > 1;
}

// torch's MKL runs generic code there. Its kernels for Intel's processors are as quick as ours.
bool is_on_amd() {
#if defined(__x86_64__)
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

// A real number that float32 holds, or 0.
bool is_ordinary(const Scalar& x) {
  if (x.isSymbolic() || !(x.isFloatingPoint() || x.isIntegral(false))) return false;
  const double size = std::abs(x.toDouble());
  return size == 0 || (size >= FLT_MIN && size <= FLT_MAX);
}

Refusal check_inputs(const Operands& given) {
  constexpr Refusal kMismatch = "the tensors' shapes, types or devices do not match";
  const Tensor &a = given.a, &b = given.b;
  const at::IntArrayRef of_a = a.sizes(), of_b = b.sizes();
  if (of_a.size() != given.dim || of_b.size() != given.dim) return kMismatch;
  const bool is_batch = given.dim == 3;
  const int64_t m = of_a[given.dim - 2], k = of_a.back(), n = of_b.back();
  if (!(is_batch ? is_small(m, k, n) : is_thin(m, k, n))) {
    return "torch is as quick for matrices of these sizes";
  }
  if (!is_batch && !is_on_amd()) return "mm is routed only on AMD's processors";
  if (a.scalar_type() != at::kFloat && a.scalar_type() != at::kDouble) {
    return "the type is not float32 or float64";
  }
  if ((is_batch && of_a[0] != of_b[0]) || k != of_b[given.dim - 2]) return kMismatch;
  if (!is_like(a, a) || !is_like(b, a)) return kMismatch;
  if (a.numel() == 0 || b.numel() == 0) return "there is no matrix, or it is empty";
  if (!given.addend) return nullptr;
  if (!is_like(*given.addend, a)) return kMismatch;
  if (!at::is_expandable_to(given.addend->sizes(), given.result_sizes())) return kMismatch;
  // With an alpha of 0, whether torch reads the factors depends on their size.
  const bool are_plain = is_ordinary(*given.beta) && is_ordinary(*given.alpha);
  return are_plain && given.alpha->toDouble() != 0 ? nullptr : "alpha is 0, or a scalar is extreme";
}

bool overlap(const Tensor& x, const Tensor& y) {
  const auto range = [](const Tensor& tensor) {
    int64_t last = 0;
    for (int64_t d = 0; d < tensor.dim(); ++d) last += (tensor.size(d) - 1) * tensor.stride(d);
    const auto begin = reinterpret_cast<uintptr_t>(tensor.const_data_ptr());
    return std::pair(begin, begin + (last + 1) * tensor.itemsize());
  };
  const auto of_x = range(x), of_y = range(y);
  return of_x.first < of_y.second && of_y.first < of_x.second;
}

Refusal check_output(const Operands& given, const Tensor& out, bool may_resize) {
  constexpr Refusal kUnfit = "the output does not fit, or overlaps an input";
  const bool fits = out.sizes() == at::IntArrayRef(given.result_sizes());
  if (!is_like(out, given.a) || !(fits || may_resize)) return kUnfit;
  if (at::has_internal_overlap(out) == at::MemOverlap::Yes) return kUnfit;
  const auto clashes = [&](const Tensor& x) { return fits ? overlap(x, out) : x.is_alias_of(out); };
  if (clashes(given.a) || clashes(given.b)) return kUnfit;
  const Tensor* const addend = given.addend;
  if (!addend || !clashes(*addend)) return nullptr;
  const bool is_in_place = fits && addend->const_data_ptr() == out.const_data_ptr() &&
                           addend->sizes() == out.sizes() && addend->strides() == out.strides();
  return is_in_place ? nullptr : kUnfit;
}

bool takes(const Operands& given, const Tensor* out = nullptr, bool may_resize = true) {
  if (unboxed::paused) return false;
  Refusal why = check_inputs(given);
  if (!why && out) why = check_output(given, *out, may_resize);
  unboxed::count(given.aten, why, given.a, given.b);
  return !why;
}

// Of a tensor that broadcasts to three dimensions.
template <class T>
Matrices<T> matrices_of(T* data, const Tensor& x) {
  const at::IntArrayRef sizes = x.sizes(), strides = x.strides();
  const auto stride = [&](size_t d) { return engine::broadcast_stride(sizes, strides, d, 3); };
  return {data, stride(1), stride(2), stride(0)};
}

template <class T>
void compute_as(const Operands& given, const Tensor& out, const char* symbol) {
  static auto* const kernel = unboxed::exported<void(const Update<T>&)>(symbol);
  const auto read = [](const Tensor& x) { return matrices_of(x.const_data_ptr<T>(), x); };
  const int64_t m = out.size(-2), k = given.a.size(-1), n = out.size(-1);
  Update<T> all{.products = {given.dim == 3 ? out.size(0) : 1, m, k, n, read(given.a),
                             read(given.b), nullptr},
                .to = matrices_of(out.mutable_data_ptr<T>(), out)};
  if (given.addend) {
    all.beta = given.beta->to<T>(), all.alpha = given.alpha->to<T>();
    if (all.beta != 0) all.addend = read(*given.addend);
  }
  if (given.dim == 2) {
    // The rows that fill no block are in one that overlaps its neighbour.
    if (m % kMaxShortSide != 0) kernel(all.in_blocks(kMaxShortSide, m - kMaxShortSide));
    all = all.in_blocks(kMaxShortSide, 0);
  }
  // Waking a thread costs 10 microseconds, or about this many multiplications.
  constexpr int64_t kLeastWork = 1 << 19, kGroup = 32;
  const int64_t grain = kLeastWork / kGroup / (all.products.m * k * n + 64);
  const auto share = [&](int64_t begin, int64_t end) { kernel(all.part(begin, end)); };
  matrix::share_out(given.aten, all.products.count, kGroup, grain, share, "");
}

Tensor& compute_into(Tensor& out, const Operands& given) {
  std::optional<at::RecordFunction> event;
  if (auto callbacks = at::getStepCallbacksUnlessEmpty(at::RecordScope::FUNCTION)) {
    event.emplace(std::move(*callbacks)).before(given.name_in_profiles);
  }
  at::native::resize_output(out, given.result_sizes());
  out.scalar_type() == at::kFloat ? compute_as<float>(given, out, "omf_update_float32")
                                  : compute_as<double>(given, out, "omf_update_float64");
  return out;
}

Tensor compute(const Operands& given) {
  Tensor out = at::detail::empty_cpu(given.result_sizes(), given.a.scalar_type());
  const uint64_t bytes = out.nbytes();
  if (bytes >= cpu::kLeastForHugePages) cpu::ask_for_huge_pages(out.mutable_data_ptr(), bytes);
  compute_into(out, given);
  return out;
}

Tensor mm(const Tensor& a, const Tensor& b) {
  const Operands given{"mm", "_omf::mm", 2, a, b};
  return takes(given) ? compute(given) : at::cpu::mm(a, b);
}

Tensor& mm_out(const Tensor& a, const Tensor& b, Tensor& out) {
  const Operands given{"mm", "_omf::mm", 2, a, b};
  return takes(given, &out) ? compute_into(out, given) : at::cpu::mm_out(out, a, b);
}

Tensor bmm(const Tensor& a, const Tensor& b) {
  const Operands given{"bmm", "_omf::bmm", 3, a, b};
  return takes(given) ? compute(given) : at::cpu::bmm(a, b);
}

Tensor& bmm_out(const Tensor& a, const Tensor& b, Tensor& out) {
  const Operands given{"bmm", "_omf::bmm", 3, a, b};
  return takes(given, &out) ? compute_into(out, given) : at::cpu::bmm_out(out, a, b);
}

Tensor baddbmm(const Tensor& c, const Tensor& a, const Tensor& b, const Scalar& beta,
               const Scalar& alpha) {
  const Operands given{"baddbmm", "_omf::baddbmm", 3, a, b, &c, &beta, &alpha};
  return takes(given) ? compute(given) : at::cpu::baddbmm(c, a, b, beta, alpha);
}

Tensor& baddbmm_out(const Tensor& c, const Tensor& a, const Tensor& b, const Scalar& beta,
                    const Scalar& alpha, Tensor& out) {
  const Operands given{"baddbmm", "_omf::baddbmm", 3, a, b, &c, &beta, &alpha};
  if (takes(given, &out)) return compute_into(out, given);
  return at::cpu::baddbmm_out(out, c, a, b, beta, alpha);
}

Tensor& baddbmm_in_place(Tensor& c, const Tensor& a, const Tensor& b, const Scalar& beta,
                         const Scalar& alpha) {
  const Operands given{"baddbmm", "_omf::baddbmm", 3, a, b, &c, &beta, &alpha};
  return takes(given, &c, false) ? compute_into(c, given) : at::cpu::baddbmm_(c, a, b, beta, alpha);
}

[[maybe_unused]] const bool kOffered[] = {
    unboxed::offer<mm>("aten::mm"),
    unboxed::offer<mm_out>("aten::mm.out"),
    unboxed::offer<bmm>("aten::bmm"),
    unboxed::offer<bmm_out>("aten::bmm.out"),
    unboxed::offer<baddbmm>("aten::baddbmm"),
    unboxed::offer<baddbmm_out>("aten::baddbmm.out"),
    unboxed::offer<baddbmm_in_place>("aten::baddbmm_"),
};

}  // namespace
}  // namespace omf::op_matmul
