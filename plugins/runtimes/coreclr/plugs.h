#ifndef CORECLR_PLUGS_H
#define CORECLR_PLUGS_H

#include "inspector/load/motion.h"

extern const struct motion_ops clr_motion_ops;

#endif
