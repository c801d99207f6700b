// The device's printf, under its bare name.
#pragma once

#include "omf_sim/debug.h"

using AscendC::printf;
