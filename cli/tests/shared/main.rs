//! Tests that read the folder `shared` beside the project.

mod manifests;
mod philly;
