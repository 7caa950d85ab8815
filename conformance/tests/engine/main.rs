//! The production engine, held to the model.

mod histories;
mod refinement;
