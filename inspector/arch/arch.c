#include "inspector/arch/arch.h"

#include "inspector/arch/aarch64.h"
#include "inspector/arch/x86_64.h"

_Static_assert(MAX_REGS <= NO_REG, "a mask must have a bit for each register, and for NO_REG");

static const struct arch *const tables[] = { &arch_x86_64, &arch_aarch64 };

const struct arch *arch_of_machine(u16 machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		if (tables[i]->machine == machine)
			return tables[i];
	return NULL;
}

const struct arch *arch_of_host(void)
{
#ifdef __x86_64__
	return &arch_x86_64;
#elif defined(__aarch64__)
	return &arch_aarch64;
#else
#error "there is no table for this processor; see inspector/arch/arch.h"
#endif
}
