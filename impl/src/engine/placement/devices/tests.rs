//! The engine on seeded clusters whose claims get real devices and give them back late.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{
    Action, DeviceClaim, DeviceSlice, Event, Key, Kind, Node, NodeName, Object, Place, Pod,
    Scheduler, Text, Uid,
};
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, from_value, json};

use crate::Engine;

const SEEDS: u64 = 100;
/// A cluster that has not come to rest after so many steps never will.
const MOST_STEPS: usize = 1000;

#[derive(Default)]
struct World {
    engine: Engine,
    nodes: BTreeMap<NodeName, Arc<Node>>,
    pods: BTreeMap<Uid, Pod>,
    claims: BTreeMap<Text, DeviceClaim>,
    /// Pods that are still to be created, replacements among them.
    coming: Vec<Pod>,
    evictions: usize,
    given_up: usize,
}

fn slice(rng: &mut ChaCha8Rng, name: &str, size: usize) -> DeviceSlice {
    let device = |at| {
        let classes = &["gpu", "h100"][..rng.random_range(1..3)];
        let attributes = json!({"d/numa": {"int": rng.random_range(0..2)}});
        json!({"id": format!("d/{name}/{at}"), "classes": classes, "attributes": attributes})
    };
    from_value(json!({"name": name, "devices": Vec::from_iter((0..size).map(device))})).unwrap()
}

fn gang(rng: &mut ChaCha8Rng, name: &str) -> Vec<Pod> {
    let (class, count) = (*["gpu", "h100"].choose(rng).unwrap(), rng.random_range(1..3));
    let selectors = rng.random_bool(0.3).then_some("device.attributes['d'].numa == 0");
    let request = json!({"class": class, "count": count, "selectors": Vec::from_iter(selectors)});
    let matches = rng.random_bool(0.3).then(|| json!({"attribute": "d/numa"}));
    let spec = json!({"requests": [[request]], "matches": Vec::from_iter(matches)});
    let shared = rng.random_bool(0.25).then(|| format!("n/{name}"));
    let (size, priority) = (rng.random_range(1..3), rng.random_range(0..3));
    let member = |at| {
        let mut requests = json!({"cpu": 1});
        if shared.is_none() || at == 0 {
            requests[format!("deviceclass/{class}")] = count.into();
        }
        json!({
            "name": format!("n/{name}-{at}"),
            "uid": format!("{name}-{at}"),
            "membership": {"type": "labelled", "gang": format!("n/{name}"), "queue": "default", "min": size},
            "priority": priority,
            "requests": requests,
            "constraints": {"devices": [{"shared": shared, "spec": spec}]},
        })
    };
    from_value(Value::from_iter((0..size).map(member))).unwrap()
}

impl World {
    fn new(rng: &mut ChaCha8Rng) -> Self {
        let mut world = Self::default();
        let size = rng.random_range(0..4);
        let network = Arc::new(DeviceSlice { networked: true, ..slice(rng, "net", size) });
        for name in ["a", "b", "c"] {
            let mut node: Node =
                from_value(json!({"name": name, "allocatable": {"cpu": 3}})).unwrap();
            let mut own = slice(rng, name, 3);
            let by_name = json!({"key": "metadata.name", "operator": "In", "values": [name]});
            own.nodes = from_value(json!({"fields": [by_name]})).unwrap();
            node.devices = vec![Arc::new(own), network.clone()];
            for slice in &node.devices {
                node.allocatable += &slice.offers();
            }
            world.nodes.insert(name.into(), Arc::new(node));
        }
        for kind in Kind::REQUIRED {
            let nodes = world.nodes.values().filter(|_| kind == Kind::Node);
            world.engine.handle(&Event::Listed {
                kind,
                objects: nodes.cloned().map(Object::Node).collect(),
            });
        }
        world.coming = (0..8).flat_map(|at| gang(rng, &format!("g{at}"))).collect();
        world
    }

    fn put(&mut self, pod: Pod) {
        self.engine.handle(&Event::Seen { object: Object::Pod(Arc::new(pod.clone())) });
        self.pods.insert(pod.uid.clone(), pod);
    }

    fn put_claim(&mut self, claim: DeviceClaim) {
        self.engine.handle(&Event::Seen { object: Object::DeviceClaim(Arc::new(claim.clone())) });
        self.claims.insert(claim.name.clone(), claim);
    }

