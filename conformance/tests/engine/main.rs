//! The production engine, held to the model.

mod driver;
mod histories;
mod packing;
mod refinement;
mod scripts;
mod variety;

/// That of the `quiesce` command, in which searches are much faster.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
