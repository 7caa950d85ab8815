//! `quiesce crds`.

use std::io::Write;

use miette::IntoDiagnostic;

use crate::exit::Exit;

pub fn crds() -> miette::Result<Exit> {
    std::io::stdout().write_all(yaml()?.as_bytes()).into_diagnostic()?;
    Ok(Exit::Holds)
}

fn yaml() -> miette::Result<String> {
    serde_saphyr::to_string_multiple(&quiesce_scheduler::cluster::definitions()).into_diagnostic()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_chart_ships_what_the_types_generate() {
        let shipped = include_str!("../../../deploy/chart/crds/queues.yaml");
        assert!(super::yaml().unwrap().lines().eq(shipped.lines()), "run deploy/render");
    }
}
