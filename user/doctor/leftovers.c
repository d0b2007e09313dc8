// SPDX-License-Identifier: BSD-2-Clause
/* Whether the gate fits a process, and what an objsnoop that was killed has left in it. */
#include <errno.h>

#include "doctor/checkup.h"
#include "gate/gate.h"

static void report_remains(struct checkup *checkup, struct gate *gate, bool repair)
{
	struct phrase command = phrase_of("objsnoop doctor -p %d --repair", checkup->pid);
	int remains = gate__remains(gate);
	bool repaired = remains == REMAINS_ACTIVE && repair;

	if (repaired)
		remains = gate__remove(gate) ?: gate__remains(gate);
	if (remains < 0)
		checkup__said(checkup, "leftovers", HEALTH_FAILED, remains, (struct remedy){ 0 });
	else if (remains == REMAINS_ACTIVE)
		checkup__add(
			checkup, "leftovers", repaired ? HEALTH_FAILED : HEALTH_WARNING,
			"the gate of an earlier objsnoop is still in, and slows it a little",
			(struct remedy){ .fix = repaired ? "restart the process" : command.text });
	else if (repaired)
		checkup__ok(checkup, "leftovers", "repaired: the gate is out");
	else
		checkup__ok(checkup, "leftovers", "%s",
			    remains == REMAINS_INERT ? "only pages that nothing runs" : "none");
}

void check_leftovers(struct checkup *checkup, struct interpreter *interpreter,
		     const struct sites *sites, bool repair)
{
	struct gate_plan *plan = NULL;
	struct gate *gate = NULL;
	int err = gate_plan__new(interpreter->binary, &interpreter->layout, sites, &plan);

	err = err ?: gate__open(interpreter, plan, &gate);
	if (err == -EBUSY) {
		checkup__add(checkup, "gate", HEALTH_WARNING, "another objsnoop has its gate in",
			     (struct remedy){ .fix = "end that one first, or use --exact" });
	} else if (err) {
		checkup__said(checkup, "gate", HEALTH_WARNING, err,
			      (struct remedy){ .fix = "use --exact" });
	} else {
		checkup__ok(checkup, "gate", "fits this build");
		report_remains(checkup, gate, repair);
	}
	gate__close(gate);
	gate_plan__free(plan);
}
