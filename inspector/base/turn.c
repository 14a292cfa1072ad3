#include "inspector/base/turn.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SPINS_BEFORE_SLEEP 2000

static void cpu_relax(void)
{
#ifdef __x86_64__
	__builtin_ia32_pause();
#else
	__asm__ volatile("yield");
#endif
}

/* A sleeper is woken only by the turns that share its bit. */
static void futex(struct turn *turn, int op, u32 value, u32 whose)
{
	syscall(SYS_futex, &turn->now, op | FUTEX_PRIVATE_FLAG, value, NULL, NULL,
		1u << whose / TURN_STEP % 32);
}

/* The turn is usually near. If not, its thread may be waiting for the disk or for this processor. */
void turn_await(struct turn *turn, u32 mine)
{
	u32 now;

	for (u32 spins = 0; (now = __atomic_load_n(&turn->now, __ATOMIC_ACQUIRE)) != mine;
	     spins++) {
		if (spins < SPINS_BEFORE_SLEEP) {
			cpu_relax();
			continue;
		}
		__atomic_fetch_add(&turn->sleepers, 1, __ATOMIC_SEQ_CST);
		futex(turn, FUTEX_WAIT_BITSET, now, mine);
		__atomic_fetch_sub(&turn->sleepers, 1, __ATOMIC_RELAXED);
	}
}

void turn_pass(struct turn *turn, u32 next)
{
	__atomic_store_n(&turn->now, next, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&turn->sleepers, __ATOMIC_SEQ_CST))
		futex(turn, FUTEX_WAKE_BITSET, INT_MAX, next);
}
