/* Dumps that were changed on their way, by a program that took them for text. */
#ifndef FORMATS_MANGLED_H
#define FORMATS_MANGLED_H

#include "inspector/target/target.h"

/* Fail if the bytes of target->file alone show that it was handled as text. */
int refuse_if_mangled(const struct target *target, struct error *err);

/*
 * Removing the CR of each CRLF leaves no such mark, so a format's reader first has to see that
 * something lies earlier in the file than it should. It then fails with this.
 */
int refuse_shortened(const struct target *target, struct error *err);
/*
 * Whether @file has far fewer CRLFs than data like it would, and that would have at least @expected.
 * This reads all of it.
 */
bool lacks_crlf(struct cursor file, u64 expected);

#endif
