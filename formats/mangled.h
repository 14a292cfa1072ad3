/* Dumps that were corrupted in transfer by a program that treated them as text. */
#ifndef FORMATS_MANGLED_H
#define FORMATS_MANGLED_H

#include "inspector/target/target.h"

/* Fail if the bytes of target->file alone show that it was handled as text. */
int refuse_if_mangled(const struct target *target, struct error *err);

/*
 * A conversion of CRLF to LF cannot be seen from the bytes alone. A format's reader returns this
 * error when it finds data at a lower offset than expected.
 */
int refuse_shortened(const struct target *target, struct error *err);
/*
 * Whether @file has far fewer CRLFs than such data should, given that at least @expected are
 * expected. This reads the whole file.
 */
bool lacks_crlf(struct cursor file, u64 expected);

#endif
