/* What the tables of several libraries have in common. */
#ifndef LIBRARIES_WORDING_H
#define LIBRARIES_WORDING_H

#include "inspector/diagnosis/library.h"

/* A large healthy service has a few thousand loggers or series of metrics, all with fixed names. */
#define MANY_NAMES 10000

#define BOUND_QUEUE   "Give it a limit, so that producers wait; or make its consumer faster."
#define LOWER_QUEUE   "Lower its limit, or make its consumer faster."
#define COMPLETE_EACH "Always complete and remove each one, even after a time-out or an error."

#define KEEPS_EVERY_VALUE                                                                \
	.cause = "A ReplaySubject without a buffer size or a window keeps every value.", \
	.fix = "Give it a buffer size or a time window."

#define KEEPS_LOGGERS                                                       \
	.least = MANY_NAMES, .shape = "many-names",                         \
	.cause = "A logger is kept for each name that was ever asked for.", \
	.fix = "Use fixed names for loggers, and put what varies into the message."

#endif
