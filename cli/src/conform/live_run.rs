//! What is played on a cluster: traces, and generated clusters for as long as is asked.

use std::time::Instant;

use miette::{Result, bail};
use quiesce_conformance::{Case, Judgement, Report, Verdict, generate_clusters};

use super::gate::Gate;
use super::live::Live;
use super::{Conform, progress_bar};
use crate::exit::Exit;

impl Conform {
    pub(super) fn run_on_cluster(&self, cases: &[Case], gate: &Gate) -> Result<Exit> {
        let time_limit = self.explore.time_limit;
        if time_limit.is_none() && self.explore.seed.is_some() {
            bail!("--seed needs --time-limit on a cluster");
        }
        let cases = if time_limit.is_some() && self.traces.is_empty() { &[] } else { cases };
        let mut live = Live::connect(&self.cluster, !self.no_reduce)?;
        let mut results = self.run_each(cases, gate, |case| live.run(case.trace()))?;
        let has_ended = results.last().is_some_and(|last| self.stops_at(last, gate));
        if let Some(seconds) = time_limit.filter(|_| !has_ended) {
            results.extend(self.hunt(&mut live, seconds.into(), gate)?);
        }
        let exit = self.output.report(Report::new(live.declaration().clone(), results), gate)?;
        Ok(live.exit(exit))
    }

    /// Begins generated clusters for so long. Those that cannot be staged are passed over.
    fn hunt(&self, live: &mut Live, seconds: u64, gate: &Gate) -> Result<Vec<Judgement>> {
        let (began, bar, mut results) = (Instant::now(), progress_bar(seconds)?, Vec::new());
        let clusters =
            generate_clusters(&live.declaration().features, self.explore.seed.unwrap_or_default());
        for trace in clusters.take_while(|_| began.elapsed().as_secs() < seconds) {
            bar.set_position(began.elapsed().as_secs());
            bar.set_message(trace.name().to_owned());
            let (judgement, history) = live.run(&trace)?;
            history.map_or(Ok(()), |history| self.save(&judgement, &history))?;
            let is_last = match judgement.verdict {
                Err(_unsupported) => continue,
                Ok(Verdict::Inconclusive { .. }) => live.has_stopped(),
                Ok(_) => self.stops_at(&judgement, gate),
            };
            results.push(judgement);
            if is_last {
                break;
            }
        }
        bar.finish_and_clear();
        Ok(results)
    }
}
