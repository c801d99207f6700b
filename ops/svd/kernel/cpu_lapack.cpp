// For large or complex matrices: ?gesdd from the LAPACK inside torch, one matrix at a time.
//
// torch.linalg.svd calls the same routine, but it refuses a whole batch for one NaN, and its last
// bits change with the thread count and with each matrix's alignment in the batch.
#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>

#include "kernel/cpu_problem.h"
#include "kernel/cpu_single.h"

extern "C" {
using ComplexFloat = std::complex<float>;
using ComplexDouble = std::complex<double>;
void sgesdd_(const char* job, const int* m, const int* n, float* a, const int* lda, float* s,
             float* u, const int* ldu, float* vh, const int* ldvh, float* work, const int* lwork,
             int* iwork, int* info);
void dgesdd_(const char* job, const int* m, const int* n, double* a, const int* lda, double* s,
             double* u, const int* ldu, double* vh, const int* ldvh, double* work, const int* lwork,
             int* iwork, int* info);
void cgesdd_(const char* job, const int* m, const int* n, ComplexFloat* a, const int* lda, float* s,
             ComplexFloat* u, const int* ldu, ComplexFloat* vh, const int* ldvh, ComplexFloat* work,
             const int* lwork, float* rwork, int* iwork, int* info);
void zgesdd_(const char* job, const int* m, const int* n, ComplexDouble* a, const int* lda,
             double* s, ComplexDouble* u, const int* ldu, ComplexDouble* vh, const int* ldvh,
             ComplexDouble* work, const int* lwork, double* rwork, int* iwork, int* info);
// Null where torch is built on another LAPACK, as on Arm.
__attribute__((weak)) int MKL_Set_Num_Threads_Local(int threads);
}

namespace omf::op_svd {
namespace {

class SingleThreadedMkl {
 public:
  SingleThreadedMkl() : previous_(MKL_Set_Num_Threads_Local ? MKL_Set_Num_Threads_Local(1) : 0) {}
  ~SingleThreadedMkl() {
    if (MKL_Set_Num_Threads_Local) MKL_Set_Num_Threads_Local(previous_);
  }

 private:
  const int previous_;
};

bool is_aligned(const void* data) {
  return reinterpret_cast<uintptr_t>(data) % Workspace<char>::kLine == 0;
}

template <class T>
class Gesdd {
  using Real = decltype(std::abs(T()));
  static constexpr bool kComplex = !std::is_same_v<T, Real>;

 public:
  explicit Gesdd(const CpuTask& batch)
      : batch_(batch),
        m_(matrix_at(0).rows),
        n_(matrix_at(0).columns),
        rank_(std::min(m_, n_)),
        u_size_(entries_of(batch.task.outputs[out::kU])),
        vh_size_(entries_of(batch.task.outputs[out::kVh])),
        a_(int64_t{m_} * n_),
        u_(u_size_),
        vh_(vh_size_),
        s_(rank_),
        real_work_(real_work_size()),
        integer_work_(8 * rank_),
        work_size_(query_work_size()),
        work_(work_size_) {}

  void solve(int64_t index) {
    T *u = batch_.output<T>(out::kU, index).data, *vh = batch_.output<T>(out::kVh, index).data;
    Real* s = batch_.output<Real>(out::kS, index).data;
    const Real unit = read(index);
    if (std::isnan(unit)) {
      std::fill_n(u, u_size_, T(unit) * unit);
      std::fill_n(vh, vh_size_, T(unit) * unit);
      std::fill_n(s, rank_, unit);
      return;
    }
    T* aligned_u = is_aligned(u) ? u : u_.get();
    T* aligned_vh = is_aligned(vh) ? vh : vh_.get();
    if (call(aligned_u, aligned_vh, work_.get(), work_size_) != 0) {
      throw matrix::Failure{"LAPACK did not converge"};
    }
    if (aligned_u != u) std::copy_n(aligned_u, u_size_, u);
    if (aligned_vh != vh) std::copy_n(aligned_vh, vh_size_, vh);
    for (int64_t j = 0; j < rank_; ++j) s[j] = std::abs(s_.get()[j]) * unit;  // never -0
  }

 private:
  // As the caller has it.
  Strided<const T> matrix_at(int64_t index) const {
    const Strided<const T> tall = batch_.input<T>(in::kA, index);
    return batch_.task.settings[setting::kIsWide] ? tall.transposed() : tall;
  }

  // Copies a matrix in column-major order and divides it by a power of two near its largest entry.
  // Returns that power, or NaN if the matrix is not finite.
  Real read(int64_t index) {
    copy_to_columns(matrix_at(index), a_.get(), m_);
    Real* parts = reinterpret_cast<Real*>(a_.get());
    const int64_t count = int64_t(m_) * n_ * (kComplex ? 2 : 1);
    const Real unit = unit_of(parts, count, 1, count);
    if (std::isnan(unit)) return unit;
    const Real inverse = 1 / unit;
    for (int64_t i = 0; i < count; ++i) parts[i] *= inverse;
    return unit;
  }

  int call(T* u, T* vh, T* work, int work_size) const {
    const char job = !u_size_ ? 'N' : u_size_ + vh_size_ > rank_ * (int64_t{m_} + n_) ? 'A' : 'S';
    const int vh_rows = std::max(batch_.task.outputs[out::kVh].columns, 1);
    int info = 0;
    const auto run = [&](auto routine, auto... real_work) {
      routine(&job, &m_, &n_, a_.get(), &m_, s_.get(), u, &m_, vh, &vh_rows, work, &work_size,
              real_work..., integer_work_.get(), &info);
    };
    if constexpr (std::is_same_v<T, float>) run(sgesdd_);
    if constexpr (std::is_same_v<T, double>) run(dgesdd_);
    if constexpr (std::is_same_v<T, ComplexFloat>) run(cgesdd_, real_work_.get());
    if constexpr (std::is_same_v<T, ComplexDouble>) run(zgesdd_, real_work_.get());
    return info;
  }

  // The sizes that the documentation of cgesdd asks for.
  int64_t real_work_size() const {
    if (!kComplex) return 0;
    if (!u_size_) return 7 * rank_;
    return rank_ * std::max(5 * rank_ + 7, 2 * (std::max(m_, n_) + rank_) + 1);
  }

  // LAPACK answers in a float, which may have been rounded down.
  int query_work_size() const {
    T size{};
    call(u_.get(), vh_.get(), &size, -1);
    const double rounded_up = std::ceil(double(std::real(size)) * (1 + 0x1p-22));
    return int(std::min<double>(rounded_up, std::numeric_limits<int>::max()));
  }

  const SingleThreadedMkl single_threaded_;
  const CpuTask& batch_;
  const int m_, n_;
  const int64_t rank_, u_size_, vh_size_;
  const Workspace<T> a_, u_, vh_;
  const Workspace<Real> s_, real_work_;
  const Workspace<int> integer_work_;
  const int work_size_;
  const Workspace<T> work_;
};

}  // namespace

template <class T>
void solve_by_lapack(const CpuTask& batch, int64_t begin, int64_t end) {
  Gesdd<T> gesdd(batch);
  for (int64_t index = begin; index < end; ++index) gesdd.solve(index);
}

template void solve_by_lapack<float>(const CpuTask&, int64_t, int64_t);
template void solve_by_lapack<double>(const CpuTask&, int64_t, int64_t);
template void solve_by_lapack<ComplexFloat>(const CpuTask&, int64_t, int64_t);
template void solve_by_lapack<ComplexDouble>(const CpuTask&, int64_t, int64_t);

}  // namespace omf::op_svd
