/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/grammar.h"

/* clang-format off */
const struct command commands[] = {
	{
		.name = "top",
		.bit = CMD_TOP,
		.run = cmd_top,
		.synopsis = "TARGET",
		.summary = "live churn, freelist hits and id reuse, by line or type",
		.description = "Shows which lines make the most objects, how briefly those live, how many stay alive and how often a freelist serves them. It samples, unless --exact is given.",
		.examples = {
			{ "Find the busiest lines of a running service", "-p 412" },
			{ "Count every object of a script", "--exact -- python3 app.py" },
			{ "See which types pile up in a minute", "-p 412 -d 1m --by type --sort alive" },
		},
	},
	{
		.name = "ids",
		.bit = CMD_IDS,
		.run = cmd_ids,
		.synopsis = "TARGET",
		.summary = "each id collision as it happens, then totals by line",
		.description = "Reports each time that id() returns the number of a dead object while the program still holds that number from before. It never samples.",
		.examples = {
			{ "Look for stale ids in a script", "-- python3 app.py" },
			{ "Fail a test run on a collision in app code", "--fail-on collision -- pytest" },
			{ "Show reuses too, on a running process", "-p 412 --reuses -d 30s" },
		},
	},
	{
		.name = "trace",
		.bit = CMD_TRACE,
		.run = cmd_trace,
		.synopsis = "TARGET",
		.summary = "the event stream: births, deaths and id() calls",
		.description = "Prints every event with its type and line. It is always exact, so it slows the target.",
		.examples = {
			{ "Follow the instances of one class", "--type Order -- python3 app.py" },
			{ "Stream one file's events as JSON Lines", "--file views.py --json -p 412" },
		},
	},
	{
		.name = "record",
		.bit = CMD_RECORD,
		.run = cmd_record,
		.synopsis = "-o FILE TARGET",
		.summary = "the same data as top, with whole stacks, to a file",
		.description = "Writes a recording for objsnoop report. A name that ends in .html or .pb.gz gives that report straight away.",
		.examples = {
			{ "Record ten minutes of a service", "-p 412 -d 10m -o service.db" },
			{ "Make a page to hand to a colleague", "-o churn.html -- python3 app.py" },
		},
	},
	{
		.name = "report",
		.bit = CMD_REPORT,
		.run = cmd_report,
		.synopsis = "FILE",
		.operand = "FILE",
		.summary = "a recording as text, JSON, HTML, pprof or folded stacks",
		.description = "Reads a file that objsnoop record wrote. It needs no privileges.",
		.examples = {
			{ "Find the lines whose survivors keep growing", "service.db --leaks" },
			{ "Make a flame graph", "service.db -f html -o service.html" },
			{ "Fail CI on a regression", "new.db --base old.db --threshold 10%" },
		},
	},
	{
		.name = "watch",
		.bit = CMD_WATCH,
		.run = cmd_watch,
		.synopsis = "OBJECT TARGET",
		.operand = "OBJECT",
		.summary = "every change of one object's refcount, and who made it",
		.description = "Puts a hardware watchpoint on one object's refcount. With --type in place of OBJECT, it takes the next instance that is born.",
		.examples = {
			{ "Watch a module global", "orders:CACHE -p 412" },
			{ "Follow an instance from its birth", "--type Order -- python3 app.py" },
		},
	},
	{
		.name = "inspect",
		.bit = CMD_INSPECT,
		.run = cmd_inspect,
		.synopsis = "OBJECT -p PID",
		.operand = "OBJECT",
		.summary = "what one object is, in memory",
		.description = "Shows an object's type, refcount, size and layout. It only reads, and never pauses the process.",
		.examples = {
			{ "Look at an address that id() printed", "140737488355328 -p 412" },
			{ "Look at a global, with its contents", "settings:NAME -p 412 --values" },
		},
	},
	{
		.name = "heap",
		.bit = CMD_HEAP,
		.run = cmd_heap,
		.synopsis = "-p PID",
		.summary = "live objects by type, and who holds them",
		.description = "Counts the objects that are alive now, and finds the paths that hold them. It only reads, and never pauses the process.",
		.examples = {
			{ "See what fills a process", "-p 412" },
			{ "Find who holds the instances of a class", "-p 412 --type WSGIRequest" },
		},
	},
	{
		.name = "serve",
		.bit = CMD_SERVE,
		.run = cmd_serve,
		.synopsis = "SELECTOR",
		.summary = "every Python process on the host, for Prometheus and pprof clients",
		.description = "Samples the selected processes as they come and go, and serves /metrics, /debug/pprof/allocs and /debug/pprof/heap. SELECTOR is --match, --cgroup, -p or --all.",
		.examples = {
			{ "Serve the figures of all gunicorn processes", "--match gunicorn" },
			{ "Serve one systemd unit's", "--cgroup /system.slice/shop.service" },
		},
	},
	{
		.name = "doctor",
		.bit = CMD_DOCTOR,
		.run = cmd_doctor,
		.synopsis = "[-p PID]",
		.summary = "what works here and on a process, and the fix for what does not",
		.description = "Checks the kernel, the privileges and the target. It changes nothing without --repair.",
		.examples = {
			{ "Check this machine", "" },
			{ "Take out what a killed objsnoop left in a process", "-p 412 --repair" },
		},
	},
	{ 0 },
};

const struct glossary_entry operand_glossary[] = {
	{ "TARGET", "-p PID, or -- COMMAND to launch. Child processes are included." },
	{ "OBJECT", "An address, in decimal as id() prints it or in hex, or module:dotted.name." },
	{ "TIME", "Seconds, or a number with a unit: 30, 500ms, 1.5m, 1h30m." },
	{ 0 },
};

const struct glossary_entry word_glossary[] = {
	{ "birth", "An object's refcount starts at 1. A resize or a resurrection is not a birth." },
	{ "death", "Its refcount reaches 0." },
	{ "temporary", "An object that died within 64 births of its own." },
	{ "freelist hit", "A birth whose memory came from the type's freelist, not from the allocator." },
	{ "alive", "Born while traced and not yet dead." },
	{ "reuse", "id() returns a number that it earlier returned for another object, now dead." },
	{ "collision", "The same, while an int returned by such an earlier call is still alive." },
	{ "app code", "Files outside the standard library and installed packages, or those under --app." },
	{ 0 },
};

const struct glossary_entry status_glossary[] = {
	{ "0", "Success. A launched program's own status takes its place." },
	{ "1", "Tracing failed." },
	{ "2", "The command line is wrong." },
	{ "3", "--fail-on or --threshold tripped." },
	{ 0 },
};
/* clang-format on */
