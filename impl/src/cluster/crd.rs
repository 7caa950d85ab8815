//! The CustomResourceDefinitions, generated from the types that read and write their objects.

use quiesce_api::Resources;
use quiesce_api::kubernetes::QueueSpec;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde_json::{Value, json};

/// Kubernetes' quantities without a minus sign, and short enough for CEL's cost estimate.
const QUANTITY: &str =
    r"^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$";

/// A resource, or its part in a pool.
const IN_POOL: &str = "^([^@]*|[^@]+@[^@]+)$";

/// What a queue and those below it hold, as the leader last saw.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueueStatus {
    /// What placed pods take.
    pub used: Resources,
    /// The part of that above the guarantee.
    pub borrowed: Resources,
    /// What waiting pods ask for.
    pub waiting: Resources,
    /// How many gangs have members that run.
    pub running_gangs: u32,
    /// How many have members that wait.
    pub waiting_gangs: u32,
}

/// Every CRD that Quiesce defines.
pub fn definitions() -> Vec<Value> {
    let mut spec = schema::<QueueSpec>();
    spec["x-kubernetes-validations"] = json!([
        at_most("reserved", "guaranteed"),
        at_most("reserved", "limit"),
        at_most("guaranteed", "limit"),
        names("reserved", "^[^@]*$", "a pool can be guaranteed or limited, and not reserved"),
        names("guaranteed", IN_POOL, "guaranteed must name RESOURCE or RESOURCE@POOL"),
        names("limit", IN_POOL, "limit must name RESOURCE or RESOURCE@POOL"),
    ]);
    spec["default"] = json!({});
    let mut status = schema::<QueueStatus>();
    // A merge patch leaves out what is empty.
    if let Some(status) = status.as_object_mut() {
        status.remove("required");
    }
    let column = |name, r#type, path| json!({"name": name, "type": r#type, "jsonPath": path});
    vec![json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "queues.quiesce.dev"},
        "spec": {
            "group": "quiesce.dev",
            "scope": "Cluster",
            "names": {"kind": "Queue", "plural": "queues", "singular": "queue", "shortNames": ["qq"]},
            "versions": [{
                "name": "v1alpha1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("Parent", "string", ".spec.parent"),
                    column("Weight", "integer", ".spec.weight"),
                    column("Running", "integer", ".status.runningGangs"),
                    column("Waiting", "integer", ".status.waitingGangs"),
                    column("Age", "date", ".metadata.creationTimestamp"),
                ],
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": "A share of the cluster for Quiesce's gangs.",
                    "properties": {"spec": spec, "status": status},
                    "x-kubernetes-validations": [{
                        "rule": "!has(self.spec.parent) || self.spec.parent != self.metadata.name",
                        "message": "a queue cannot be its own parent",
                    }],
                }},
            }],
        },
    })]
}

fn at_most(lower: &str, upper: &str) -> Value {
    let amount = |field| format!("quantity(string(self.{field}[r]))");
    json!({
        "rule": format!(
            "!has(self.{lower}) || !has(self.{upper}) || self.{lower}.all(r, \
             !(r in self.{upper}) || !{}.isGreaterThan({}))",
            amount(lower),
            amount(upper),
        ),
        "message": format!("{lower} must not exceed {upper}"),
    })
}

fn names(field: &str, pattern: &str, message: &str) -> Value {
    let rule = format!("!has(self.{field}) || self.{field}.all(r, r.matches('{pattern}'))");
    json!({"rule": rule, "message": message})
}

/// A type's schema in the structural form that Kubernetes demands.
fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    let generator = settings.with_transform(RecursiveTransform(structural)).into_generator();
    generator.into_root_schema_for::<T>().to_value()
}

fn structural(schema: &mut Schema) {
    schema.remove("title");
    if schema.get("format").is_some_and(|format| format == "uint32") {
        schema.insert("format".into(), json!("int64"));
        schema.insert("maximum".into(), json!(u32::MAX));
    }
    // The only maps are quantities by resource.
    if schema.get("additionalProperties").is_some_and(Value::is_object) {
        let quantity = json!({
            "x-kubernetes-int-or-string": true,
            "pattern": QUANTITY,
            "minimum": 0,
            "maxLength": 40,
        });
        schema.insert("additionalProperties".into(), quantity);
        schema.insert("maxProperties".into(), json!(64));
    }
}
