//! The shell that connects the engine to an API server. It takes no scheduling decision.
//!
//! Data flows round one loop:
//!
//! ```text
//! API server ──objects──▶ Reflector ──updates──▶ Decider ──jobs──▶ Gate ──▶ Writer ──▶ API server
//!                                                   ▲                         │
//!                                                   └─────────replies─────────┘
//!
//! in the Decider:  Cache ──events──▶ Engine ──actions──▶ nominations, binds, evictions, status
//! ```
//!
//! Each module imports only those below it:
//!
//! | Module | What it does |
//! |---|---|
//! | `runtime` | the life of the process: its tasks, the engine's thread, and their channels |
//! | `decider` | the core, without I/O: `handle(input, now)`, then `poll`. Start reading here |
//! | `leader` | election on a Lease, fencing, and what a successor inherits |
//! | `status` | conditions, status and Events |
//! | `write` | the gate that every write passes, the requests, and the writes that have to wait |
//! | `watch` | reflectors, and the cache that turns objects into the engine's events |
//! | `telemetry` | probes and metrics |
//! | `client` | single requests, and how they fail |
//!
//! `snapshot`, `export` and `crd` serve the commands that write nothing.

mod client;
mod crd;
mod decider;
mod error;
mod export;
#[cfg(test)]
mod fake_store;
mod leader;
mod options;
mod runtime;
mod snapshot;
mod status;
mod telemetry;
mod watch;
mod write;

pub use self::crd::definitions;
pub use self::error::Error;
pub use self::export::export;
pub use self::options::{Election, Options, Scope};
pub use self::runtime::run;
pub use self::snapshot::{LeftOut, Snapshot};
