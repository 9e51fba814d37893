/* printk with the kernel's pointer formats, and the shim's own reports. */
#include <stdio.h>
#include <string.h>

#include "runtime.h"

#undef snprintf

enum { LINE_SIZE = 1024, AF_INET6 = 10, INET6_ADDRSTRLEN = 46 };

/* <arpa/inet.h> would clash with the kernel's types. */
const char *inet_ntop(int family, const void *address, char *text, unsigned int size);

/* Text that is cut off at the end of its buffer, while its length goes on counting. */
struct text { char *start; size_t size, length; };

static void append(struct text *text, const char *format, ...)
{
	size_t room = text->length < text->size ? text->size - text->length : 0;
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(room ? text->start + text->length : NULL, room, format, arguments);
	va_end(arguments);
	text->length += max(length, 0);
}

/* Formats what follows "%p", and returns the rest of the format. Addresses would differ from run
 * to run, so they are hidden, as a kernel hides them. */
static const char *append_pointer(struct text *text, const char *format, int width, const u8 *bytes)
{
	if (!strncmp(format, "I6c", 3)) {
		char address[INET6_ADDRSTRLEN];

		append(text, "%s", inet_ntop(AF_INET6, bytes, address, sizeof address));
	} else if (!strncmp(format, "I4", 2)) {
		append(text, "%u.%u.%u.%u", bytes[0], bytes[1], bytes[2], bytes[3]);
	} else if (*format == 'M' || *format == 'm') {
		for (int i = 0; i < 6; i++)
			append(text, i && *format == 'M' ? ":%02x" : "%02x", bytes[i]);
	} else if (!strncmp(format, "I6", 2) || !strncmp(format, "i6", 2)) {
		for (int i = 0; i < 16; i++)
			append(text, i && i % 2 == 0 && *format == 'I' ? ":%02x" : "%02x", bytes[i]);
	} else if (*format == 'h') {
		const char *between = format[1] == 'N' ? "" : format[1] == 'C' ? ":" : format[1] == 'D' ? "-" : " ";

		for (int i = 0; i < min(width < 0 ? 1 : width, 64); i++)
			append(text, "%s%02x", i ? between : "", bytes[i]);
	} else if (*format == 'e' && IS_ERR(bytes)) {
		append(text, "%ld", PTR_ERR(bytes));
	} else {
		append(text, "(ptrval)");
	}
	while (*format && ((*format >= '0' && *format <= '9') || ((*format | 0x20) >= 'a' && (*format | 0x20) <= 'z')))
		format++;
	return format;
}

static int number_in(const char **format, va_list *arguments)
{
	int number = -1;

	if (**format == '*')
		return ++*format, va_arg(*arguments, int);
	for (; **format >= '0' && **format <= '9'; ++*format)
		number = 10 * max(number, 0) + **format - '0';
	return number;
}

/* Hands each conversion to the C library, with its width and precision as arguments. */
static void append_formatted(struct text *text, const char *format, va_list *arguments)
{
	for (;;) {
		size_t plain = strcspn(format, "%"), flags, modifiers;
		int width, precision = -1;
		char conversion[32];
		bool wide;

		append(text, "%.*s", (int)plain, format);
		if (!format[plain])
			return;
		format += plain + 1;
		flags = strspn(format, "-+ #0");
		snprintf(conversion, sizeof conversion, "%%%.*s*.*", (int)min(flags, 8U), format);
		format += flags;
		width = number_in(&format, arguments);
		if (*format == '.')
			format++, precision = max(number_in(&format, arguments), 0);
		modifiers = strspn(format, "hlLzt");
		wide = modifiers && *format != 'h';
		strncat(conversion, format, wide ? 0 : min(modifiers, 2U));
		format += modifiers;
		if (!*format)
			return;
		strncat(wide ? strcat(conversion, "ll") : conversion, format, 1);

		if (*format++ == 'p')
			format = append_pointer(text, format, width, va_arg(*arguments, const u8 *));
		else if (format[-1] == 's')
			append(text, conversion, max(width, 0), precision, va_arg(*arguments, const char *));
		else if (!strchr("diuxXoc", format[-1]))
			append(text, "%c", format[-1]);
		else if (wide)
			append(text, conversion, max(width, 0), precision, va_arg(*arguments, long long));
		else
			append(text, conversion, max(width, 0), precision, va_arg(*arguments, int));
	}
}

#define APPEND_ARGUMENTS(text, from, format) ({ \
	va_list arguments; \
	va_start(arguments, format); \
	append_formatted(text, from, &arguments); \
	va_end(arguments); })

int shim_snprintf(char *start, size_t size, const char *format, ...)
{
	struct text text = { start, size, 0 };

	APPEND_ARGUMENTS(&text, format, format);
	return text.length;
}

int scnprintf(char *start, size_t size, const char *format, ...)
{
	struct text text = { start, size, 0 };

	APPEND_ARGUMENTS(&text, format, format);
	return size ? min(text.length, size - 1) : 0;
}

int printk(const char *format, ...)
{
	static bool line_is_open;
	char line[LINE_SIZE];
	struct text text = { line, sizeof line, 0 };
	bool continues = *format == *KERN_CONT;

	if (!mgm_host || !mgm_host->logging)
		return 0;
	append(&text, line_is_open && !continues ? "\n" : "");
	APPEND_ARGUMENTS(&text, format + continues, format);
	if (*line)
		line_is_open = line[strlen(line) - 1] != '\n';
	mgm_host->log(mgm_host, line);
	return text.length;
}

bool shim_within_limit(struct ratelimit_state *limit)
{
	if (!limit->printed || time_after(jiffies, limit->begin + limit->interval))
		limit->begin = jiffies, limit->printed = 0;
	return !limit->interval || (limit->printed < limit->burst && ++limit->printed);
}

void print_hex_dump(const char *level __always_unused, const char *prefix, int prefix_type,
		    int row_size, int group_size __always_unused, const void *bytes, size_t length,
		    bool ascii __always_unused)
{
	size_t step = row_size == 32 ? 32 : 16;

	for (size_t offset = 0; offset < length; offset += step) {
		printk("%s", prefix);
		if (prefix_type != DUMP_PREFIX_NONE)
			pr_cont("%08zx: ", offset);
		pr_cont("%*ph\n", (int)min(step, length - offset), (const u8 *)bytes + offset);
	}
}

void shim_report(const char *rule, const char *format, ...)
{
	char message[LINE_SIZE];
	struct text text = { message, sizeof message, 0 };

	APPEND_ARGUMENTS(&text, format, format);
	shim_report_here(rule, message);
}

void shim_unmodelled(const char *function)
{
	shim_report("unmodelled", "the shim cannot model %s(), which is called", function);
	__builtin_trap();
}
