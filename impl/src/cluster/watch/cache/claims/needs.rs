//! What its claims add to a pod: requests by device class, and what placement has to find.

use std::sync::Arc;

use quiesce_api::kubernetes::{ClaimLink, Links};
use quiesce_api::{DeviceNeed, DeviceSpec, Phase, Pod, Resources};

use crate::cluster::watch::cache::Cache;

impl Cache {
    /// The pod with what its claims add. `known` is what the engine was last told of it.
    pub(in crate::cluster::watch::cache) fn with_devices(
        &self,
        mut pod: Arc<Pod>,
        links: &Links,
        known: Option<&Arc<Pod>>,
    ) -> Arc<Pod> {
        if links.claims.is_empty() && pod.constraints.devices.is_empty() {
            return pod;
        }
        let is_active = pod.phase == Phase::Active && !pod.terminating;
        let waits = is_active && pod.node.is_none();
        let (mut charge, mut needs, mut unsupported) = (Resources::NONE, Vec::new(), None);
        let mut is_forgotten = false;
        for link in &links.claims {
            let field = |field: &str| format!("{field} of resource claim {}", link.entry).into();
            let spec = match self.spec(link) {
                Some(Ok(spec)) => spec.clone(),
                Some(Err(it)) => {
                    unsupported.get_or_insert_with(|| field(it));
                    continue;
                }
                None => {
                    is_forgotten = true;
                    Arc::default()
                }
            };
            let (counted, evasion) = self.charge(&pod, &spec);
            unsupported = unsupported.or(evasion.as_deref().map(field));
            let is_payer = self.payer_of(link).is_some_and(|(payer, _)| payer.uid == pod.uid);
            if is_payer || link.template.is_some() {
                charge += &counted;
            }
            if links.served && waits {
                needs.push(self.need(&pod, links, link, spec));
            } else if links.served && is_active && is_payer {
                // The claims of a bound pod have their devices. They say all but who is charged.
                let (shared, payer) = (link.claim.clone(), Some(pod.uid.clone()));
                needs.push(DeviceNeed { shared, spec, payer, waits: None });
            }
        }

        let it = Arc::make_mut(&mut pod);
        // A claim and its template can go before the pod does.
        if let Some(known) = known.filter(|_| is_forgotten && !waits) {
            charge = known.requests.clone();
            charge -= &it.requests;
        }
        it.requests += &charge;
        let constraints = Arc::make_mut(&mut it.constraints);
        constraints.devices = needs;
        if links.served && waits {
            constraints.unsupported = constraints.unsupported.take().or(unsupported);
            it.device_claims =
                links.claims.iter().map(|it| it.claim.clone().unwrap_or_default()).collect();
        }
        // Most writes to a claim change nothing here, and the engine's copy then stays the only one.
        known.filter(|known| **known == pod).map_or(pod, Arc::clone)
    }

    fn need(
        &self,
        pod: &Pod,
        links: &Links,
        link: &ClaimLink,
        spec: Arc<DeviceSpec>,
    ) -> DeviceNeed {
        let claim = link.claim.as_ref().and_then(|name| self.claim(name));
        let allocation = claim.and_then(|(_, claim)| claim.allocation.as_ref());
        let is_own = link.template.is_some();
        let mut classes = spec.requests.iter().flatten().map(|it| &it.class);
        let missing_class =
            classes.find(|class| allocation.is_none() && self.device_class(class).is_none());
        let payer = self.payer_of(link).map(|(payer, _)| &payer.uid);
        let is_paid = allocation.zip(payer).is_some_and(|(it, payer)| it.users.contains(payer));
        // Pods with claims of their own wait alike, whatever those are called.
        let name = link.claim.as_ref().filter(|_| !is_own).unwrap_or(&link.entry);
        let waits = match (claim, &link.template) {
            (None, Some(template)) => Some(format!("is not made yet from template {template}")),
            (None, None) => Some("does not exist".into()),
            (Some((_, claim)), _) if claim.deleting => Some("is being deleted".into()),
            (Some((entry, _)), Some(_))
                if entry.owner.as_ref().is_none_or(|it| it.uid != pod.uid) =>
            {
                Some("belongs to another pod".into())
            }
            _ => (missing_class
                .map(|class| format!("names device class {class}, which does not exist")))
            .or_else(|| {
                let payer = self.awaited_payer(pod, links, link).filter(|_| !is_paid)?;
                Some(format!("is charged to pod {}, which starts first", payer.name))
            }),
        };
        // Somebody else has chosen the devices of a claim that is kept, and they stay.
        let is_shared = !is_own || allocation.is_some_and(|it| it.kept);
        let payer = payer.filter(|it| **it == pod.uid || !is_paid);
        DeviceNeed {
            payer: payer.filter(|_| is_shared).cloned(),
            shared: link.claim.clone().filter(|_| is_shared),
            spec,
            waits: waits.map(|why| format!("resource claim {name} {why}").into()),
        }
    }
}
