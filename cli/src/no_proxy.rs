//! `NO_PROXY` as shells leave it.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Starts the program again without the empty entries, if there are any.
///
/// `NO_PROXY=$NO_PROXY,host` leaves one. kubectl passes over it, but the Kubernetes client refuses
/// the whole list, which it takes from the environment. No safe code can edit that in place.
pub fn drop_empty_entries() {
    let cleaned = |name| {
        let list = env::var(name).ok()?;
        let entries: Vec<_> = list.split(',').filter(|entry| !entry.trim().is_empty()).collect();
        Some((name, entries.join(","))).filter(|(_, cleaned)| *cleaned != list)
    };
    let lists: Vec<_> = ["NO_PROXY", "no_proxy"].into_iter().filter_map(cleaned).collect();
    if !lists.is_empty()
        && let Ok(program) = env::current_exe()
    {
        // If this fails, the client names the variable.
        _ = Command::new(program).args(env::args_os().skip(1)).envs(lists).exec();
    }
}
