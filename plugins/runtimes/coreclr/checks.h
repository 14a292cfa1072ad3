#ifndef CORECLR_CHECKS_H
#define CORECLR_CHECKS_H

#include "plugins/runtimes/coreclr/vm/clr.h"

/* Tell heap_lacks() of each offset in clr->layout that the dump contradicts. */
void clr_check_layout(struct clr *clr);

#endif
