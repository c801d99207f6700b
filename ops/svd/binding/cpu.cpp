#include <atomic>
#include <complex>
#include <optional>
#include <tuple>

#include "kernel/cpu_batch.h"
#include "kernel/cpu_routed_shapes.h"
#include "omf/matrix/cpu_call.h"

namespace omf::svd {
namespace {

using matrix::Form, matrix::Layout, matrix::ScalarType, matrix::Tensor;

Batch describe(const char* name, const Tensor& a, bool full_matrices) {
  const auto sizes = a.sizes(), strides = a.strides();
  const int last = int(sizes.size()) - 1;
  STD_TORCH_CHECK(last >= 1 && a.numel() > 0, name,
                  ": this kernel takes matrices that are not empty");
  Batch batch{};
  batch.name = name;
  batch.a = a.const_data_ptr();
  batch.m = sizes[last - 1];
  batch.n = sizes[last];
  batch.row_stride = strides[last - 1];
  batch.column_stride = strides[last];
  batch.full_matrices = full_matrices;

  const int64_t longer = std::max(batch.m, batch.n);
  const int64_t width = batch.full_matrices ? longer : batch.rank();
  STD_TORCH_CHECK(batch.rank() <= kMaxLapackOrder && width <= kMaxEntries / longer, name,
                  ": on the CPU min(m, n) may be at most ", kMaxLapackOrder,
                  ", and one matrix or factor may have at most 2^31 - 1 entries, got ", batch.m,
                  " x ", batch.n, batch.full_matrices ? " with full_matrices=True" : "");
  batch.dimensions = matrix::walk_of(a, matrix::View::kMatrix, matrix::batch_sizes(a));
  return batch;
}

const char* advice(const Batch& batch) {
  return batch.full_matrices && batch.m != batch.n
             ? ". With full_matrices=False, U and Vh are no larger than the input"
             : "";
}

Form form_of_u(const Batch& batch) { return matrix::column_major(batch.m, batch.u_columns()); }
Form form_of_s(const Batch& batch) { return matrix::vector_of(batch.rank()); }
Form form_of_vh(const Batch& batch) { return matrix::column_major(batch.vh_rows(), batch.n); }

Tensor allocate(const Batch& batch, const Tensor& a, const Form& form, ScalarType type) {
  const Layout layout = layout_of(matrix::batch_sizes(a), form);
  return cpu::allocate(batch.name, layout.sizes, layout.strides, type, advice(batch));
}

// Gives each thread whole groups, and at least the 10 microseconds that waking it costs.
template <class F>
void share_out(const Batch& batch, int64_t count, int64_t group, const F& solve) {
  const int64_t grain = 512 / (batch.m * batch.n * batch.rank());
  matrix::share_out(batch.name, count, group, grain, solve, advice(batch));
}

template <class T>
void run_lapack(const Batch& batch, int64_t count) {
  std::atomic<bool> converged = true;
  share_out(batch, count, 1, [&](int64_t begin, int64_t end) {
    if (!lapack<T>(batch, begin, end)) converged = false;
  });
  STD_TORCH_CHECK(converged, batch.name, ": LAPACK did not converge on a ", batch.m, " x ", batch.n,
                  " matrix");
}

template <class T>
void run_real(const Batch& batch, int64_t count) {
  if (!suits_jacobi<T>(batch.m, batch.n)) return run_lapack<T>(batch, count);
  share_out(batch, count, jacobi_group_size<T>(batch),
            [&](int64_t begin, int64_t end) { jacobi<T>(batch, begin, end); });
}

void run_complex128(const Batch& batch, int64_t count) {
  if (std::max(batch.m, batch.n) > kMaxComplexSide) {
    return run_lapack<std::complex<double>>(batch, count);
  }
  share_out(batch, count, jacobi_group_size<double>(batch),
            [&](int64_t begin, int64_t end) { complex_jacobi(batch, begin, end); });
}

// Allocates and returns S, and fills whichever outputs `batch` already points to.
Tensor run(const Tensor& a, Batch& batch) {
  const ScalarType type = a.scalar_type();
  const bool single = type == ScalarType::Float || type == ScalarType::ComplexFloat;
  Tensor s = allocate(batch, a, form_of_s(batch), single ? ScalarType::Float : ScalarType::Double);
  batch.s = s.mutable_data_ptr();
  const int64_t count = a.numel() / (batch.m * batch.n);
  if (type == ScalarType::Float) {
    run_real<float>(batch, count);
  } else if (type == ScalarType::Double) {
    run_real<double>(batch, count);
  } else if (type == ScalarType::ComplexFloat) {
    run_lapack<std::complex<float>>(batch, count);
  } else {
    STD_TORCH_CHECK(type == ScalarType::ComplexDouble, batch.name, ": no kernel for this type");
    run_complex128(batch, count);
  }
  return s;
}

std::tuple<Tensor, Tensor, Tensor> svd(Tensor a, bool full_matrices) {
  Batch batch = describe("svd", a, full_matrices);
  Tensor u = allocate(batch, a, form_of_u(batch), a.scalar_type());
  Tensor vh = allocate(batch, a, form_of_vh(batch), a.scalar_type());
  batch.u = u.mutable_data_ptr();
  batch.vh = vh.mutable_data_ptr();
  return {u, run(a, batch), vh};
}

Tensor svdvals(Tensor a) {
  Batch batch = describe("svdvals", a, false);
  return run(a, batch);
}

// The rotation, or its derivative along `direction`.
Tensor nearest_rotation(Tensor a, std::optional<Tensor> direction) {
  Batch batch = describe("nearest_rotation", a, false);
  const ScalarType type = a.scalar_type();
  const bool single = type == ScalarType::Float;
  STD_TORCH_CHECK(batch.m == batch.n && (single ? suits_jacobi<float>(batch.m, batch.n)
                                                : type == ScalarType::Double &&
                                                      suits_jacobi<double>(batch.m, batch.n)),
                  "nearest_rotation: this kernel takes square matrices up to order ", kMaxOrder,
                  " in float32 or ", kMaxDoubleOrder, " in float64, got ", batch.m, " x ", batch.n);
  if (direction) {
    STD_TORCH_CHECK(direction->is_cpu() && direction->scalar_type() == type &&
                        direction->numel() == a.numel() && direction->is_contiguous(),
                    "nearest_rotation: this kernel takes a contiguous direction like the matrices");
    batch.direction = direction->const_data_ptr();
  }
  Tensor result = allocate(batch, a, matrix::row_major(batch.m, batch.n), type);
  batch.rotation = result.mutable_data_ptr();
  (single ? run_real<float> : run_real<double>)(batch, a.numel() / (batch.m * batch.n));
  return result;
}

template <class T>
bool solve_if_finite(const Batch& batch, int64_t count) {
  run_real<T>(batch, count);
  const T* values = static_cast<const T*>(batch.s);
  return std::none_of(values, values + count * batch.rank(), [](T s) { return s != s; });
}

// _linalg_svd(A, full_matrices, compute_uv, driver), where torch.linalg.svd, svdvals and all that
// is built on them end.
const char* route(engine::RouteCall& call) {
  const Tensor& a = call.tensor(0);
  const ScalarType type = a.scalar_type();
  const bool single = type == ScalarType::Float, vectors = call.number<bool>(2);
  if (!single && type != ScalarType::Double) return "the type is not float32 or float64";
  if (a.dim() < 2 || a.numel() == 0) return matrix::kNoMatrix;
  if (!call.is_none(3)) return "a driver is named";
  const int64_t m = a.size(a.dim() - 2), n = a.size(a.dim() - 1);
  if (!(single ? beats_lapack<float>(m, n) : beats_lapack<double>(m, n))) {
    return "torch is as fast at this shape";
  }
  const bool full = vectors && call.number<bool>(1);
  if (full && std::max(m, n) > kMaxEntries / std::max(m, n)) return "a factor is too large";

  Batch batch = describe("svd", a, full);
  const auto sizes = matrix::batch_sizes(a);
  const Layout layouts[] = {layout_of(sizes, vectors ? form_of_u(batch) : matrix::kNothing),
                            layout_of(sizes, form_of_s(batch)),
                            layout_of(sizes, vectors ? form_of_vh(batch) : matrix::kNothing)};
  void** places[] = {&batch.u, &batch.s, &batch.vh};
  for (int i = 0; i < 3; ++i) {
    const Tensor* out =
        call.result(i, "svd", layouts[i].sizes, layouts[i].strides, type, advice(batch));
    if (!out) return engine::kForPython;
    if (vectors || i == 1) *places[i] = out->mutable_data_ptr();
  }
  call.announce(vectors ? "_omf::svd" : "_omf::svdvals");
  const int64_t count = a.numel() / (batch.m * batch.n);
  const bool finite = (single ? solve_if_finite<float> : solve_if_finite<double>)(batch, count);
  return finite ? engine::kRouted : "a matrix is not finite";  // for which torch may raise
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(_omf, CPU, m) {
  m.impl("svd", TORCH_BOX(&svd));
  m.impl("svdvals", TORCH_BOX(&svdvals));
  m.impl("nearest_rotation", TORCH_BOX(&nearest_rotation));
  engine::offer_route("aten::_linalg_svd", route);
}

}  // namespace omf::svd
