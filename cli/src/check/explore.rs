//! `quiesce explore`: Stateright's Explorer, on loopback.

use std::net::{Ipv4Addr, TcpListener};

use miette::{IntoDiagnostic, Result, miette};
use quiesce_model::{Property, analysis};

use super::input::{Input, Selection};
use super::{engine, reported, text};
use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// The port on 127.0.0.1; 0 for any that is free.
    #[arg(long, default_value_t = 3000)]
    port: u16,
}

impl Arguments {
    pub fn run(&self) -> Exit {
        reported(self.serve())
    }

    /// Of several scenarios, or several cohorts with workloads, the first is shown.
    fn serve(&self) -> Result<Exit> {
        let input = self.selection.read(true)?;
        // The Explorer binds the port itself, and panics if it cannot.
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port))
            .and_then(|probe| probe.local_addr());
        let address = address.map_err(|cause| miette!("port {}: {cause}", self.port))?;
        let ready = |name: &str| {
            text::print(format_args!("Exploring {name} at http://{address}/ until interrupted.\n"))
        };
        match input {
            Input::Scenarios(scenarios) => {
                let scenario = scenarios.first().ok_or_else(|| miette!("there is no scenario"))?;
                ready(&scenario.name);
                quiesce_model::explore(scenario, &engine(), &Property::all(), address)
                    .into_diagnostic()?;
            }
            Input::Manifests(manifests, rules) => {
                analysis::explore(&manifests, rules, &engine(), address, ready)
                    .into_diagnostic()?;
            }
        }
        Ok(Exit::Holds)
    }
}
