//! A folder of configurations, each with its prediction and its trace.

use std::fs;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};
use quiesce_api::manifest::{Dialect, Manifests, Source};
use quiesce_api::{Quantity, ResourceName, Resources};
use quiesce_conformance::{History, Production, Trace};
use quiesce_model::analysis::{self, Evictions, Finding, Request, Rules};
use quiesce_model::scenario::{Arrival, Change};
use quiesce_model::{Options, Property, Verdict};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::draw::{Dice, Feature};

const VERSION: u32 = 1;
const MOST_DRAWS: usize = 5000;
const MOST_STATES: usize = 300_000;

#[derive(Serialize, Deserialize)]
pub struct Sample {
    version: u32,
    rules: String,
    seed: u64,
    /// How many configurations were drawn to find the cases.
    pub drawn: usize,
    /// How many of those were left out, as inconclusive with no loop to show.
    pub undecided: usize,
    pub cases: Vec<Case>,
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    pub prediction: Prediction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Prediction {
    /// A violation: the loop lasted in every simulated run with the trace's timing.
    SteadyLoop,
    /// Any other loop, for which the verdict is inconclusive.
    FragileLoop,
    Clean,
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).into_diagnostic().wrap_err_with(|| path.display().to_string())
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).into_diagnostic().wrap_err_with(|| path.display().to_string())
}

impl Sample {
    /// Keeps the first configurations drawn of each kind, whatever their loops are like. A clean
    /// one counts only if it can evict, since the others would pass under any rules. The fragile
    /// loops that are met on the way are kept too, beyond the count.
    pub fn draw(
        folder: &Path,
        rules: Rules,
        config: &Path,
        seed: u64,
        count: usize,
        features: &[Feature],
    ) -> Result<()> {
        fs::create_dir(folder).into_diagnostic().wrap_err_with(|| folder.display().to_string())?;
        let config = Source { name: config.display().to_string(), text: read(config)? };
        write(&folder.join("config.yaml"), &config.text)?;
        let mut options = Options::default();
        (options.cross_check, options.most_states) = (false, MOST_STATES);
        let mut request = Request::new(rules);
        request.makes_up = false;
        let (version, cases, folder) = (VERSION, Vec::new(), folder.to_owned());
        let mut sample =
            Self { version, rules: rules.to_string(), seed, drawn: 0, undecided: 0, cases, folder };
        let (mut loops, mut clean, mut fragile) = (Vec::new(), Vec::new(), Vec::new());
        while sample.drawn < MOST_DRAWS
            && (loops.len() < count / 2 || loops.len() + clean.len() < count)
        {
            sample.drawn += 1;
            // Each draw has its own stream, so that a change of the rules moves no other case.
            let mut dice = Dice(ChaCha8Rng::seed_from_u64(seed));
            dice.0.set_stream(sample.drawn as u64);
            let items = match rules.dialect() {
                Dialect::Kueue => dice.kueue(features),
                _ => dice.volcano(&config.text),
            };
            let name = format!("case-{}", sample.drawn);
            let text = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
            let sources = [config.clone(), Source { name: name.clone(), text: text.clone() }];
            let manifests = Manifests::read(&sources).into_diagnostic()?;
            match analysis::search_without_lag(&manifests, rules).into_diagnostic()? {
                Evictions::MaybeEndless if loops.len() < count / 2 => {}
                Evictions::Finite if clean.len() < count => {}
                _ => continue,
            }
            let review = analysis::review(&manifests, &request, &Production::new(), &options);
            let finding = &review.into_diagnostic()?.findings[0];
            let Some(prediction) = predict(finding)? else {
                sample.undecided += 1;
                continue;
            };
            let mut trace = Trace::from_finding(finding, &manifests, rules)
                .ok_or_else(|| miette!("{name} has no trace"))?;
            trace.scenario.name.clone_from(&name);
            if prediction == Prediction::Clean {
                time_at_random(&mut trace, rules, &mut dice);
                if features.contains(&Feature::Topology) {
                    split_node(&mut trace, &mut dice);
                }
            }
            if rules.dialect() != Dialect::Kueue {
                dice.stage_volcano(&manifests, &mut trace);
            }
            let kind = match prediction {
                Prediction::SteadyLoop => &mut loops,
                Prediction::FragileLoop => &mut fragile,
                Prediction::Clean => &mut clean,
            };
            kind.push((Case { name, prediction }, text, trace));
        }
        for (case, manifests, trace) in loops.into_iter().chain(clean).take(count).chain(fragile) {
            write(&sample.file(&case, "manifests"), &manifests)?;
            write(&sample.file(&case, "trace"), &trace.to_json())?;
            sample.cases.push(case);
        }
        write(&sample.folder.join("sample.json"), &format!("{:#}\n", json!(sample)))
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let sample: Self =
            serde_json::from_str(&read(&folder.join("sample.json"))?).into_diagnostic()?;
        if sample.version != VERSION {
            bail!("{}: the sample is of version {}", folder.display(), sample.version);
        }
        Ok(Self { folder: folder.to_owned(), ..sample })
    }

