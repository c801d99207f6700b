// The wheel ships this file, and Python reads each plain `constexpr int` in it.
#pragma once

namespace omf::cholesky {

constexpr int kMaxOrder = 16;

}  // namespace omf::cholesky
