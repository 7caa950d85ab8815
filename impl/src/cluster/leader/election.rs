//! Leader election on a Lease.
//!
//! Every write is a compare-and-swap on the resourceVersion, and no wall clock is ever compared.
//! A leader trusts a renewal for `renew_deadline` from *before it sent* it; a candidate waits for
//! the whole duration from *after it saw* it. The difference is the margin for clock rates and
//! for requests on their way.
//!
//! The Lease also carries the record of demand, so only the leader can change that, and the write
//! by which a successor wins is made on the last one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tokio::sync::watch;
use tracing::{info, warn};

use super::demand::Revision;
use super::lease::{LeaseLock, holder, record, with_record};
use crate::cluster::client::{ApiServer, Failure};
use crate::cluster::telemetry::{Health, Readiness};
use crate::cluster::write::{Gate, Job};
use crate::cluster::{Election, Error};

/// This process's part in the election.
pub struct LeaderElector {
    lock: LeaseLock,
    election: Election,
    identity: String,
    /// Open while the last renewal can be trusted.
    gate: Arc<Gate<Job>>,
}

/// The record of demand that the Lease should carry, once the engine has one.
pub type LatestRevision = watch::Receiver<Option<Revision>>;

/// What this process won.
pub struct Term {
    /// Someone led before, whose writes may still be on their way.
    pub inherited: bool,
    /// Their record of demand, or nothing.
    pub record: String,
}

impl LeaderElector {
    pub fn new(
        server: &ApiServer,
        election: &Election,
        identity: &str,
        gate: Arc<Gate<Job>>,
    ) -> Result<Self, Error> {
        let Election { duration, renew_deadline, retry_period, .. } = election;
        if retry_period.is_zero() || retry_period >= renew_deadline || renew_deadline >= duration {
            return Err(Error::Configuration(format!(
                "the retry period ({retry_period:?}), the renew deadline ({renew_deadline:?}) and \
                 the lease duration ({duration:?}) must each be longer than the one before"
            )));
        }
        let lock = LeaseLock::new(server, election);
        Ok(Self { lock, election: election.clone(), identity: identity.into(), gate })
    }

    /// Waits until this process holds the Lease, and opens the gate.
    pub async fn acquire(&self, health: &Health) -> Term {
        let mut observed = None;
        loop {
            match self.try_acquire(&mut observed).await {
                Ok(Some(term)) => {
                    info!(identity = self.identity, "leading");
                    health.set_readiness(Readiness::Starting);
                    return term;
                }
                Ok(None) => health.set_readiness(Readiness::StandingBy),
                Err(failure) if failure.code() == Some(409) => {}
                Err(failure) => {
                    health.set_readiness(Readiness::Starting);
                    warn!(%failure, "cannot take part in the election");
                    tokio::time::sleep(failure.retry_after()).await;
                }
            }
            tokio::time::sleep(self.election.retry_period).await;
        }
    }

    async fn try_acquire(
        &self,

        observed: &mut Option<Observation>,
    ) -> Result<Option<Term>, Failure> {
        let lease = self.lock.read().await?;
        let spec = lease.as_ref().and_then(|lease| lease.spec.as_ref());
        let version = lease.as_ref().and_then(|lease| lease.metadata.resource_version.clone());
        let holder = lease.as_ref().map(holder);
        // The holder of a deleted Lease may not have noticed yet.
        let vacant = holder.map_or(observed.is_none(), |it| it.is_empty() || it == self.identity);
        if !vacant {
            let seconds = spec.and_then(|spec| spec.lease_duration_seconds?.try_into().ok());
            let duration = seconds.map_or(self.election.duration, Duration::from_secs);
            if observed.is_none() {
                info!(holder, "standing by");
            }
            observed.take_if(|observed| observed.version != version);
            let since = Instant::now();
            if observed.get_or_insert(Observation { version, since }).since.elapsed() < duration {
                return Ok(None);
            }
        }
        let inherited = lease.is_some() || observed.is_some();
        let transitions = spec.and_then(|spec| spec.lease_transitions).unwrap_or(0);
        let mut lease = lease.unwrap_or_default();
        let spec = lease.spec.insert(LeaseSpec::default());
        spec.holder_identity = Some(self.identity.clone());
        spec.acquire_time = Some(MicroTime(jiff::Timestamp::now()));
        spec.lease_transitions = Some(transitions.saturating_add(inherited.into()));
        let record = record(&lease);
        self.renew(lease).await?;
        Ok(Some(Term { inherited, record }))
    }

    /// Renews the Lease until it turns out to be someone else's, then closes the gate. `recorded`
    /// is given the number of each revision whose write has ended, and whether it is known to be kept.
    ///
    /// While the API server is out of reach, the gate expires by itself. Carrying on afterwards is
    /// safe, since a Lease that still names this process was nobody else's in between.
    pub async fn hold(&self, mut revisions: LatestRevision, recorded: impl Fn(u64, bool)) -> Error {
        let mut answered = 0;
        loop {
            // Evictions wait for a new record, so that does not wait for the period.
            _ = tokio::time::timeout(self.election.retry_period, revisions.changed()).await;
            let revision = revisions.borrow_and_update().clone();
            let renewed = match self.lock.read().await {
                Ok(Some(lease)) if holder(&lease) == self.identity => {
                    self.renew_with(lease, revision.as_ref()).await
                }
                Ok(_) => {
                    self.gate.close();
                    return Error::LeaseLost;
                }
                Err(failure) => Err(failure),
            };
            // A record that was not written goes with the next renewal, and holds up nothing.
            if let Some(Revision { number, .. }) = revision.filter(|it| it.number > answered) {
                answered = number;
                recorded(number, matches!(renewed, Ok(true)));
            }
            if let Err(failure) = renewed {
                warn!(%failure, "cannot renew the Lease");
                tokio::time::sleep(failure.retry_after()).await;
            }
        }
    }

    /// Lets the next replica lead at once. The gate must be closed.
    pub async fn release(&self, revisions: LatestRevision) -> Result<(), Failure> {
        if let Some(mut lease) = self.lock.read().await?
            && holder(&lease) == self.identity
        {
            lease.spec.get_or_insert_default().holder_identity = None;
            let revision = revisions.borrow().clone();
            match self.lock.write(with_record(&lease, revision.as_ref())).await {
                Err(failure) if self.lock.is_refusal(&failure) => self.lock.write(lease).await?,
                written => written?,
            };
        }
        Ok(())
    }

    /// A policy that refuses the record must not cost the Lease. Tells whether the record was kept.
    async fn renew_with(&self, lease: Lease, revision: Option<&Revision>) -> Result<bool, Failure> {
        let wanted = with_record(&lease, revision);
        let differs = wanted != lease;
        match self.renew(wanted).await {
            Err(failure) if differs && self.lock.is_refusal(&failure) => {
                warn!(%failure, "cannot keep the record of demand");
                self.renew(lease).await.map(|()| false)
            }
            renewed => renewed.map(|()| true),
        }
    }

    async fn renew(&self, mut lease: Lease) -> Result<(), Failure> {
        let seconds = self.election.duration.as_millis().div_ceil(1000);
        let spec = lease.spec.get_or_insert_default();
        spec.lease_duration_seconds = Some(seconds.try_into().unwrap_or(i32::MAX));
        spec.renew_time = Some(MicroTime(jiff::Timestamp::now()));
        let sent = Instant::now();
        self.lock.write(lease).await?;
        self.gate.lead_until(sent + self.election.renew_deadline);
        Ok(())
    }
}

/// Since when a candidate has seen the Lease unchanged.
struct Observation {
    version: Option<String>,
    since: Instant,
}
