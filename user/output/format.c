/* SPDX-License-Identifier: BSD-2-Clause */
#include "output/format.h"

#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#define FROZEN "<frozen "
#define LONGEST_DIRECTORY 20 /* a longer name is most likely a hash or a temporary one */
#define LONGEST_FILE 250     /* leaves room in a phrase for the line and the function */

static struct figure three_digits(double value, const char *unit)
{
	int decimals = fabs(value) < 9.995 ? 2 : fabs(value) < 99.95 ? 1 : 0;
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%.*f%s", decimals, value, unit);
	return figure;
}

static struct figure with_decimals(double value, int decimals, const char *unit)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%.*f%s", decimals, value, unit);
	return figure;
}

static struct figure scaled(double value, double step, const char *const *units)
{
	value /= step;
	for (; fabs(value) >= 999.5 && units[1]; units++)
		value /= step;
	return three_digits(value, *units);
}

struct figure format_count(double count)
{
	static const char *const units[] = { "k", "M", "G", "T", "P", "E", NULL };

	if (fabs(count) >= 9999.5)
		return scaled(count, 1000, units);
	/* A slow rate is not no activity. */
	if (count && fabs(count) < 0.95)
		return with_decimals(copysign(fmax(fabs(count), 0.1), count), 1, "");
	return with_decimals(count, 0, "");
}

struct figure format_exact(s64 count)
{
	struct figure figure = { 0 };
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%lld", count);
	char *out = figure.text;

	for (int i = 0; i < length; i++) {
		if (i > (count < 0) && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return figure;
}

struct figure format_bytes(double bytes)
{
	static const char *const units[] = { " KiB", " MiB", " GiB", " TiB", " PiB", " EiB", NULL };

	if (fabs(bytes) >= 999.5)
		return scaled(bytes, 1024, units);
	return with_decimals(fabs(bytes) <= 0.5 ? 0 : bytes, 0, " B");
}

struct figure format_growth(double bytes)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%s%.30s", bytes > 0.5 ? "+" : "",
		 format_bytes(bytes).text);
	return figure;
}

struct figure format_duration(double nanoseconds)
{
	static const struct {
		double size;
		double limit;
		const char *name;
	} units[] = {
		{ 1, 999.5, " ns" },  { 1e3, 999.5, " µs" },   { 1e6, 999.5, " ms" },
		{ 1e9, 119.5, " s" }, { 60e9, 119.5, " min" }, { 3600e9, INFINITY, " h" },
	};
	size_t unit = 0;
	double value;

	while (unit + 1 < ARRAY_SIZE(units) && nanoseconds / units[unit].size >= units[unit].limit)
		unit++;
	value = nanoseconds / units[unit].size;
	return with_decimals(value, unit && value < 9.95, units[unit].name);
}

struct figure format_share(double part, double whole)
{
	double percent;

	if (whole <= 0)
		return (struct figure){ "" };
	percent = 100 * part / whole;
	/* 0% and 100% are kept for none and all. */
	if (percent > 0 && percent < 0.1)
		return (struct figure){ "<0.1%" };
	if (percent > 99 && percent < 100)
		return (struct figure){ ">99%" };
	return with_decimals(percent, percent > 0 && percent < 9.95, "%");
}

struct phrase format_amount(u64 count, const char *noun)
{
	return phrase_of("%s %s%s", format_exact((s64)count).text, noun, count == 1 ? "" : "s");
}

struct phrase phrase_of(const char *format, ...)
{
	struct phrase phrase;
	va_list args;

	va_start(args, format);
	vsnprintf(phrase.text, sizeof(phrase.text), format, args);
	va_end(args);
	return phrase;
}

void phrase__add(struct phrase *phrase, const char *format, ...)
{
	size_t used = strlen(phrase->text);
	va_list args;

	va_start(args, format);
	vsnprintf(phrase->text + used, sizeof(phrase->text) - used, format, args);
	va_end(args);
}

static const char *last_component(const char *path, const char *end)
{
	const char *slash = memrchr(path, '/', end - path);

	return slash ? slash + 1 : path;
}

