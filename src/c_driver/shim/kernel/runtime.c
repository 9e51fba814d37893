/* See runtime.h. */
#include "runtime.h"

const struct mgm_bus *mgm_host;
const char *shim_module;
MGM_SCRATCH struct mgm_source_line mgm_places[SHIM_TASKS];

void shim_at(const char *file, int line)
{
	mgm_place = (struct mgm_source_line){ file, line };
}

void shim_start(const struct mgm_bus *bus, const char *module)
{
	mgm_host = bus;
	shim_module = module;
}

int mgm_leave(int result)
{
	shim_finish_rcu();
	set_current_state(TASK_RUNNING);
	if (result > 0)
		mgm_host->report(mgm_host, "positive-errno", "the call returns an error without its minus sign");
	shim_call_returns();
	return result;
}

void mgm_finish(void)
{
	shim_report_pending_work();
	mgm_report_leaked_mailbox();
}

int mgm_command_errno(int result)
{
	enum { BAD_INDEX = 0x0a };

	/* The model's table commands have no other statuses to give. */
	return result == MGM_TIMEOUT ? -EBUSY : result == BAD_INDEX ? -EBADF : result ? -EIO : 0;
}
