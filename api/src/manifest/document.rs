//! One object of the input, not yet understood.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::yaml::{self, Lines};
use super::{ManifestError, Origin, Source, keywords};

#[derive(Clone)]
pub(crate) struct Document {
    pub value: Value,
    lines: Lines,
    file: Origin,
}

impl Document {
    /// The objects of a file, with Lists taken apart. A template is one document: its text.
    pub fn all_of(source: &Source) -> Result<Vec<Self>, ManifestError> {
        let file = Origin::file(&source.name);
        if source.is_template() {
            let lines = Lines { line: 1, ..Lines::default() };
            return Ok(vec![Self { value: source.text.as_str().into(), lines, file }]);
        }
        let mut documents = Vec::new();
        let explain = |error: ManifestError| match source.text.contains("{{") {
            true => error
                .origin
                .error(format!("{}: if it is a template, check its output", error.cause)),
            false => error,
        };
        for (value, lines) in yaml::parse(&source.text, &file).map_err(explain)? {
            Self { value, lines, file: file.clone() }.flatten_into(&mut documents);
        }
        Ok(documents)
    }

    fn flatten_into(mut self, documents: &mut Vec<Self>) {
        // The items of a list that comes straight from the API server do not repeat their type.
        let is_list = self.value["items"].is_array() || self.name().is_empty();
        let item_kind = self.kind().strip_suffix("List").filter(|_| is_list).map(str::to_owned);
        let version = self.value["apiVersion"].clone();
        let (items, lines) = match &mut self.value {
            Value::Array(items) => (std::mem::take(items), self.lines),
            Value::Object(fields) if item_kind.is_some() => {
                let Some(Value::Array(items)) = fields.remove("items") else { return };
                let lines = self.lines.parts.into_iter().find(|(key, _)| key == "items");
                (items, lines.unwrap_or_default().1)
            }
            Value::Object(_) => return documents.push(self),
            Value::String(text) if keywords::any(text) => return documents.push(self),
            _ => return,
        };
        for (mut value, (_, lines)) in items.into_iter().zip(lines.parts) {
            if let (Some(fields), Some(kind)) =
                (value.as_object_mut(), item_kind.as_ref().filter(|k| !k.is_empty()))
            {
                fields.entry("kind").or_insert(kind.as_str().into());
                fields.entry("apiVersion").or_insert(version.clone());
            }
            Self { value, lines, file: self.file.clone() }.flatten_into(documents);
        }
    }

    /// The documents of a text that stands at a path, as in a ConfigMap.
    pub fn embedded(&self, path: &str, text: &str) -> Result<Vec<Self>, ManifestError> {
        let outer = self.lines.find(path);
        let is_block = outer.content > outer.line;
        let place =
            |line: u64| if is_block { outer.content + line.saturating_sub(1) } else { outer.line };
        let documents = yaml::parse(text, &self.file).map_err(|error| {
            let cause = format!("{}: {}", path.trim_start_matches("data."), error.cause);
            self.file.at(place(error.origin.line.unwrap_or(1))).error(cause)
        })?;
        let relocated = documents.into_iter().map(|(value, mut lines)| {
            lines.relocate(&place);
            Self { value, lines, file: self.file.clone() }
        });
        Ok(relocated.collect())
    }

    /// An object that stands at a path, or that a controller makes of what stands there.
    pub fn nested(&self, path: &str, value: Value) -> Self {
        Self { value, lines: self.lines.find(path).clone(), file: self.file.clone() }
    }

    /// The name of its file, without the folders.
    pub fn file_name(&self) -> &str {
        self.file.file.rsplit(['/', '\\']).next().unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self.text("kind")
    }

    /// Its API group and version.
    pub fn api(&self) -> (&str, &str) {
        let api = self.text("apiVersion");
        api.split_once('/').unwrap_or(("", api))
    }

    pub fn name(&self) -> &str {
        match self.text("metadata.name") {
            "" => self.text("metadata.generateName"),
            name => name,
        }
    }

    pub fn namespace(&self) -> &str {
        match self.text("metadata.namespace") {
            "" => "default",
            namespace => namespace,
        }
    }

    /// The value at a path such as `spec.tasks[0].name`, or `null`.
    pub fn get(&self, path: &str) -> &Value {
        let steps = path.split(['.', '[', ']']).filter(|step| !step.is_empty());
        steps.fold(&self.value, |value, step| match step.parse::<usize>() {
            Ok(position) => &value[position],
            Err(_) => &value[step],
        })
    }

    pub fn has(&self, path: &str) -> bool {
        match self.get(path) {
            Value::Null => false,
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
            _ => true,
        }
    }

    /// The text at a path; empty if there is none.
    pub fn text(&self, path: &str) -> &str {
        self.get(path).as_str().unwrap_or_default()
    }

    /// The paths of the items of a list.
    pub fn items(&self, path: &str) -> Result<Vec<String>, ManifestError> {
        let items: Vec<serde::de::IgnoredAny> = self.read(path)?;
        Ok((0..items.len()).map(|at| format!("{path}[{at}]")).collect())
    }

    /// The paths of the fields of a map that are not among these.
    pub fn other_fields(&self, path: &str, known: &[&str]) -> Vec<String> {
        let keys = self.get(path).as_object().into_iter().flat_map(|fields| fields.keys());
        keys.filter(|key| !known.contains(&key.as_str())).map(|key| join(path, key)).collect()
    }

    /// The paths of the fields beside `spec` that no object has.
    pub fn stray_fields(&self) -> Vec<String> {
        self.other_fields("", &["apiVersion", "kind", "metadata", "spec", "status"])
    }

    /// The value at a path as a type; its default if there is none.
    pub fn read<T: DeserializeOwned + Default>(&self, path: &str) -> Result<T, ManifestError> {
        match self.get(path) {
            Value::Null => Ok(T::default()),
            value => serde_path_to_error::deserialize(value).map_err(|it| self.mismatch(path, &it)),
        }
    }

    /// It stands apart so as to be compiled once, and not for each type that is read.
    fn mismatch(
        &self,
        path: &str,
        error: &serde_path_to_error::Error<serde_json::Error>,
    ) -> ManifestError {
        let cause = error.inner().to_string();
        let is_unquoted = cause.contains("expected a string")
            && !cause.contains("sequence")
            && !cause.contains("map");
        let hint = if is_unquoted { ": put the value in quotes" } else { "" };
        self.error(&join(path, &error.path().to_string()), format!("{cause}{hint}"))
    }

    pub fn origin(&self, path: &str) -> Origin {
        self.file.at(self.lines.find(path).line)
    }

    /// Names a field and its object, as in `Queue a: spec.weight`.
    pub fn label(&self, path: &str) -> String {
        let object = format!("{} {}", self.kind(), self.name());
        let parts = [object.trim(), path];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    }

    /// The label, followed by a remark if there is one.
    pub fn remark(&self, path: &str, remark: &str) -> String {
        match (self.label(path), remark) {
            (label, "") => label,
            (label, _) if label.is_empty() => remark.to_owned(),
            (label, _) => format!("{label} ({remark})"),
        }
    }

    pub fn error(&self, path: &str, cause: impl Display) -> ManifestError {
        match self.label(path).as_str() {
            "" => self.origin(path).error(cause),
            label => self.origin(path).error(format!("{label}: {cause}")),
        }
    }
}

pub(super) fn join(path: &str, rest: &str) -> String {
    format!("{path}.{rest}").replace(".[", "[").trim_matches('.').to_owned()
}
