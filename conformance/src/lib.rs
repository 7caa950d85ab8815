//! Holds a scheduler to the model.

#[cfg(feature = "cluster")]
pub mod cluster;
