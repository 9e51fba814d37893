/* These are in C because cargo-fuzz instruments all Rust code, and they must not be instrumented. */

/* Stands in for libFuzzer's comparison hooks; see build.rs. */
void mgm_untraced(void) {}

/*
 * AddressSanitizer holds back 256 MB of freed memory by default, and that slow growth looks like a
 * leak. It would also report a driver's globals as defined twice, since we load it twice on purpose.
 * ASAN_OPTIONS overrides both settings.
 */
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=16:detect_odr_violation=0";
}
