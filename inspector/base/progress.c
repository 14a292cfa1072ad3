#include "inspector/base/progress.h"

#include <omp.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define FIRST_DRAW_MS 250
#define REDRAW_MS     100

static volatile sig_atomic_t interrupt_pending;

void set_interrupted(bool value)
{
	interrupt_pending = value;
}

void on_interrupt(int signal)
{
	set_interrupted(true);
}

bool interrupted(void)
{
	return interrupt_pending;
}

static void (*terminal_restorer)(void);

void set_terminal_restorer(void (*restore)(void))
{
	terminal_restorer = restore;
}

void restore_terminal(void)
{
	if (terminal_restorer)
		terminal_restorer();
}

u64 now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000) + now.tv_nsec / 1000000;
}

void progress_begin(struct progress *progress, const char *what, u64 total)
{
	*progress = (struct progress){
		.what = what,
		.total = total,
		.next_draw_ms = isatty(STDERR_FILENO) ? now_ms() + FIRST_DRAW_MS : 0,
	};
}

bool progress_step(struct progress *progress, u64 amount)
{
	u64 done = __atomic_add_fetch(&progress->done, amount, __ATOMIC_RELAXED);

	if (!omp_get_thread_num() && progress->next_draw_ms && now_ms() >= progress->next_draw_ms) {
		if (progress->total)
			fprintf(stderr, "\r%s: %u%%\033[K", progress->what,
				(unsigned int)(100.0 * MIN(done, progress->total) /
					       progress->total));
		else
			fprintf(stderr, "\r%s...\033[K", progress->what);
		progress->next_draw_ms = now_ms() + REDRAW_MS;
		progress->drawn = true;
	}
	return !interrupted();
}

int progress_end(struct progress *progress, struct error *err)
{
	if (progress->drawn)
		fputs("\r\033[K", stderr);
	progress->drawn = false;
	return interrupted() ? error_set(err, -EINTR, "interrupted") : 0;
}
