/* Stands in for libFuzzer's comparison hooks; see build.rs. In Rust it would be instrumented too. */
void mgm_untraced(void) {}
