//! Leader election on a Lease.
//!
//! Every write is a compare-and-swap on the resourceVersion, and no wall clock is ever compared.
//! A leader trusts a renewal for `renew_deadline` from *before it sent* it; a candidate waits for
//! the whole duration from *after it saw* it. The difference is the margin for clock rates and
//! for requests on their way.
//!
//! The Lease also carries the record of demand, so only the leader can change that, and the write
//! by which a successor wins is made on the last one.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quiesce_api::Outcome;
use serde_json::json;
use tracing::{info, warn};

use super::decide::Input;
use super::demand::Revision;
use super::server::{Failure, Request, Server};
use super::{Error, Shared, outcome};

/// The annotation that holds the record of demand.
const RECORD: &str = "quiesce.dev/demand";

/// Which Lease the replicas compete for, and how fast.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Election {
    /// The Lease's name.
    pub name: String,
    /// Its namespace; if absent, that of the kubeconfig's context or of the pod.
    pub namespace: Option<String>,
    /// How long a candidate waits after the last renewal that it saw.
    pub duration: Duration,
    /// How long a leader goes on writing after its last renewal.
    pub renew_deadline: Duration,
    /// How often both try.
    pub retry_period: Duration,
}

impl Default for Election {
    fn default() -> Self {
        Self {
            name: "quiesce".into(),
            namespace: None,
            duration: Duration::from_secs(15),
            renew_deadline: Duration::from_secs(10),
            retry_period: Duration::from_secs(2),
        }
    }
}

/// This process's part in the election.
pub struct Candidate {
    server: Server,
    election: Election,
    /// The path of the namespace's Leases.
    leases: String,
    identity: String,
}

/// What this process won.
pub struct Term {
    /// Someone led before, whose writes may still be on their way.
    pub inherited: bool,
    /// Their record of demand, or nothing.
    pub record: String,
}

impl Candidate {
    pub fn new(server: &Server, election: &Election, identity: &str) -> Result<Self, Error> {
        let Election { duration, renew_deadline, retry_period, .. } = election;
        if retry_period.is_zero() || retry_period >= renew_deadline || renew_deadline >= duration {
            return Err(Error::Configuration(format!(
                "the retry period ({retry_period:?}), the renew deadline ({renew_deadline:?}) and \
                 the lease duration ({duration:?}) must each be longer than the one before"
            )));
        }
        let namespace = election.namespace.as_deref().unwrap_or(server.namespace());
        Ok(Self {
            // One hung request must leave time for another.
            server: server.within(*renew_deadline / 2),
            leases: format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"),
            election: election.clone(),
            identity: identity.into(),
        })
    }

    /// Waits until this process holds the Lease, and opens the gate.
    pub async fn win(&self, shared: &Shared) -> Term {
        let mut watched = None;
        loop {
            match self.challenge(shared, &mut watched).await {
                Ok(Some(term)) => {
                    info!(identity = self.identity, "leading");
                    shared.health.stand_by(false);
                    return term;
                }
                Ok(None) => shared.health.stand_by(true),
                Err(failure) if failure.code() == Some(409) => {}
                Err(failure) => {
                    shared.health.stand_by(false);
                    warn!(%failure, "cannot take part in the election");
                    tokio::time::sleep(failure.retry_after()).await;
                }
            }
            tokio::time::sleep(self.election.retry_period).await;
        }
    }

    async fn challenge(
        &self,
        shared: &Shared,
        watched: &mut Option<Watched>,
    ) -> Result<Option<Term>, Failure> {
        let lease = self.read().await?;
        let spec = lease.as_ref().and_then(|lease| lease.spec.as_ref());
        let version = lease.as_ref().and_then(|lease| lease.metadata.resource_version.clone());
        let holder = lease.as_ref().map(holder);
        // The holder of a deleted Lease may not have noticed yet.
        let vacant = holder.map_or(watched.is_none(), |it| it.is_empty() || it == self.identity);
        if !vacant {
            let seconds = spec.and_then(|spec| spec.lease_duration_seconds?.try_into().ok());
            let duration = seconds.map_or(self.election.duration, Duration::from_secs);
            if watched.is_none() {
                info!(holder, "standing by");
            }
            watched.take_if(|watched| watched.version != version);
            let since = Instant::now();
            if watched.get_or_insert(Watched { version, since }).since.elapsed() < duration {
                return Ok(None);
            }
        }
        let inherited = lease.is_some() || watched.is_some();
        let transitions = spec.and_then(|spec| spec.lease_transitions).unwrap_or(0);
        let mut lease = lease.unwrap_or_default();
        let spec = lease.spec.insert(LeaseSpec::default());
        spec.holder_identity = Some(self.identity.clone());
        spec.acquire_time = Some(MicroTime(jiff::Timestamp::now()));
        spec.lease_transitions = Some(transitions.saturating_add(inherited.into()));
        let annotations = lease.metadata.annotations.as_ref();
        let record = annotations.and_then(|all| all.get(RECORD)).cloned().unwrap_or_default();
        self.renew(shared, lease).await?;
        Ok(Some(Term { inherited, record }))
    }

