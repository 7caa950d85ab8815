//! Both sides judge the same clusters and moves, and must say the same.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Action, Event, Kind, Object};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde::Deserialize;
use serde_json::Value;

use crate::reference::Defect;
use crate::spec::cache::Cache;
use crate::spec::differential::{cluster, encoding, moves, oracle};
use crate::spec::gang::Gang;
use crate::spec::placement::held_room::pods_of;
use crate::spec::property::actions::Scope;
use crate::spec::property::clause::Clause;

/// The defects that escape a clause of the rule by misreading objects.
const MISREADINGS: [Defect; 8] = [
    Defect::TrustsStaleBudgets,
    Defect::IgnoresExclusion,
    Defect::IgnoresTerminating,
    Defect::WaitsForStuckVictim,
    Defect::EvictsSinglePods,
    Defect::InheritsGuarantees,
    Defect::MergesPools,
    Defect::IgnoresPoolLimits,
];

/// Only the first clusters are also misread, and ranked after each move, since that costs far more.
const THOROUGH_CLUSTERS: u64 = 2_000;

/// The clauses that Lean has under the same name. It also has `pending`, for all that must hold of
/// the pods before anything else is asked, and `desiredHealthy`, which here is part of `Budget`.
const SHARED: [(Clause, &str); 25] = [
    (Clause::Open, "open"),
    (Clause::Minimum, "minimum"),
    (Clause::Suits, "suits"),
    (Clause::Pool, "pool"),
    (Clause::Fits, "fits"),
    (Clause::Limit, "limit"),
    (Clause::Reserved, "reserved"),
    (Clause::Claimed, "claimed"),
    (Clause::Starving, "starving"),
    (Clause::Declared, "declared"),
    (Clause::Placed, "placed"),
    (Clause::WholeGang, "wholeGang"),
    (Clause::Suffices, "suffices"),
    (Clause::NoneToSpare, "noneToSpare"),
    (Clause::Outranks, "outranks"),
    (Clause::Guarantee, "guarantee"),
    (Clause::Share, "share"),
    (Clause::Reclaimable, "reclaimable"),
    (Clause::Standing, "standing"),
    (Clause::Priority, "priority"),
    (Clause::Displaces, "displaces"),
    (Clause::Unprotected, "unprotected"),
    (Clause::MayEvict, "mayEvict"),
    (Clause::Budget, "budget"),
    (Clause::OneBudget, "oneBudget"),
];

/// The name that Lean has for a clause, unless it leaves the clause out.
fn lean_name(clause: Clause) -> Option<&'static str> {
    match clause {
        Clause::Alive | Clause::Unbound | Clause::OneGang => Some("pending"),
        // A victim that is leaving already also breaks `Placed`.
        Clause::Once => Some("placed"),
        Clause::Promised => Some("reserved"),
        _ => SHARED.iter().find(|(shared, _)| *shared == clause).map(|(_, name)| *name),
    }
}

fn broken(cache: &Cache, action: &Action) -> Vec<Clause> {
    cache.breaches(action, Scope::All).iter().map(|breach| breach.clause).collect()
}

/// The cache once it has been sent its objects again, and the defect has misread some.
fn misread(cache: &Cache, defect: Defect) -> Cache {
    let queues = cache.queues.values().cloned().map(Object::Queue).collect();
    let groups = cache.groups.values().cloned().map(Object::Group);
    let budgets = cache.budgets.values().cloned().map(Object::Budget);
    let pods = cache.pods.values().map(|cached| Object::Pod(cached.pod.clone()));
    let seen = groups.chain(budgets).chain(pods).map(|object| Event::Seen { object });
    let mut after = cache.clone();
    for event in seen.chain([Event::Listed { kind: Kind::Queue, objects: queues }]) {
        let misread = defect.misread(&event);
        if misread != event {
            after.handle(&misread);
        }
    }
    after
}

