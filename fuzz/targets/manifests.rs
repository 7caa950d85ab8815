//! Manifests: no text panics, an error names a line of the file, and Windows' way of saving the
//! same text changes nothing.

#![no_main]

use libfuzzer_sys::fuzz_target;
use quiesce_api::manifest::{ManifestError, Manifests, Source};

fn read(text: &str) -> Result<Manifests, ManifestError> {
    // The seeded defect: a carriage return ends a line of its own.
    let text = if *quiesce_fuzz::HAS_DEFECT { text.replace('\r', "\n") } else { text.into() };
    Manifests::read(&[Source { name: "input.yaml".into(), text }])
}

fuzz_target!(|text: &str| {
    match read(text) {
        Ok(manifests) if !text.contains(['\r', '\u{feff}']) => {
            let saved = read(&format!("\u{feff}{}", text.replace('\n', "\r\n")));
            assert_eq!(format!("{:?}", Ok::<_, ManifestError>(manifests)), format!("{saved:?}"));
        }
        Ok(_) => {}
        Err(error) => {
            // The end of the input counts as one more line.
            let lines = 1..=text.split(['\n', '\r']).count() as u64 + 1;
            assert!(error.origin.line.is_none_or(|line| lines.contains(&line)), "{error}");
        }
    }
});
