//! Rules on a scenario's own statements.

rules! {
    EXPECT_FAILED: Error "expect-failed",
    "An `expect` statement was not met.",
    "The run goes on, so that one report shows every miss.";

    FAULT_NOT_REACHED: Note "fault-not-reached",
    "A `fail` statement, or a fault asked of `mgm serve`, lapsed.",
    "The next call made fewer commands or allocations than the fault counts, or there was no \
     next call.";
}
