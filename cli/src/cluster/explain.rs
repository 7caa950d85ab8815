//! `quiesce explain`.

use miette::miette;
use serde_json::json;

use super::{Query, print};
use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Explain {
    /// A gang, one of its pods, or their Job, Deployment or other owner; without a namespace, in `default`
    #[arg(value_name = "NAMESPACE/NAME")]
    name: String,
    #[command(flatten)]
    query: Query,
}

impl Explain {
    pub fn run(self) -> miette::Result<Exit> {
        let Self { name, query } = self;
        let as_json = query.json;
        let snapshot = query.snapshot()?;
        let gangs = snapshot.find(&name);
        if gangs.is_empty() {
            let help = match snapshot.other_scheduler(&name) {
                Some(other) => {
                    format!("if Quiesce serves its scheduler, pass --scheduler-name {other}")
                }
                None => "check the namespace, and pass the scheduler's own --scheduler-name".into(),
            };
            return Err(miette!(
                help = help,
                "{name} is no gang, pod or owner that Quiesce serves"
            ));
        }
        if as_json {
            return print(json!({"version": 1, "gangs": gangs}));
        }
        print(gangs.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n\n"))
    }
}
