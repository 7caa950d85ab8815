//! Files, folders and standard input, as text.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::{ManifestError, Origin, keywords};

const MOST_BYTES: u64 = 64 << 20;
/// How much of a `.conf` file or a template is looked at to tell whose it is.
const PEEKED_BYTES: u64 = 1 << 20;
const MOST_ENTRIES: usize = 100_000;

const MANIFESTS: &str = "yaml yml json";
/// The extensions of files from which other programs make objects.
const TEMPLATES: &str = "bash bicep cue dhall envsubst erb gotmpl hbs hcl in j2 jinja jinja2 jsonnet k \
    libsonnet mustache ncl nix pkl ps1 py sh template tf tftpl tfvars tmpl tpl ts";
/// The templates of ytt are valid YAML, with their values and loops in comments.
const YTT: [&str; 6] = [": #@ ", "- #@ ", "#@ for ", "#@ if ", "#@ load(", "#@overlay/"];

/// The text of one file.
#[derive(Clone, Debug)]
pub struct Source {
    /// What messages call it.
    pub name: String,
    /// YAML or JSON.
    pub text: String,
}

impl Source {
    /// Reads files, standard input for `-`, and the `.yaml`, `.yml` and `.json` files below
    /// folders, in order of name and without hidden ones. A folder's `.conf` files are read if
    /// they configure Volcano's scheduler, and its templates if they speak of a scheduler's objects.
    pub fn load(paths: &[PathBuf]) -> Result<Vec<Self>, ManifestError> {
        let mut walk = Walk::default();
        for path in paths {
            let before = walk.files.len();
            if path.is_dir() && path != "-" {
                walk.entered.clear();
                walk.enter(path)?;
            } else {
                walk.files.push(path.clone());
            }
            if walk.files.len() == before {
                return Err(origin(path).error("the folder has no .yaml, .yml or .json file"));
            }
        }
        let mut left = MOST_BYTES;
        walk.files.iter().map(|path| Self::read(path, &mut left)).collect()
    }

    /// Whether another program makes a scheduler's objects of it.
    pub(super) fn is_template(&self) -> bool {
        (has_extension(Path::new(&self.name), TEMPLATES)
            || YTT.iter().any(|it| self.text.contains(it)))
            && keywords::any(&self.text)
    }

    fn read(path: &Path, left: &mut u64) -> Result<Self, ManifestError> {
        let origin = origin(path);
        let mut bytes = Vec::new();
        let read = if path == "-" {
            io::stdin().take(*left + 1).read_to_end(&mut bytes)
        } else {
            File::open(path).and_then(|file| file.take(*left + 1).read_to_end(&mut bytes))
        };
        let size = read.map_err(|cause| origin.error(cause))?;
        let too_large =
            || origin.error(format!("the input is larger than {} MiB", MOST_BYTES >> 20));
        *left = left.checked_sub(size as u64).ok_or_else(too_large)?;
        // A byte-order mark overrides the encoding.
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            let valid = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
            let cause = format!("the text is not {}: save the file as UTF-8", encoding.name());
            return Err(origin.at(valid.split('\n').count() as u64).error(cause));
        }
        Ok(Self { name: origin.file.to_string(), text: text.into_owned() })
    }
}

fn origin(path: &Path) -> Origin {
    if path == "-" { Origin::file("<stdin>") } else { Origin::file(&path.to_string_lossy()) }
}

#[derive(Default)]
struct Walk {
    files: Vec<PathBuf>,
    entries: usize,
    /// Links are followed, but into each folder only once.
    entered: BTreeSet<PathBuf>,
}

impl Walk {
    fn enter(&mut self, folder: &Path) -> Result<(), ManifestError> {
        let failed = |cause| origin(folder).error(cause);
        if !self.entered.insert(folder.canonicalize().map_err(failed)?) {
            return Ok(());
        }
        let entries = fs::read_dir(folder).and_then(|all| all.take(MOST_ENTRIES + 1).collect());
        let mut entries: Vec<fs::DirEntry> = entries.map_err(failed)?;
        self.entries += entries.len();
        if self.entries > MOST_ENTRIES {
            let cause = format!("the folders have more than {MOST_ENTRIES} entries");
            return Err(origin(folder).error(cause));
        }
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_key(fs::DirEntry::file_name);
        for path in entries.iter().map(fs::DirEntry::path) {
            if path.is_dir() {
                self.enter(&path)?;
            } else if is_wanted(&path)? {
                self.files.push(path);
            }
        }
        Ok(())
    }
}

fn is_wanted(path: &Path) -> Result<bool, ManifestError> {
    if has_extension(path, MANIFESTS) {
        // A link that leads nowhere is reported when it is opened.
        return Ok(path.is_file() || !path.exists());
    }
    Ok(path.is_file()
        && (has_extension(path, "conf") && lists_actions(&peek(path)?)
            || has_extension(path, TEMPLATES) && keywords::any(&peek(path)?)))
}

fn has_extension(path: &Path, among: &str) -> bool {
    path.extension()
        .is_some_and(|own| among.split_whitespace().any(|it| own.eq_ignore_ascii_case(it)))
}

fn peek(path: &Path) -> Result<String, ManifestError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(PEEKED_BYTES).read_to_end(&mut bytes));
    read.map_err(|cause| origin(path).error(cause))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Most `.conf` files are other programs', and not YAML.
fn lists_actions(text: &str) -> bool {
    let starts = |line: &str| {
        let key = line.trim_start_matches([' ', '{', '"', '\'']).strip_prefix("actions");
        key.is_some_and(|rest| rest.trim_start_matches([' ', '"', '\'']).starts_with(':'))
    };
    text.lines().any(starts)
}
