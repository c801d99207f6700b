// What the formulas of this folder have in common.
#pragma once

#include "omf/math/shared.h"

namespace omf::op_bessel {

constexpr float kNear = 2;  // where the series in x^2 end

}  // namespace omf::op_bessel
