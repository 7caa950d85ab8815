//! Where members can go: room on nodes, room that is held, and room that victims would free.

pub(crate) mod capacity;
mod devices;
mod exclusion;
pub(crate) mod held_room;
mod preference;
mod search;
mod victims;
