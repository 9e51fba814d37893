/* What has to be C, since in Rust it would be instrumented too. */

/* Stands in for libFuzzer's comparison hooks; see build.rs. */
void mgm_untraced(void) {}

/*
 * The usual 256 MB of freed memory take minutes to pile up, and look like a leak. A driver is loaded
 * more than once, which is no breach of the one-definition rule. ASAN_OPTIONS overrides both.
 */
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=16:detect_odr_violation=0";
}
