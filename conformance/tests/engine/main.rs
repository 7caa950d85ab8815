//! The production engine, held to the model.

mod histories;
mod recounted;
mod refinement;
mod scripts;
mod stage;
mod variety;
