/* See locks.h. */
#include "runtime.h"

void shim_nest(int section, int change)
{
	int depth = shim_depth(section) + change;

	if (section == SHIM_SOFTIRQS_OFF && change < 0 && irqs_disabled())
		shim_report("lock-misuse", "softirqs are enabled while interrupts are off");
	if (depth < 0)
		shim_report("lock-misuse", "%s enabled without having been disabled",
			   section == SHIM_SOFTIRQS_OFF ? "softirqs are" : "preemption is");
	else
		shim_set_depth(section, depth);
}

bool shim_set_interrupts_off(bool are_off)
{
	bool were_off = shim_depth(SHIM_INTERRUPTS_OFF);

	shim_set_depth(SHIM_INTERRUPTS_OFF, are_off);
	return were_off;
}
