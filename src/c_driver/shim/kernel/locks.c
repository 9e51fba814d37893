/* See locks.h. */
#include "runtime.h"

void mgm_nest(int section, int change)
{
	int depth = mgm_depth(section) + change;

	if (section == MGM_SOFTIRQS_OFF && change < 0 && irqs_disabled())
		mgm_report("lock-misuse", "softirqs are enabled while interrupts are off");
	if (depth < 0)
		mgm_report("lock-misuse", "%s enabled without having been disabled",
			   section == MGM_SOFTIRQS_OFF ? "softirqs are" : "preemption is");
	else
		mgm_set_depth(section, depth);
}

bool mgm_set_interrupts_off(bool are_off)
{
	bool were_off = mgm_depth(MGM_INTERRUPTS_OFF);

	mgm_set_depth(MGM_INTERRUPTS_OFF, are_off);
	return were_off;
}
