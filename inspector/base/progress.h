/* Long work shows one line of progress on a terminal, and can be interrupted. */
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

#include "inspector/base/error.h"

struct progress {
	const char *what;
	u64 total, done;
	u64 next_draw_ms;
	bool drawn;
};

/* Milliseconds on the monotonic clock. */
u64 now_ms(void);

/* With a @total of 0, no percentage is shown. */
void progress_begin(struct progress *progress, const char *what, u64 total);
/* Count @amount more as done, from any thread. False means that the user asked to stop. */
bool progress_step(struct progress *progress, u64 amount);
/* Erase the line. Returns -EINTR if the user asked to stop, in which case the work is not whole. */
int progress_end(struct progress *progress, struct error *err);

/* Ask the running work to stop, or withdraw that. Safe in a signal handler. */
void set_interrupted(bool value);
bool interrupted(void);
/* A signal handler that asks for that. */
void on_interrupt(int signal);

/* Have @restore put the terminal back if the program must end at once; NULL withdraws that. */
void set_terminal_restorer(void (*restore)(void));
void restore_terminal(void);

#endif
