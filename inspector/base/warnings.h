/* What the user should know beside the answer. Each text is kept once, and their number is capped. */
#ifndef BASE_WARNINGS_H
#define BASE_WARNINGS_H

#include "inspector/base/vec.h"

struct warnings VEC_OF(char *);

/* Safe from any thread. */
void warnings_add(struct warnings *warnings, const char *fmt, ...) __printf(2, 3);
void warnings_free(struct warnings *warnings);

#endif