    pub fn rules(&self) -> Result<Rules> {
        self.rules.parse().map_err(|cause| miette!("{cause}"))
    }

    pub fn file(&self, case: &Case, kind: &str) -> PathBuf {
        self.folder.join(format!("{}.{kind}.json", case.name))
    }

    /// The folder for `quiesce conform --save`, and the history that it leaves there.
    pub fn attempt(&self, case: &Case, number: usize) -> (PathBuf, PathBuf) {
        let folder = self.folder.join(format!("attempt-{number}"));
        let history = folder.join(format!("histories/{}.json", case.name));
        (folder, history)
    }

    /// The histories of a case's attempts so far.
    pub fn histories(&self, case: &Case) -> Result<Vec<History>> {
        let paths =
            (1..).map(|number| self.attempt(case, number).1).take_while(|path| path.exists());
        paths.map(|path| History::parse(&read(&path)?).into_diagnostic()).collect()
    }

    pub fn manifests(&self, case: &Case) -> Result<Manifests> {
        let paths = [self.folder.join("config.yaml"), self.file(case, "manifests")];
        Source::load(&paths).and_then(|sources| Manifests::read(&sources)).into_diagnostic()
    }
}

fn predict(finding: &Finding) -> Result<Option<Prediction>> {
    Ok(match (&finding.verdict, finding.search.as_ref().map(|report| &report.verdict)) {
        (Verdict::Holds, _) => Some(Prediction::Clean),
        (answer, Some(Verdict::Violated(found))) => match answer {
            _ if found.violation.property != Property::NoLivelock => bail!("{found}"),
            Verdict::Violated(()) => Some(Prediction::SteadyLoop),
            _ => Some(Prediction::FragileLoop),
        },
        _ => None,
    })
}

/// A pass holds for any timing, so each is put to another.
fn time_at_random(trace: &mut Trace, rules: Rules, dice: &mut Dice) {
    let (scenario, staging) = (&mut trace.scenario, trace.cluster.get_or_insert_default());
    if rules.dialect() != Dialect::Kueue {
        scenario.queues.shuffle(&mut dice.0);
    }
    scenario.gangs.shuffle(&mut dice.0);
    for gang in &mut scenario.gangs {
        gang.arrives = Arrival::AtStart;
        scenario.script.push(Change::Submit(gang.name.clone()));
        staging.exit_ms.insert(gang.name.clone(), dice.pick(&[0, 300, 700, 1300, 2300]));
        if rules.dialect() != Dialect::Kueue {
            staging.gap_ms.insert(gang.name.clone(), dice.pick(&[0, 0, 1000]));
        }
    }
}

/// A pass holds for any nodes, so the one that stands for the quota becomes two. The test bed then
/// gives Kueue a topology. The first keeps room for any one workload, or few would ever evict.
fn split_node(trace: &mut Trace, dice: &mut Dice) {
    let mut largest = Resources::NONE;
    for gang in &trace.scenario.gangs {
        largest.raise_to(&gang.members[0].requests);
    }
    let nodes = &mut trace.scenario.nodes;
    let mut second = nodes[0].clone();
    let quarters = dice.pick(&[1, 2]);
    let part = |(name, all): (&ResourceName, Quantity)| match *name == ResourceName::PODS {
        true => (name.clone(), Quantity(0)),
        false => {
            let spare = all.saturating_sub(largest.get(name));
            (name.clone(), spare.min(Quantity(all.0 * quarters / 4)))
        }
    };
    let pods = second.allocatable.get(&ResourceName::PODS);
    (second.name, second.allocatable) =
        ("spare".into(), second.allocatable.iter().map(part).collect());
    nodes[0].allocatable -= &second.allocatable;
    second.allocatable.set(&ResourceName::PODS, pods);
    nodes.push(second);
}
