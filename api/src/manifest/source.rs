//! Files, folders and standard input, as text.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::{ManifestError, Origin};

const MOST_BYTES: u64 = 64 << 20;
/// How much of a `.conf` file is looked at to tell whose it is.
const CONF_BYTES: u64 = 1 << 20;
const MOST_ENTRIES: usize = 100_000;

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
    /// they configure Volcano's scheduler.
    pub fn load(paths: &[PathBuf]) -> Result<Vec<Self>, ManifestError> {
        let (mut files, mut entries) = (Vec::new(), 0);
        for path in paths {
            let before = files.len();
            if path.is_dir() && path != "-" {
                walk(path, &mut files, &mut entries)?;
            } else {
                files.push(path.clone());
            }
            if files.len() == before {
                return Err(origin(path).error("the folder has no .yaml, .yml or .json file"));
            }
        }
        let mut left = MOST_BYTES;
        files.iter().map(|path| Self::read(path, &mut left)).collect()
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

/// Links to folders are not followed, so the walk ends.
fn walk(folder: &Path, files: &mut Vec<PathBuf>, seen: &mut usize) -> Result<(), ManifestError> {
    let entries = fs::read_dir(folder).and_then(|all| all.take(MOST_ENTRIES + 1).collect());
    let mut entries: Vec<fs::DirEntry> = entries.map_err(|cause| origin(folder).error(cause))?;
    *seen += entries.len();
    if *seen > MOST_ENTRIES {
        return Err(
            origin(folder).error(format!("the folders have more than {MOST_ENTRIES} entries"))
        );
    }
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        let extension = path.extension().unwrap_or_default();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            walk(&path, files, seen)?;
        } else if path.is_file()
            && (["yaml", "yml", "json"].iter().any(|e| extension.eq_ignore_ascii_case(e))
                || extension.eq_ignore_ascii_case("conf") && lists_actions(&path)?)
        {
            files.push(path);
        }
    }
    Ok(())
}

/// Most `.conf` files are other programs', and not YAML.
fn lists_actions(path: &Path) -> Result<bool, ManifestError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(CONF_BYTES).read_to_end(&mut bytes));
    read.map_err(|cause| origin(path).error(cause))?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let starts = |line: &str| {
        let key = line.trim_start_matches([' ', '{', '"', '\'']).strip_prefix("actions");
        key.is_some_and(|rest| rest.trim_start_matches([' ', '"', '\'']).starts_with(':'))
    };
    Ok(text.lines().any(starts))
}