/// The number of each gang that may be evicted for nobody, and whether its budgets allow that now.
/// Lean lets any partial gang be released, which is more than `FailedStart` does.
fn releases(cache: &Cache) -> Vec<(usize, bool)> {
    let release = |(number, gang): (usize, &Gang)| {
        let pods: Vec<_> = gang.bound().iter().map(|(_, cached)| cached.pod.reference()).collect();
        pods.first()?;
        let mut broken = broken(cache, &Action::Evict { pods, claimant: None });
        broken.retain(|clause| *clause != Clause::FailedStart);
        (!broken.contains(&Clause::Claimant)).then_some((number, broken.is_empty()))
    };
    cache.gangs().iter().enumerate().filter_map(release).collect()
}

/// A start or a claim, and what this specification says of it.
struct Judged {
    action: Action,
    broken: Vec<Clause>,
    /// Whether it is allowed under each of [`MISREADINGS`].
    misread: Vec<bool>,
    /// A gang ahead of it keeps quota. Lean has no line, so it may find a victim to spare here.
    is_in_line: bool,
}

impl Judged {
    fn new(cache: &Cache, action: Action, misread: &[Cache]) -> Self {
        let is_in_line = matches!(&action, Action::Claim { places, .. }
            if !cache.tried_at(places).allowance(&pods_of(places)).is_empty());
        let allows = |cache| Self::new(cache, action.clone(), &[]).verdict(&[]).is_empty();
        let misread = misread.iter().map(allows).collect();
        Self { broken: broken(cache, &action), action, misread, is_in_line }
    }

    /// What is compared of the clauses that one side finds broken.
    fn compared<'a>(&self, names: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let mut names: BTreeSet<_> =
            names.map(|name| if name == "desiredHealthy" { "budget" } else { name }).collect();
        // This specification names only the first fault with budgets.
        if names.contains("budget") {
            names.remove("oneBudget");
        }
        if self.is_in_line {
            names.remove("noneToSpare");
        }
        // Each of these leaves no claimant of whom the other clauses could be asked.
        let first = ["pending", "pool", "starving"].into_iter().find(|name| names.contains(name));
        first.map_or(names, |name| BTreeSet::from([name]))
    }

    fn verdict(&self, waived: &[Clause]) -> BTreeSet<&'static str> {
        let heeded = self.broken.iter().filter(|clause| !waived.contains(clause));
        self.compared(heeded.filter_map(|clause| lean_name(*clause)))
    }

    fn kind(&self) -> &'static str {
        match &self.action {
            Action::Claim { victims, .. } if !victims.is_empty() => "claims that evict",
            Action::Claim { .. } => "other claims",
            _ => "starts",
        }
    }
}

struct Case {
    seed: u64,
    question: String,
    standings: Value,
    /// The starts, then the claims.
    moves: Vec<Judged>,
    releases: Vec<(usize, bool)>,
    /// Whether each move, allowed or not, would leave the ranking better (1) or worse (-1).
    gains: Vec<i8>,
}

impl Case {
    fn new(seed: u64) -> Self {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let cache = cluster::sample(rng);
        let actions = moves::sample(&cache, rng);
        let is_thorough = seed < THOROUGH_CLUSTERS;
        let gain = |action| cache.after(action).ranking().cmp(&cache.ranking()) as i8;
        let defects = MISREADINGS.iter().filter(|_| is_thorough);
        let misread: Vec<_> = defects.map(|defect| misread(&cache, *defect)).collect();
        Self {
            seed,
            question: encoding::question(&cache, &actions, is_thorough).to_string(),
            gains: actions.iter().filter(|_| is_thorough).map(gain).collect(),
            standings: encoding::standings(&cache),
            moves: actions
                .into_iter()
                .map(|action| Judged::new(&cache, action, &misread))
                .collect(),
            releases: releases(&cache),
        }
    }
}

#[derive(Deserialize)]
struct Answer {
    standings: Value,
    starts: Vec<Vec<String>>,
    claims: Vec<Vec<String>>,
    releases: Vec<(usize, Vec<String>)>,
    gains: Vec<i8>,
    #[serde(rename = "keepsCharges")]
    keeps_charges: Vec<bool>,
}

/// The defects that waive a clause which Lean has.
fn defects() -> impl Iterator<Item = Defect> {
    let is_shared = |clause: &Clause| lean_name(*clause).is_some();
    Defect::ALL.iter().copied().filter(move |defect| defect.waives().iter().any(is_shared))
}

