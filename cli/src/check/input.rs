//! What `check` and `explore` are pointed at.

use std::fmt;
use std::path::PathBuf;

use miette::{IntoDiagnostic, Result, bail, miette};
use quiesce_api::manifest::{Manifests, Origin, Source, own_ancestor};
use quiesce_model::analysis::Rules;
use quiesce_model::{Scenario, suite};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};

#[derive(Clone, clap::Args)]
pub struct Selection {
    /// Manifests or scenario files: files, folders, or `-` for standard input. Without any, the
    /// built-in scenarios.
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[arg(long, help = rules_help())]
    rules: Option<Rules>,
    /// Only this built-in scenario.
    #[arg(long, value_name = "NAME", conflicts_with_all = ["paths", "kubeconfig"])]
    scenario: Option<String>,
    /// Also read the objects of this cluster. Nothing is written to it.
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

pub enum Input {
    Scenarios(Vec<Scenario>),
    Manifests(Box<Manifests>, Rules),
}

impl Selection {
    pub fn read(&self, with_workloads: bool) -> Result<Input> {
        let mut sources = Source::load(&self.paths).into_diagnostic()?;
        if let Some(kubeconfig) = &self.kubeconfig {
            sources.extend(crate::cluster::export(kubeconfig, with_workloads)?);
        }
        let (scenarios, others): (Vec<_>, Vec<_>) = sources.into_iter().partition(is_scenario);
        if others.is_empty() {
            if let Some(rules) = self.rules.filter(|rules| *rules != Rules::QUIESCE) {
                bail!(
                    "the rules {rules} need manifests: a scenario does not configure that scheduler"
                );
            }
            let scenarios = if scenarios.is_empty() {
                self.built_in()
            } else {
                scenarios.iter().map(parse).collect()
            };
            return scenarios.map(Input::Scenarios);
        }
        if let Some(scenario) = scenarios.first() {
            bail!("{}: a scenario cannot be checked together with manifests", scenario.name);
        }
        let mut manifests = Manifests::read(&others).into_diagnostic()?;
        let rules = self.rules.map_or_else(|| self.choose_rules(&manifests), Ok)?;
        if !with_workloads {
            manifests.forget_workloads();
        }
        Ok(Input::Manifests(Box::new(manifests), rules))
    }

    fn built_in(&self) -> Result<Vec<Scenario>> {
        let mut scenarios = suite();
        let Some(name) = &self.scenario else { return Ok(scenarios) };
        let Some(at) = scenarios.iter().position(|scenario| scenario.name == *name) else {
            let names: Vec<_> = scenarios.iter().map(|scenario| scenario.name.as_str()).collect();
            bail!("there is no built-in scenario {name}; there are {}", names.join(", "));
        };
        Ok(vec![scenarios.swap_remove(at)])
    }

    fn choose_rules(&self, manifests: &Manifests) -> Result<Rules> {
        let has_rules = |dialect| Rules::all().any(|rules| rules.dialect() == dialect);
        let without_rules = manifests.unread.iter().find_map(|unread| {
            unread.dialect.filter(|dialect| !has_rules(*dialect)).map(|dialect| (unread, dialect))
        });
        match (Rules::suited_to(manifests).as_slice(), without_rules) {
            ([rules], _) => Ok(*rules),
            ([], Some((unread, scheduler))) => bail!(
                "{}: {} belongs to {scheduler}, whose rules are not modelled",
                unread.origin,
                unread.setting
            ),
            ([], None) => {
                let unread = manifests.unread.first();
                let hint = unread.map(|it| format!("; not read: {}: {}", it.origin, it.setting));
                let given: Vec<_> = self
                    .paths
                    .iter()
                    .chain(&self.kubeconfig)
                    .map(|path| path.to_string_lossy())
                    .collect();
                bail!(
                    "{}: no queue, workload or configuration of {} was found{}",
                    given.join(", "),
                    one_of(Rules::newest().map(Rules::dialect)),
                    hint.unwrap_or_default()
                )
            }
            (several, _) => {
                let names: Vec<_> = several.iter().map(|rules| rules.name()).collect();
                bail!(
                    "the input has objects of several schedulers: choose --rules {}",
                    names.join(" or ")
                )
            }
        }
    }
}

fn rules_help() -> String {
    let names = one_of(Rules::all());
    format!(
        "Whose rules: {names}. By default, the newest of the scheduler that the objects belong to"
    )
}

/// Reads as `a, b or c`.
fn one_of(names: impl Iterator<Item = impl ToString>) -> String {
    let mut names: Vec<_> = names.map(|name| name.to_string()).collect();
    let last = names.pop().unwrap_or_default();
    format!("{} or {last}", names.join(", "))
}

/// A scenario is one document with `gangs`, which no Kubernetes object has at its top. If the
/// text breaks off or passes a limit before that key, the keys so far decide.
fn is_scenario(source: &Source) -> bool {
    let mut keys = Vec::new();
    let is_whole = source.text.contains("gangs")
        && serde_saphyr::with_deserializer_from_str(&source.text, |text| {
            text.deserialize_map(TopKeys(&mut keys))
        })
        .is_ok();
    let has = |key: &str| keys.iter().any(|it| it == key);
    !has("kind") && (has("gangs") || !is_whole && has("version") && (has("nodes") || has("queues")))
}

/// Notes the keys of a map as they are read, up to `gangs`.
struct TopKeys<'a>(&'a mut Vec<String>);

impl<'de> Visitor<'de> for TopKeys<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let is_decisive = key == "gangs" || key == "kind";
            self.0.push(key);
            if is_decisive {
                break;
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

fn parse(source: &Source) -> Result<Scenario> {
    let file = Origin::file(&source.name);
    let scenario = Scenario::parse(&source.text)
        .map_err(|error| miette!("{}: {error}", Origin { line: error.line, ..file.clone() }))?;
    let parents = scenario.queues.iter().filter_map(|it| Some((&it.name, it.parent.as_ref()?)));
    match own_ancestor(parents) {
        Some(queue) => bail!("{file}: queue {queue}: its parents form a cycle"),
        None => Ok(scenario),
    }
}
