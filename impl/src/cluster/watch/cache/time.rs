//! The wall clock, which is the one that objects carry.

use std::time::Duration;

use quiesce_api::Timestamp;

/// A time on the wall clock, counted from 1970.
pub type UnixTime = Duration;

pub fn unix_time(Timestamp(seconds): Timestamp) -> UnixTime {
    Duration::from_secs(seconds.try_into().unwrap_or(0))
}