static bool is_import_root(const char *directory)
{
	return !strncmp(directory, "python3.", 8) || !strncmp(directory, "site-packages/", 14) ||
	       !strncmp(directory, "dist-packages/", 14) || !strncmp(directory, "./", 2);
}

const char *short_path(const char *path)
{
	const char *file = last_component(path, path + strlen(path));
	const char *directory;

	if (file == path)
		return path;
	directory = last_component(path, file - 1);
	return is_import_root(directory) || file - directory > LONGEST_DIRECTORY ? file : directory;
}

struct phrase format_line(const struct catalog *catalog, struct frame frame)
{
	const char *file = short_path(catalog__name(catalog, frame.file));
	int length = LONGEST_FILE;

	if (!frame.file)
		return phrase_of("%s", frame.function ? catalog__name(catalog, frame.function)
						      : "(no Python frame)");
	if (!strncmp(file, FROZEN, strlen(FROZEN)))
		length = (int)strcspn(file += strlen(FROZEN), ">");
	if (frame.line <= 0)
		return phrase_of("%.*s", length, file);
	return phrase_of("%.*s:%d", length, file, frame.line);
}

struct phrase format_place(const struct catalog *catalog, struct frame frame)
{
	struct phrase place = format_line(catalog, frame);

	if (frame.file && frame.function)
		phrase__add(&place, " %s", catalog__name(catalog, frame.function));
	return place;
}

struct phrase format_call(const struct catalog *catalog, struct frame frame)
{
	const char *path = catalog__name(catalog, frame.file);
	const char *module = last_component(path, path + strlen(path));
	int length;

	if (!strncmp(path, FROZEN, strlen(FROZEN))) {
		module = path + strlen(FROZEN);
		length = (int)strcspn(module, ".>");
	} else {
		if (!strcmp(module, "__init__.py") && module > path)
			module = last_component(path, module - 1);
		length = (int)strcspn(module, "./");
	}
	return phrase_of("%.*s%s%s", length, module, length ? "." : "",
			 catalog__name(catalog, frame.function));
}

/* Returns the columns of the character at @text, and gives its bytes in @length. */
static int character_width(const char *text, size_t *length)
{
	static locale_t utf8;
	mbstate_t state = { 0 };
	locale_t previous;
	wchar_t character;
	int width = 1;

	*length = 1;
	if ((u8)*text < 0x80)
		return 1;
	while (((u8)text[*length] & 0xc0) == 0x80)
		++*length;
	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	previous = uselocale(utf8);
	if (mbrtowc(&character, text, *length, &state) == *length && wcwidth(character) >= 0)
		width = wcwidth(character);
	uselocale(previous);
	return width;
}

int display_width(const char *text)
{
	int width = 0;

	for (size_t length; *text; text += length)
		width += character_width(text, &length);
	return width;
}

size_t display_prefix(const char *text, int width)
{
	size_t used = 0;

	for (size_t length; text[used]; used += length) {
		width -= character_width(text + used, &length);
		if (width < 0)
			break;
	}
	return used;
}

size_t wrap_length(const char *text, int width)
{
	size_t length = display_prefix(text, width < 2 ? 2 : width);
	const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;

	return space && space > text ? (size_t)(space - text) : length;
}

/* The length of the "dir/file.py:38" that @text starts with, or 0. */
static size_t place_length(const char *text)
{
	const char *colon = strchr(text, ':');
	size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;

	return digits ? colon + 1 + digits - text : 0;
}

struct phrase shorten(const char *text, int width)
{
	struct phrase place;
	int excess;

	if (display_width(text) > width)
		text = last_component(text, text + place_length(text));
	if (display_width(text) <= width)
		return phrase_of("%s", text);
	place = phrase_of("%.*s", (int)place_length(text), text);
	excess = display_width(place.text) - width;
	if (excess > 0) {
		const char *tail = place.text + display_prefix(place.text, excess + 1);

		if (display_width(tail) >= width)
			tail += display_prefix(tail, 2);
		return phrase_of("…%s", tail);
	}
	if (*place.text && excess > -4)
		return place;
	return phrase_of("%.*s…", (int)display_prefix(text, width - 1), text);
}
