//! Imposes an order on the UIDs of Workloads, by which Kueue breaks ties.
//!
//! The API server draws UIDs at random. So each gang in the order gets a part of their range, and
//! its Job is created outside of any queue, over and over, until its Workload's UID falls there.

use kube::ResourceExt;
use quiesce_api::GangId;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::TestBed;
use crate::live::Error;
use crate::live::api::{Address, RETRY};
use crate::live::kueue::{QUEUE_NAME, WORKLOAD, workloads_of};

/// No LocalQueue has this name.
const NOWHERE: &str = "zz-nowhere";

impl TestBed {
    pub(super) async fn put_job(
        &mut self,
        gang: &GangId,
        address: &Address,
        mut body: Value,
    ) -> Result<(), Error> {
        let (order, patience) = (self.kueue.uid_order.clone(), self.patience);
        let Some(rank) = order.iter().position(|other| other == gang) else {
            return self.put(address, body).await;
        };
        let queue = std::mem::replace(&mut body["metadata"]["labels"][QUEUE_NAME], NOWHERE.into());
        let draw = async {
            loop {
                self.put(address, body.clone()).await?;
                if part_of_range(&self.workload_uid(address).await?, order.len()) == Some(rank) {
                    return Ok::<_, Error>(());
                }
                self.remove(address).await?;
            }
        };
        let what = "no Workload got a UID in the trace's order".to_owned();
        timeout(patience, draw).await.map_err(|_| Error::Timeout { what, patience })??;
        self.put(address, json!({"metadata": {"labels": {QUEUE_NAME: queue}}})).await
    }

    /// Waits until Kueue has given the Job a Workload.
    async fn workload_uid(&self, job: &Address) -> Result<String, Error> {
        let failed = |error| job.failed("read the Workload of", error);
        let owner = job.api(&self.client).get(&job.name).await.map_err(failed)?;
        let owned = workloads_of(&owner.uid().unwrap_or_default());
        let api = WORKLOAD.api(&self.client, job.namespace.as_deref());
        loop {
            match api.list(&owned).await.map_err(failed)?.iter().find_map(ResourceExt::uid) {
                Some(uid) => return Ok(uid),
                None => sleep(RETRY).await,
            }
        }
    }
}

/// In which of so many equal parts of their range a UID falls.
fn part_of_range(uid: &str, parts: usize) -> Option<usize> {
    Some((usize::from_str_radix(uid.get(..4)?, 16).ok()? * parts) >> 16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_ascend_with_the_uids_and_cover_them_all() {
        let uids = ["00000000-", "5555ffff-", "55560000-", "aaab0000-", "ffffffff-", "x"];
        let parts = [Some(0), Some(0), Some(1), Some(2), Some(2), None];
        assert_eq!(uids.map(|uid| part_of_range(uid, 3)), parts);
    }
}
