// SPDX-License-Identifier: BSD-2-Clause
#include "doctor/checkup.h"

#include <stdarg.h>
#include <string.h>

#include "output/grid.h"

static const char *const json_words[] = { "ok", "warning", "failed" };
static const char *const text_words[] = { "ok", "warn", "FAIL" };

static void keep_message(void *ctx, const char *message)
{
	struct checkup *checkup = ctx;

	checkup->said = phrase_of("%s", message);
}

void checkup__begin(struct checkup *checkup)
{
	log_redirect(keep_message, checkup);
	if (!checkup->json)
		print_line(checkup->out, "This machine");
}

void checkup__turn_to(struct checkup *checkup, pid_t pid)
{
	checkup->pid = pid;
	if (checkup->json)
		return;
	fputc('\n', checkup->out);
	print_line(checkup->out, "Process %d", pid);
}

static void write_json(struct checkup *checkup, const char *name, enum health health,
		       const char *found, struct remedy remedy)
{
	struct jsonl *json = checkup->json;

	jsonl__begin(json, "check");
	jsonl__word(json, "check", name);
	jsonl__int_if(json, "pid", checkup->pid, checkup->pid);
	jsonl__word(json, "status", json_words[health]);
	jsonl__string(json, "found", found);
	jsonl__string(json, "fix", remedy.fix);
	jsonl__string(json, "docker", remedy.docker);
	jsonl__string(json, "kubernetes", remedy.kubernetes);
	jsonl__end(json);
}

static void print_advice(FILE *out, const char *label, const char *advice)
{
	if (advice)
		print_line(out, "%22s%s: %s", "", label, advice);
}

void checkup__add(struct checkup *checkup, const char *name, enum health health, const char *found,
		  struct remedy remedy)
{
	checkup->counts[health]++;
	if (checkup->json) {
		write_json(checkup, name, health, found, remedy);
	} else {
		print_line(checkup->out, "  %-4s  %-12s  %s", text_words[health], name, found);
		print_advice(checkup->out, "fix", remedy.fix);
		print_advice(checkup->out, "Docker", remedy.docker);
		print_advice(checkup->out, "Kubernetes", remedy.kubernetes);
	}
	checkup->said.text[0] = '\0';
}

void checkup__ok(struct checkup *checkup, const char *name, const char *format, ...)
{
	struct phrase found;
	va_list args;

	va_start(args, format);
	vsnprintf(found.text, sizeof(found.text), format, args);
	va_end(args);
	checkup__add(checkup, name, HEALTH_OK, found.text, (struct remedy){ 0 });
}

void checkup__said(struct checkup *checkup, const char *name, enum health health, int err,
		   struct remedy remedy)
{
	struct phrase found =
		checkup->said.text[0] ? checkup->said : phrase_of("%s", strerror(-err));
	char *fix = strstr(found.text, "; ");

	if (fix) {
		*fix = '\0';
		remedy.fix = remedy.fix ?: fix + 2;
	}
	checkup__add(checkup, name, health, found.text, remedy);
}

int checkup__end(struct checkup *checkup)
{
	int failures = checkup->counts[HEALTH_FAILED], warnings = checkup->counts[HEALTH_WARNING];

	log_redirect(NULL, NULL);
	if (checkup->json) {
		jsonl__begin(checkup->json, "summary");
		jsonl__bool(checkup->json, "ok", !failures);
		jsonl__int(checkup->json, "failures", failures);
		jsonl__int(checkup->json, "warnings", warnings);
		return jsonl__end(checkup->json);
	}
	fputc('\n', checkup->out);
	if (failures)
		print_line(checkup->out, "Not ready to trace: %s.",
			   format_amount(failures, "failure").text);
	else if (warnings)
		print_line(checkup->out, "Ready to trace, with %s.",
			   format_amount(warnings, "warning").text);
	else
		print_line(checkup->out, "Ready to trace.");
	return 0;
}