    /// Renews the Lease until it turns out to be someone else's, then closes the gate.
    ///
    /// While the API server is out of reach, the gate expires by itself. Carrying on afterwards is
    /// safe, since a Lease that still names this process was nobody else's in between.
    pub async fn hold(&self, shared: &Shared) -> Error {
        let (mut revisions, mut answered) = (shared.record.subscribe(), 0);
        loop {
            // Evictions wait for a new record, so that does not wait for the period.
            _ = tokio::time::timeout(self.election.retry_period, revisions.changed()).await;
            let revision = revisions.borrow_and_update().clone();
            let renewed = match self.read().await {
                Ok(Some(lease)) if holder(&lease) == self.identity => {
                    self.renew_with(shared, lease, revision.as_ref()).await
                }
                Ok(_) => {
                    shared.gate.close();
                    return Error::LeaseLost;
                }
                Err(failure) => Err(failure),
            };
            // A record that was not written goes with the next renewal, and holds up nothing.
            if let Some(Revision { number, .. }) = revision.filter(|it| it.number > answered) {
                answered = number;
                shared.tell(Input::Recorded(number));
            }
            if let Err(failure) = renewed {
                warn!(%failure, "cannot renew the Lease");
                tokio::time::sleep(failure.retry_after()).await;
            }
        }
    }

    /// Lets the next replica lead at once. The gate must be closed.
    pub async fn release(&self, shared: &Shared) -> Result<(), Failure> {
        if let Some(mut lease) = self.read().await?
            && holder(&lease) == self.identity
        {
            lease.spec.get_or_insert_default().holder_identity = None;
            let revision = shared.record.borrow().clone();
            match self.write(annotated(&lease, revision.as_ref())).await {
                Err(failure) if self.is_refusal(&failure) => self.write(lease).await?,
                written => written?,
            };
        }
        Ok(())
    }

    /// A policy that refuses the record must not cost the Lease.
    async fn renew_with(
        &self,
        shared: &Shared,
        lease: Lease,
        revision: Option<&Revision>,
    ) -> Result<(), Failure> {
        let wanted = annotated(&lease, revision);
        let differs = wanted != lease;
        match self.renew(shared, wanted).await {
            Err(failure) if differs && self.is_refusal(&failure) => {
                warn!(%failure, "cannot keep the record of demand");
                self.renew(shared, lease).await
            }
            renewed => renewed,
        }
    }

    async fn renew(&self, shared: &Shared, mut lease: Lease) -> Result<(), Failure> {
        let seconds = self.election.duration.as_millis().div_ceil(1000);
        let spec = lease.spec.get_or_insert_default();
        spec.lease_duration_seconds = Some(seconds.try_into().unwrap_or(i32::MAX));
        spec.renew_time = Some(MicroTime(jiff::Timestamp::now()));
        let sent = Instant::now();
        self.write(lease).await?;
        shared.gate.lead_until(sent + self.election.renew_deadline);
        Ok(())
    }

    fn is_refusal(&self, failure: &Failure) -> bool {
        outcome::of(&self.path(), failure) == Some(Outcome::Refused)
    }

    fn path(&self) -> String {
        format!("{}/{}", self.leases, self.election.name)
    }

    async fn read(&self) -> Result<Option<Lease>, Failure> {
        match self.server.send(&self.path(), Request::Get).await {
            Err(failure) if failure.code() == Some(404) => Ok(None),
            reply => reply.map(Some),
        }
    }

    async fn write(&self, mut lease: Lease) -> Result<Lease, Failure> {
        if lease.metadata.resource_version.is_some() {
            return self.server.send(&self.path(), Request::Put(&json!(lease))).await;
        }
        lease.metadata.name = Some(self.election.name.clone());
        self.server.send(&self.leases, Request::Post(&json!(lease))).await
    }
}

/// Since when a candidate has seen the Lease unchanged.
struct Watched {
    version: Option<String>,
    since: Instant,
}

fn annotated(lease: &Lease, revision: Option<&Revision>) -> Lease {
    let mut lease = lease.clone();
    let annotations = &mut lease.metadata.annotations;
    match revision.map(|revision| revision.text.as_str()) {
        None => {}
        Some("") => annotations.iter_mut().for_each(|all| _ = all.remove(RECORD)),
        Some(text) => _ = annotations.get_or_insert_default().insert(RECORD.into(), text.into()),
    }
    lease
}

fn holder(lease: &Lease) -> &str {
    lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default()
}
