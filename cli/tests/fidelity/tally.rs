//! Predictions against what happened.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use miette::{IntoDiagnostic, Result};
use quiesce_conformance::{History, Verdict};
use quiesce_model::Property;
use quiesce_model::analysis::{self, Observation, Rules};

use crate::history::{is_write, observations};
use crate::sample::{Prediction, Sample};

/// The part of the predicted loops that must reproduce, in percent.
const REPRODUCED: usize = 90;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Looped,
    Rested,
    /// The run was cut short, or broke another property.
    Other,
}

impl Outcome {
    pub fn of(history: &History) -> Self {
        match history.judge().verdict {
            Ok(Verdict::Holds) => Self::Rested,
            Ok(Verdict::Violated(failure)) if failure.rule == Property::NoLivelock => Self::Looped,
            _ => Self::Other,
        }
    }
}

#[derive(Default)]
struct Tally {
    drawn: usize,
    undecided: usize,
    /// How many cases had each prediction and these outcomes of their attempts.
    cases: BTreeMap<(Prediction, Vec<Outcome>), usize>,
    histories: usize,
    departures: usize,
    writes: usize,
}

pub fn run(folders: &[PathBuf], other_rules: Option<Rules>) -> Result<ExitCode> {
    let mut tally = Tally::default();
    for folder in folders {
        let sample = Sample::read(folder)?;
        tally.add(&sample, other_rules.map_or_else(|| sample.rules(), Ok)?)?;
    }
    let Tally { drawn, undecided, histories, departures, writes, .. } = tally;
    println!("\n{drawn} drawn, {undecided} left out with neither a verdict nor a loop");
    for ((prediction, outcomes), count) in &tally.cases {
        println!("{count:>3} {prediction:?}: {outcomes:?}");
    }
    println!("{} of {histories} histories allowed, with {writes} writes", histories - departures);
    Ok(if tally.is_faithful() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Tally {
    fn add(&mut self, sample: &Sample, rules: Rules) -> Result<()> {
        self.drawn += sample.drawn;
        self.undecided += sample.undecided;
        for case in &sample.cases {
            let (manifests, histories) = (sample.manifests(case)?, sample.histories(case)?);
            let outcomes: Vec<_> = histories.iter().map(Outcome::of).collect();
            let name = sample.folder.join(&case.name);
            if case.prediction != Prediction::FragileLoop && !agree(case.prediction, &outcomes) {
                println!("{}: {:?}, but {outcomes:?}", name.display(), case.prediction);
            }
            *self.cases.entry((case.prediction, outcomes)).or_default() += 1;
            for (seen, attempt) in histories.iter().map(observations).zip(1..) {
                let audited = seen.iter().take_while(|it| **it != Observation::Ending);
                self.writes += audited.filter(|it| is_write(it)).count();
                self.histories += 1;
                if let Some(at) = analysis::audit(&manifests, rules, &seen).into_diagnostic()? {
                    let (name, step) = (name.display(), &seen[at]);
                    println!(
                        "{name}, attempt {attempt}: {rules} does not allow step {at}, {step:?}"
                    );
                    self.departures += 1;
                }
            }
        }
        Ok(())
    }

    fn is_faithful(&self) -> bool {
        let (mut predicted, mut reproduced) = (0_usize, 0_usize);
        for ((prediction, outcomes), count) in &self.cases {
            match (prediction, agree(*prediction, outcomes)) {
                (Prediction::Clean, true) => {}
                (Prediction::Clean, false) => return false,
                (Prediction::FragileLoop, _) => {}
                (Prediction::SteadyLoop, agrees) => {
                    predicted += count;
                    reproduced += if agrees { *count } else { 0 };
                }
            }
        }
        self.departures == 0 && 100 * reproduced >= REPRODUCED * predicted
    }
}

fn agree(prediction: Prediction, outcomes: &[Outcome]) -> bool {
    match prediction {
        Prediction::Clean => outcomes == [Outcome::Rested],
        _ => outcomes.contains(&Outcome::Looped),
    }
}
