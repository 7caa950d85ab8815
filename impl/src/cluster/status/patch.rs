//! Patches that hold only what differs from the current status.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};

use crate::cluster::watch::{Entry, ObjectRef};
use crate::cluster::write::StatusPatch;

pub fn status_patch((object, entry): (ObjectRef, &Entry), status: Value) -> StatusPatch {
    StatusPatch { object, version: entry.version.clone(), status }
}

/// The condition of a type that a status has.
pub fn current_condition<'a>(status: &'a Value, r#type: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == r#type).unwrap_or(&Value::Null)
}

/// A condition, which keeps its time unless its truth changes.
pub fn condition(status: &Value, [r#type, truth, reason, message]: [&str; 4]) -> Value {
    let current = current_condition(status, r#type);
    let mut condition = if current["status"] == truth {
        current.clone()
    } else {
        json!({"type": r#type, "status": truth, "lastTransitionTime": Time(Timestamp::now())})
    };
    condition["reason"] = reason.into();
    condition["message"] = message.into();
    condition
}

/// The merge patch that gives the current object the desired fields, unless it has them. An inner
/// object is replaced whole. Absent counts as zero, since Go leaves zeroes out.
pub fn merge_patch(current: &Value, desired: Value) -> Option<Value> {
    let Value::Object(mut patch) = desired else { return None };
    patch.retain(|field, desired| {
        *desired != current[field] && !(current[field].is_null() && *desired == 0)
    });
    for (field, desired) in &mut patch {
        if let (Some(current), Some(desired)) =
            (current[field].as_object(), desired.as_object_mut())
        {
            for key in current.keys() {
                desired.entry(key).or_insert(Value::Null);
            }
        }
    }
    (!patch.is_empty()).then_some(patch.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_holds_only_what_differs_and_removes_stale_resources() {
        let current = json!({"state": "Open", "used": {"cpu": "1", "memory": "1Gi"}, "running": 2});
        assert_eq!(merge_patch(&current, json!({"running": 2, "failed": 0})), None);
        assert_eq!(
            merge_patch(&current, json!({"running": 2, "used": {"cpu": "3"}})),
            Some(json!({"used": {"cpu": "3", "memory": null}}))
        );
    }
}
