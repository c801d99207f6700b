// Memory that a solver needs beside its outputs.
#pragma once

#include <cstdint>
#include <memory>
#include <new>

#include "kernel/cpu_batch.h"

namespace omf::svd {

constexpr std::align_val_t kAlignment{64};

// Uninitialised, so that pages which are never touched cost nothing.
template <class T>
class Workspace {
 public:
  Workspace() = default;
  explicit Workspace(int64_t size)
      : data_(::operator new(size * sizeof(T), kAlignment, std::nothrow)) {
    if (!data_) throw NoWorkspace{int64_t(size * sizeof(T))};
  }
  T* get() const { return static_cast<T*>(data_.get()); }
  T& operator[](int64_t i) const { return get()[i]; }

 private:
  struct Free {
    void operator()(void* data) const { ::operator delete(data, kAlignment); }
  };
  std::unique_ptr<void, Free> data_;
};

}  // namespace omf::svd
