//! The card, tested from outside: through its register, its mailboxes and its ports.

mod bench;
mod chains;
mod commands;
mod connectx;
mod hash;
mod layouts;
mod receive;
mod table;
