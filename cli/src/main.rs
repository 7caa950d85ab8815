//! The `quiesce` command: arguments and rendering only.

mod check;
#[cfg_attr(not(feature = "cluster"), path = "without_cluster.rs")]
mod cluster;
mod conform;
mod exit;
#[cfg(all(unix, feature = "cluster"))]
mod no_proxy;
mod simulate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::exit::Exit;

/// A search copies and frees small states all the time, on several threads.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
enum Command {
    /// Checks the built-in scenarios, or whether your own queues can evict for ever.
    Check(check::Arguments),
    /// Opens a scenario or manifests in Stateright's Explorer.
    Explore(check::explore::Arguments),
    /// Runs the scheduler.
    Run(cluster::Run),
    /// Prints the CustomResourceDefinitions.
    Crds,
    /// Says why a gang waits.
    Explain(cluster::Explain),
    /// Shows the queue tree, and who uses what.
    Queues(cluster::Queues),
    /// Plays conformance traces to a scheduler.
    Conform(conform::Conform),
    /// Judges histories that `conform --save` recorded.
    Judge(conform::Judge),
    /// Runs the engine over the pipe protocol, for `conform --exec`.
    Pipe,
    /// Replays a job trace through the engine, to see what a change of quota would do.
    Simulate(simulate::Arguments),
}

fn run(command: Command) -> miette::Result<Exit> {
    match command {
        Command::Check(arguments) => Ok(arguments.run()),
        Command::Explore(arguments) => Ok(arguments.run()),
        Command::Run(arguments) => arguments.run(),
        Command::Crds => cluster::crds(),
        Command::Explain(arguments) => arguments.run(),
        Command::Queues(arguments) => arguments.run(),
        Command::Conform(conform) => conform.run(),
        Command::Judge(judge) => judge.run(),
        Command::Pipe => conform::pipe(),
        Command::Simulate(arguments) => Ok(arguments.run()),
    }
}

fn print_error(error: &miette::Report) {
    if cfg!(feature = "fancy-errors") {
        return eprintln!("{error:?}");
    }
    eprintln!("error: {error:#}");
    if let Some(help) = error.help() {
        eprintln!("help: {help}");
    }
}

fn main() -> ExitCode {
    #[cfg(all(unix, feature = "cluster"))]
    no_proxy::drop_empty_entries();
    run(Arguments::parse().command)
        .unwrap_or_else(|error| {
            print_error(&error);
            Exit::BadInput
        })
        .into()
}
