//! Holds the scheduler on a cluster to traces.

use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use futures::future::FusedFuture;
use kube::api::ListParams;
use kube::{Client, ResourceExt};
use quiesce_model::Property;
use quiesce_model::scenario::{Change, Expect};

use super::api::Kind;
use super::controllers::state::State;
use super::labels::RUN;
use super::player::Player;
use super::{Cluster, Error, Profile, Record, TestBed, unsupported};
use crate::runner::{Failure, Judgement, Shrinker, Steps, Unsupported};
use crate::trace::{Declaration, History, Observed, Trace};

/// Plays traces to an unmodified scheduler, through the API server.
pub struct Runner {
    client: Client,
    profile: Profile,
    declaration: Declaration,
    patience: Duration,
}

impl Runner {
    /// Connects to the cluster of a kubeconfig's current context.
    ///
    /// `patience` is how long the scheduler may take to start a probe, to come to rest, and to act
    /// on a timer of its own.
    pub async fn connect(
        kubeconfig: &Path,
        profile: Profile,
        patience: Duration,
    ) -> Result<Self, Error> {
        let Cluster { client } = Cluster::connect(kubeconfig).await?;
        Ok(Self { client, declaration: profile.declaration(), profile, patience })
    }

    /// What the profile's scheduler implements and promises.
    pub fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    /// Fails if the cluster has a node that no test bed created.
    pub async fn refuse_real_nodes(&self) -> Result<(), Error> {
        let others = ListParams::default().labels(&format!("!{RUN}")).limit(1);
        let nodes = Kind::NODE.api(&self.client, None).list(&others).await;
        let nodes = nodes.map_err(|error| Error::api("list the cluster's nodes", error))?;
        nodes.items.first().map_or(Ok(()), |node| Err(Error::RealNode(node.name_any())))
    }

    /// Plays a trace and removes what it created, also if `stop` completes first. There is a
    /// history unless the trace is unsupported.
    ///
    /// It fails if the scheduler does not answer a first probe, or if something is left behind.
    pub async fn run(
        &self,
        trace: &Trace,
        stop: impl Future<Output = ()>,
    ) -> Result<(Judgement, Option<History>), Error> {
        let trace = &trace.without_optional_order();
        let lacks = trace.lacks(&self.declaration);
        if !lacks.is_empty() {
            return Ok((Judgement::unsupported(trace, Unsupported::Features(lacks)), None));
        }
        if let Some(what) = unsupported::find(&self.profile.definition(), trace) {
            return Ok((Judgement::unsupported(trace, Unsupported::Setup(what)), None));
        }
        let mut bed = TestBed::open(self.client.clone(), self.profile.clone()).await?;
        bed.set_patience(self.patience);
        let mut answered = false;
        let mut changes = bed.shared.subscribe();
        let mut judged = 0;
        let is_broken = |state: &State| {
            let writes = state.record.binds().count() + state.record.evictions().count();
            std::mem::replace(&mut judged, writes) < writes && {
                let history = History {
                    cut_short: Some(String::new()),
                    ..self.history(trace, &state.record)
                };
                history.judge().failure().is_some()
            }
        };
        let play = async {
            bed.probe().await?;
            answered = true;
            self.play(&mut bed, trace).await
        };
        let ended = tokio::select! {
            played = play => played.map(|()| None),
            _ = changes.wait_for(is_broken) => Ok(Some("a rule broke")),
            () = stop => Ok(Some("interrupted")),
        };
        let mut history = self.history(trace, &bed.record());
        let closed = bed.close().await;
        history.cut_short = match ended {
            Err(error) if !answered => return Err(error),
            Err(error @ Error::Template(_)) => return Err(error),
            Err(Error::Unsupported(what)) => {
                return closed
                    .map(|()| (Judgement::unsupported(trace, Unsupported::Setup(what)), None));
            }
            Err(error) => Some(error.to_string()),
            Ok(reason) => reason.map(str::to_owned),
        };
        match closed {
            Ok(()) => Ok((history.judge(), Some(history))),
            Err(error) => Err(Error::LeftBehind { history: history.into(), source: error.into() }),
        }
    }

    /// Plays smaller and smaller traces, at most `most_runs` of them and until `stop` completes,
    /// and leaves in `failure` the smallest that broke the same rule.
    ///
    /// Timing varies, so a cut may be passed over that would break it on another run.
    pub async fn shrink(
        &self,
        trace: &Trace,
        failure: &mut Failure,
        most_runs: usize,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let trace = &trace.without_optional_order();
        let mut shrinker = Shrinker::new(trace, failure, Steps::Whole, most_runs);
        let mut stop = pin!(stop.fuse());
        while let Some(smaller) = shrinker.propose().filter(|_| !stop.is_terminated()) {
            let (judgement, _) = self.run(&smaller, &mut stop).await?;
            shrinker.take_result(smaller, judgement);
        }
        Ok(())
    }

    async fn play(&self, bed: &mut TestBed, trace: &Trace) -> Result<(), Error> {
        let mut player = Player::new(trace);
        player.begin(bed).await?;
        bed.rest().await?;
        let mut without_expectations = trace.clone();
        without_expectations.scenario.expect = Expect::default();
        for round in player.rounds() {
            if round == [Change::Rest] {
                self.await_timers(bed, &without_expectations).await?;
                continue;
            }
            for change in &round {
                player.play(bed, change).await?;
            }
            bed.rest().await?;
        }
        self.await_timers(bed, trace).await?;
        bed.check_budgets().await
    }

    /// No probe shows a timer. So a scheduler that rests with something undone gets its patience
    /// to act again, and only a failure costs that time.
    async fn await_timers(&self, bed: &mut TestBed, trace: &Trace) -> Result<(), Error> {
        loop {
            let record = bed.record();
            let rule = self.history(trace, &record).judge().failure().map(|failure| failure.rule);
            if !matches!(rule, Some(Property::GangWhole | Property::Progress)) {
                return Ok(());
            }
            match bed.until(|now| now.entries().len() > record.entries().len()).await {
                Err(Error::Timeout { .. }) => return Ok(()),
                acted => acted?,
            }
            bed.rest().await?;
        }
    }

    fn history(&self, trace: &Trace, record: &Record) -> History {
        let observed = Observed::Cluster(record.entries().to_vec());
        History::new(self.declaration.clone(), trace.clone(), observed)
    }
}
