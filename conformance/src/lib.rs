//! Holds a scheduler to the model.
