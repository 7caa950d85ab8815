//! The `quiesce` command: arguments and rendering only.

mod exit;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::exit::Exit;

/// Model checks for Kubernetes batch scheduling, and a scheduler that passes them.
#[derive(Parser)]
#[command(name = "quiesce", version, after_help = EXIT_STATUS)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUS: &str = "Exit status: 0 holds within the printed bounds, 1 violation, \
                           2 bad input or usage, 3 inconclusive.";

#[derive(Subcommand)]
enum Command {}

fn run(command: Command) -> miette::Result<Exit> {
    match command {}
}

fn main() -> ExitCode {
    run(Arguments::parse().command)
        .unwrap_or_else(|error| {
            eprintln!("{error:?}");
            Exit::BadInput
        })
        .into()
}
