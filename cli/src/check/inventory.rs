//! What was read and what was passed over, in a few lines.

use std::collections::BTreeMap;

use quiesce_model::analysis::Review;

/// How many places are named for the objects of one kind that were passed over alike.
const MOST_PLACES: usize = 3;

/// One line for the objects that were read, and one for each reason to pass over others.
pub fn lines(review: &Review) -> Vec<String> {
    let mut reasons = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for entry in &review.inventory {
        let kinds = reasons.entry(entry.object.passed_over).or_default();
        kinds.entry(&entry.object.kind).or_default().push(&entry.origin);
    }
    let line = |(reason, kinds): (Option<&str>, BTreeMap<&String, Vec<_>>)| {
        let count = |(kind, places): (&String, Vec<_>)| {
            if reason.is_none() {
                return format!("{} {kind}", places.len());
            }
            let named = places.iter().take(MOST_PLACES).map(ToString::to_string);
            let named: Vec<_> =
                named.chain((places.len() > MOST_PLACES).then(|| "...".into())).collect();
            format!("{} {kind} ({})", places.len(), named.join(", "))
        };
        let counts = kinds.into_iter().map(count).collect::<Vec<_>>().join(", ");
        match reason {
            None => format!("Read: {counts}"),
            Some(reason) => format!("Passed over, {reason}: {counts}"),
        }
    };
    reasons.into_iter().map(line).collect()
}
