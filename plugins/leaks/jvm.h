/* What the shapes of Java's libraries have in common. */
#ifndef LEAKS_JVM_H
#define LEAKS_JVM_H

#include "inspector/diagnosis/leak.h"

/*
 * Blame the program's own objects that the many objects of @hop hold, past the library's wrappers
 * and past lambdas; or else @hop itself.
 */
void jvm_blame(struct suspect *suspect, int holder, int hop);

#endif