    /// Lets a pod appear or go, or a claim be deallocated. Tells whether there was one.
    fn step(&mut self, rng: &mut ChaCha8Rng) -> bool {
        let leaving = self.pods.values().filter(|pod| pod.terminating).choose(rng).cloned();
        let is_unused = |it: &&DeviceClaim| it.users.iter().all(|uid| !self.pods.contains_key(uid));
        let unused = self.claims.values().filter(is_unused).choose(rng).map(|it| it.name.clone());
        let possible = [!self.coming.is_empty(), leaving.is_some(), unused.is_some()];
        match ((0..3).filter(|at| possible[*at]).choose(rng), leaving, unused) {
            (Some(0), ..) => {
                let mut pod = self.coming.remove(0);
                let shared = pod.constraints.devices[0].shared.clone();
                pod.device_claims = vec![shared.unwrap_or(format!("n/{}", pod.uid).into())];
                self.put(pod);
            }
            (Some(1), Some(pod), _) => {
                self.pods.remove(&pod.uid);
                self.engine.handle(&Event::Gone { key: Key::Pod(pod.reference()) });
                let uid = Uid::new(format!("{}'", pod.uid));
                self.coming.push(Pod { uid, node: None, terminating: false, ..pod });
            }
            (Some(2), _, Some(name)) => {
                self.claims.remove(&name);
                self.engine.handle(&Event::Gone { key: Key::DeviceClaim(name) });
            }
            _ => return false,
        }
        true
    }

    fn decide(&mut self) {
        while self.engine.has_work() {
            for action in self.engine.poll() {
                match action {
                    Action::Bind { places } => self.bind(&places),
                    Action::Unclaim { .. } => self.given_up += 1,
                    Action::Claim { victims, .. } => {
                        self.evictions += victims.len();
                        for victim in victims {
                            self.put(Pod {
                                terminating: true,
                                ..self.pods[&victim.pod.uid].clone()
                            });
                        }
                    }
                    _ => {}
                }
            }
            assert_eq!(self.engine.miscount(), None);
        }
    }

    fn bind(&mut self, places: &[Place]) {
        for new in self.engine.allocate(places).expect("what is bound has devices") {
            let devices = new.requests.into_iter().flat_map(|(_, devices)| devices).collect();
            let nodes = new.nodes.map(|term| vec![term]);
            let claim = DeviceClaim { name: new.claim, devices, nodes, ..DeviceClaim::default() };
            assert!(self.claims.values().all(|it| it.devices.is_disjoint(&claim.devices)));
            assert!(self.claims.insert(claim.name.clone(), claim).is_none());
        }
        for Place { pod, node } in places {
            let pod = Pod { node: Some(node.clone()), ..self.pods[&pod.uid].clone() };
            let mut claim = self.claims[&pod.device_claims[0]].clone();
            self.assert_serves(&claim, &pod, &self.nodes[node]);
            claim.users.insert(pod.uid.clone());
            self.put_claim(claim);
            self.put(pod);
        }
    }

    fn assert_serves(&self, claim: &DeviceClaim, pod: &Pod, node: &Node) {
        let spec = &pod.constraints.devices[0].spec;
        let request = &spec.requests[0][0];
        let reached = node.devices.iter().flat_map(|slice| &slice.devices);
        let given: Vec<_> = reached.filter(|it| claim.devices.contains(&it.id)).collect();
        assert_eq!(Some(given.len() as u32), request.count);
        assert!(given.iter().all(|device| device.classes.contains(&request.class)));
        let numa: BTreeSet<_> =
            given.iter().map(|it| json!(it.attributes["d/numa"])["int"].as_i64()).collect();
        assert!(spec.matches.is_empty() || numa.len() == 1);
        assert!(request.selectors.is_empty() || numa == [Some(0)].into());
    }
}

#[test]
fn no_device_is_given_twice_no_claimant_loses_its_devices_and_evictions_stop() {
    let mut evictions = 0;
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let mut world = World::new(rng);
        let rests = (0..MOST_STEPS).any(|_| {
            world.decide();
            !world.step(rng)
        });
        assert!(rests, "it does not come to rest");
        assert_eq!((world.given_up, world.engine.claimed()), (0, Vec::new()));
        evictions += world.evictions;
    }
    assert!(evictions > SEEDS as usize, "only {evictions} evictions");
}
