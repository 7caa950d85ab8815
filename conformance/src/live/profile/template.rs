//! Templates: YAML in which a value may be a Jinja expression.
//!
//! The YAML is read first, and an expression gives one value in it. So nothing that is filled in is
//! ever read as YAML or as a template.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use minijinja::{Environment, ErrorKind, Expression, UndefinedBehavior};
use quiesce_api::Quantity;
use serde::Deserialize;
use serde_json::{Map, Value};

/// Jinja is compiled by recursion, which a long chain of operators would take too deep.
const MOST_EXPRESSION_BYTES: usize = 1000;

static JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Chainable);
    jinja.add_filter("units", units);
    jinja.add_filter("each", each);
    jinja
});

/// How many times a quantity holds a unit. What is absent stays so.
fn units(quantity: Option<&str>, unit: &str) -> Result<minijinja::Value, minijinja::Error> {
    let invalid = |cause: String| minijinja::Error::new(ErrorKind::InvalidOperation, cause);
    let millis = |text| Quantity::parse_scaled(text, 3).map_err(|error| invalid(error.to_string()));
    let (Some(quantity), Quantity(unit)) = (quantity, millis(unit)?) else {
        return Ok(minijinja::Value::UNDEFINED);
    };
    let Quantity(amount) = millis(quantity)?;
    let whole = amount.checked_div(unit).ok_or_else(|| invalid("the unit is zero".into()))?;
    Ok(match i64::try_from(whole) {
        Ok(whole) if amount % unit == 0 => whole.into(),
        _ => (amount as f64 / unit as f64).into(),
    })
}

/// Makes each item of a list a map with this one key.
fn each(items: Vec<minijinja::Value>, key: &str) -> Vec<minijinja::Value> {
    items.into_iter().map(|item| BTreeMap::from([(key, item)]).into()).collect()
}

/// What is wrong, and below which keys.
#[derive(Debug)]
pub struct Fault {
    pub path: String,
    pub cause: String,
}

impl Fault {
    pub fn new(path: &str, cause: impl ToString) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string() }
    }

    /// The sentence for a template with this name.
    pub fn within(&self, template: &str) -> String {
        format!("`{template}{}`: {}", self.path, self.cause)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub struct Template(Part);

#[derive(Clone, Debug)]
enum Part {
    Literal(Value),
    /// One that does not compile is reported when it is filled in, where its path is known.
    Expression(Result<Arc<Expression<'static, 'static>>, String>),
    List(Vec<Part>),
    Map(Vec<(String, Part)>),
}

impl From<Value> for Template {
    fn from(value: Value) -> Self {
        Self(Part::new(value))
    }
}

impl Template {
    /// The variables that it reads, such as `queue.limit`.
    fn variables(&self) -> BTreeSet<(String, String)> {
        let mut found = BTreeSet::new();
        self.0.collect_variables("", &mut found);
        found
    }

    /// Whether it reads a variable's field, a part of that, or the whole variable.
    pub fn reads(&self, field: &str) -> bool {
        let is_within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.variables().iter().any(|(read, _)| is_within(read, field) || is_within(field, read))
    }

    /// Fails if it reads a variable or a field that the sample lacks.
    pub fn check_names(&self, sample: &Value) -> Result<(), Fault> {
        for (read, path) in self.variables() {
            let mut known = sample;
            for name in read.split('.').take(2) {
                let Some(fields) = known.as_object() else { break };
                known = fields.get(name).ok_or_else(|| {
                    let choice = Vec::from_iter(fields.keys().map(String::as_str)).join(", ");
                    Fault::new(&path, format!("`{name}` in `{read}` is none of {choice}"))
                })?;
            }
        }
        Ok(())
    }

    /// The value for these variables. A field or an item whose value is absent is left out.
    pub fn fill(&self, variables: &Value) -> Result<Value, Fault> {
        self.0.fill("", &minijinja::Value::from_serialize(variables))
    }
}

impl Part {
    fn new(value: Value) -> Self {
        match value {
            Value::String(text) if text.contains("{{") || text.contains("{%") => {
                Self::Expression(compile(&text))
            }
            Value::Array(items) => Self::List(items.into_iter().map(Self::new).collect()),
            Value::Object(fields) => {
                Self::Map(fields.into_iter().map(|(key, it)| (key, Self::new(it))).collect())
            }
            other => Self::Literal(other),
        }
    }

    fn collect_variables(&self, path: &str, found: &mut BTreeSet<(String, String)>) {
        match self {
            Self::Literal(_) | Self::Expression(Err(_)) => {}
            Self::Expression(Ok(expression)) => {
                let names = expression.undeclared_variables(true);
                found.extend(names.into_iter().map(|name| (name, path.to_owned())));
            }
            Self::List(items) => {
                for (at, item) in items.iter().enumerate() {
                    item.collect_variables(&format!("{path}[{at}]"), found);
                }
            }
            Self::Map(fields) => {
                for (key, field) in fields {
                    field.collect_variables(&format!("{path}.{key}"), found);
                }
            }
        }
    }

    fn fill(&self, path: &str, variables: &minijinja::Value) -> Result<Value, Fault> {
        match self {
            Self::Literal(value) => Ok(value.clone()),
            Self::Expression(compiled) => {
                let expression = compiled.as_ref().map_err(|cause| Fault::new(path, cause))?;
                let value =
                    expression.eval(variables).map_err(|it| Fault::new(path, brief(&it)))?;
                serde_json::to_value(value).map_err(|error| Fault::new(path, error))
            }
            Self::List(items) => {
                let mut filled = Vec::new();
                for (at, item) in items.iter().enumerate() {
                    filled.push(item.fill(&format!("{path}[{at}]"), variables)?);
                }
                Ok(filled.into_iter().filter(|item| !item.is_null()).collect())
            }
            Self::Map(fields) => {
                let mut filled = Map::new();
                for (key, field) in fields {
                    let path = format!("{path}.{key}");
                    if key.contains("{{") {
                        return Err(Fault::new(&path, "a key cannot be an expression"));
                    }
                    filled.insert(key.clone(), field.fill(&path, variables)?);
                }
                filled.retain(|_, value| !value.is_null());
                Ok(filled.into())
            }
        }
    }
}

fn compile(text: &str) -> Result<Arc<Expression<'static, 'static>>, String> {
    let source = text.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
    let hint = "a value is either text or one `{{ expression }}`, in which `~` joins texts";
    let source = source.ok_or(hint)?;
    if source.len() > MOST_EXPRESSION_BYTES {
        return Err(format!("an expression has at most {MOST_EXPRESSION_BYTES} bytes"));
    }
    // MiniJinja panics if an expression goes on after these.
    if source.contains("}}") {
        return Err(format!("{hint} and nested maps end in `}} }}`"));
    }
    JINJA.compile_expression_owned(source.to_owned()).map(Arc::new).map_err(|error| brief(&error))
}

fn brief(error: &minijinja::Error) -> String {
    let kind = error.kind();
    error.detail().map_or_else(|| kind.to_string(), |detail| format!("{kind}: {detail}"))
}
