/* What a dump can lack. An answer is partial if it relies on one of these that the heap lacks. */
#ifndef HEAP_LACKS_H
#define HEAP_LACKS_H

#include "inspector/base/types.h"

#define LACKS_OBJECTS	 0x1u
#define LACKS_REFERENCES 0x2u
#define LACKS_ROOTS	 0x4u
#define LACKS_ANY	 0x7u
/* Values that a sanitizer has overwritten. What is live does not depend on them. */
#define LACKS_TEXTS    0x8u
#define LACKS_NUMBERS  0x10u
#define LACKS_CONTENTS (LACKS_TEXTS | LACKS_NUMBERS)
/* Part of malloc's heap, beside a managed one. Which managed objects are live does not depend on it. */
#define LACKS_CHUNKS 0x20u
/* The names of fields, without which the owners of locks cannot be read. */
#define LACKS_FIELDS 0x40u
/* The names of types are inferred from the shapes of their objects. */
#define LACKS_NAMES 0x100u

#endif