/// Compares the two sides on one cluster, and counts what the comparison has seen.
fn compare(case: &Case, answer: &Answer, counts: &mut BTreeMap<String, u64>) {
    let Case { seed, question, .. } = case;
    let mut count = |what: String| *counts.entry(what).or_default() += 1;
    assert_eq!(case.standings, answer.standings, "the standings of seed {seed}: {question}");
    for unit in case.standings.as_array().into_iter().flatten() {
        count(format!("units that stand in {}", unit["round"].as_str().unwrap_or("ancestor")));
    }
    assert_eq!(case.moves.len(), answer.starts.len() + answer.claims.len());
    for (judged, lean) in case.moves.iter().zip(answer.starts.iter().chain(&answer.claims)) {
        let lean = judged.compared(lean.iter().map(String::as_str));
        assert_eq!(judged.verdict(&[]), lean, "{:?} of seed {seed}: {question}", judged.action);
        count(format!("{} {}", if lean.is_empty() { "allowed" } else { "refused" }, judged.kind()));
        if judged.is_in_line {
            count("claims in the line, where noneToSpare is not compared".into());
        }
        if let (Some(name), 1) = (lean.first(), lean.len()) {
            count(format!("moves refused for {name} alone"));
        }
        for defect in defects() {
            if judged.verdict(defect.waives()).is_empty() != lean.is_empty() {
                count(format!("disagreements under {defect}"));
            }
        }
        for (defect, is_allowed) in MISREADINGS.iter().zip(&judged.misread) {
            if *is_allowed != lean.is_empty() {
                count(format!("disagreements under {defect}"));
            }
        }
    }
    for (judged, keeps) in case.moves.iter().zip(&answer.keeps_charges) {
        let is_allowed = judged.verdict(&[]).is_empty();
        assert!(*keeps || !is_allowed, "{:?} changes a charge, in seed {seed}", judged.action);
        if is_allowed {
            count(format!("allowed {} among pools", judged.kind()));
        } else if !keeps {
            count("refused moves that change a charge".into());
        }
    }
    assert_eq!(case.gains, answer.gains, "the gains of seed {seed}: {question}");
    for gain in &case.gains {
        count(format!("moves with a gain of {gain}"));
    }
    let releases = answer.releases.iter().map(|(gang, broken)| (*gang, broken.is_empty()));
    assert_eq!(case.releases, Vec::from_iter(releases), "the releases of seed {seed}: {question}");
    for (_, is_allowed) in &case.releases {
        count(format!("{} releases", if *is_allowed { "allowed" } else { "refused" }));
    }
}

#[test]
#[ignore = "needs Lean: run scripts/proof"]
fn lean_agrees_on_standings_and_on_which_moves_are_allowed() {
    let (clusters, mut counts) = (oracle::clusters(), BTreeMap::new());
    let compare = |case: &Case, answer| compare(case, &answer, &mut counts);
    oracle::ask(&[], (0..clusters).map(Case::new), |case| &case.question, compare);

    for (what, count) in &counts {
        println!("{count:>8} {what}");
    }
    let kinds = ["starts", "claims that evict", "other claims", "releases"];
    let rounds = ["guarantee", "ancestor", "fairShare", "spare"];
    let mut expected = Vec::from(rounds.map(|round| format!("units that stand in {round}")));
    expected.extend(kinds.map(|kind| format!("allowed {kind}")));
    expected.extend(kinds.map(|kind| format!("refused {kind}")));
    expected.extend(kinds[..3].iter().map(|kind| format!("allowed {kind} among pools")));
    expected.push("refused moves that change a charge".into());
    expected.extend([-1, 0, 1].map(|gain| format!("moves with a gain of {gain}")));
    // Demand counts every member that exists, so no cache has a claimant without a slot.
    assert!(!counts.contains_key("moves refused for declared alone"));
    let breakable = SHARED.iter().filter(|(clause, _)| *clause != Clause::Declared);
    expected.extend(breakable.map(|(_, name)| format!("moves refused for {name} alone")));
    expected
        .extend(defects().chain(MISREADINGS).map(|defect| format!("disagreements under {defect}")));
    expected.retain(|what| !counts.contains_key(what));
    assert!(expected.is_empty(), "the samples have no {expected:?}");
    println!("Lean and Rust agree on {clusters} clusters");
}
