//! Device selectors. The `cel` crate evaluates them, with Kubernetes' functions from `kube-cel`.
//!
//! Three things that Kubernetes has are in neither, and are rewritten here: `cel.bind`, `.?` on a
//! missing key, and that an unknown domain of attributes or capacities is an empty map.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};

use kube_cel::KubeCelExt;
use kube_cel::cel::common::ast::{
    CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, ListExpr, LiteralValue, MapExpr,
    operators,
};
use kube_cel::cel::parser::Parser;
use kube_cel::cel::{Context, Value};

use super::{Attribute, Device, Verdict};
use crate::Text;

/// How many parsed expressions are kept.
const MOST_PARSED: usize = 1024;
/// How deep an expression may nest. Evaluation recurses on its caller's stack.
const MAX_DEPTH: u16 = 32;
/// The parser recurses along a chain of operators before anything counts its depth. This holds the
/// longest expression that the API server takes, and only what is used of it is ever mapped.
const PARSER_STACK_BYTES: usize = 256 << 20;
/// An error has to fit into a pod's condition beside others.
const MAX_ERROR_CHARS: usize = 120;

struct Interpreter {
    functions: Context<'static>,
    parsed: HashMap<Text, Result<IdedExpr, String>>,
}

thread_local! {
    static INTERPRETER: RefCell<Interpreter> = RefCell::new(Interpreter {
        functions: Context::default().with_all(),
        parsed: HashMap::new(),
    });
}

pub(super) fn evaluate(expression: &Text, device: &Device) -> Verdict {
    // The library panics on some of what it does not implement, and any tenant can write that.
    let run = || INTERPRETER.with_borrow_mut(|it| it.evaluate(expression, device));
    let verdict = catch_unwind(AssertUnwindSafe(run));
    let verdict = verdict.unwrap_or_else(|_| Err("it cannot be evaluated".into()));
    verdict
        .map_err(|cause| cause.chars().take_while(|it| *it != '\n').take(MAX_ERROR_CHARS).collect())
}

impl Interpreter {
    fn evaluate(&mut self, expression: &Text, device: &Device) -> Result<bool, String> {
        if self.parsed.len() >= MOST_PARSED {
            self.parsed.clear();
        }
        let parsed = self.parsed.entry(expression.clone()).or_insert_with(|| parse(expression));
        let parsed = parsed.as_ref().map_err(String::clone)?;
        let mut scope = self.functions.new_inner_scope();
        scope.add_variable_from_value("device", variable(&self.functions, device));
        match scope.resolve(parsed).map_err(|error| error.to_string())? {
            Value::Bool(verdict) => Ok(verdict),
            other => Err(format!("it gives a {}, not a bool", other.type_of())),
        }
    }
}

fn parse(expression: &str) -> Result<IdedExpr, String> {
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES);
        let parsing = parser.spawn_scoped(scope, || parse_on_this_stack(expression));
        let parsed = parsing.map_err(|error| error.to_string())?.join();
        parsed.unwrap_or_else(|_| Err("it cannot be evaluated".into()))
    })
}

fn parse_on_this_stack(expression: &str) -> Result<IdedExpr, String> {
    let parser = Parser::new().enable_optional_syntax(true).max_recursion_depth(MAX_DEPTH);
    let mut parsed = parser.parse(expression).map_err(|errors| errors.to_string())?;
    rewrite(&mut parsed, MAX_DEPTH)?;
    Ok(parsed)
}

/// The variable `device`. A quantity or version that cannot be read is left out.
fn variable(functions: &Context, device: &Device) -> Value {
    let convert = |function: &str, text: &Text| {
        let text = Expr::Literal(LiteralValue::String(text.to_string().into()));
        functions.resolve(&node(call(function, vec![node(text)]))).ok()
    };
    let attributes = by_domain(&device.attributes, |attribute| match attribute {
        Attribute::Int(number) => Some(Value::Int(*number)),
        Attribute::Bool(flag) => Some(Value::Bool(*flag)),
        Attribute::String(text) => Some(text.as_str().into()),
        Attribute::Version(text) => convert("semver", text),
    });
    Value::from(HashMap::from([
        ("driver", Value::from(Device::parts(&device.id).0)),
        ("attributes", attributes),
        ("capacity", by_domain(&device.capacity, |text| convert("quantity", text))),
    ]))
}

fn by_domain<T>(entries: &BTreeMap<Text, T>, value: impl Fn(&T) -> Option<Value>) -> Value {
    let mut domains = HashMap::<&str, HashMap<&str, Value>>::new();
    for (name, entry) in entries {
        if let Some(((domain, name), value)) = name.split_once('/').zip(value(entry)) {
            domains.entry(domain).or_default().insert(name, value);
        }
    }
    domains.into()
}

fn rewrite(it: &mut IdedExpr, depth: u16) -> Result<(), String> {
    let depth = depth.checked_sub(1).ok_or(format!("it nests more than {MAX_DEPTH} deep"))?;
    for child in children(&mut it.expr) {
        rewrite(child, depth)?;
    }
    let Expr::Call(CallExpr { func_name, target, args }) = &it.expr else { return Ok(()) };
    it.expr = match (func_name.as_str(), target.as_deref(), &args[..]) {
        ("bind", Some(target), [IdedExpr { expr: Expr::Ident(name), .. }, value, body])
            if is_named(target, "cel") =>
        {
            let_in(name, value, body)
        }
        (operators::OPT_SELECT, None, _) => call(operators::OPT_INDEX, args.clone()),
        (operators::INDEX, None, [domains, domain]) if is_by_domain(domains) => {
            let domain_variable = node(Expr::Ident("#domain".into()));
            let pair = |a: &IdedExpr, b: &IdedExpr| vec![a.clone(), b.clone()];
            let found = node(call(operators::IN, pair(&domain_variable, domains)));
            let entry = node(call(operators::INDEX, pair(domains, &domain_variable)));
            let empty = node(Expr::Map(MapExpr { entries: Vec::new() }));
            let_in(
                "#domain",
                domain,
                &node(call(operators::CONDITIONAL, vec![found, entry, empty])),
            )
        }
        _ => return Ok(()),
    };
    Ok(())
}

/// The body, with a variable set: a loop over nothing, whose accumulator is that variable.
fn let_in(name: &str, value: &IdedExpr, body: &IdedExpr) -> Expr {
    Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: node(Expr::List(ListExpr::new(Vec::new()))),
        iter_var: "#unused".into(),
        iter_var2: None,
        accu_var: name.into(),
        accu_init: value.clone(),
        loop_cond: node(Expr::Literal(LiteralValue::Boolean(false.into()))),
        loop_step: node(Expr::Ident(name.into())),
        result: body.clone(),
    }))
}

fn children(expr: &mut Expr) -> Vec<&mut IdedExpr> {
    match expr {
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::Comprehension(it) => {
            let ComprehensionExpr { iter_range, accu_init, loop_cond, loop_step, result, .. } =
                &mut **it;
            vec![iter_range, accu_init, loop_cond, loop_step, result]
        }
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => (map.entries.iter_mut())
            .flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(it) => vec![&mut it.key, &mut it.value],
                EntryExpr::StructField(it) => vec![&mut it.value],
            })
            .collect(),
        Expr::Select(select) => vec![&mut *select.operand],
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
    }
}

fn is_named(it: &IdedExpr, name: &str) -> bool {
    matches!(&it.expr, Expr::Ident(own) if own == name)
}

/// Whether it is `device.attributes` or `device.capacity`.
fn is_by_domain(it: &IdedExpr) -> bool {
    matches!(&it.expr, Expr::Select(select)
        if is_named(&select.operand, "device") && ["attributes", "capacity"].contains(&&*select.field))
}

fn call(function: &str, args: Vec<IdedExpr>) -> Expr {
    Expr::Call(CallExpr { func_name: function.into(), target: None, args })
}

fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn verdict(expression: &str) -> Verdict {
        let device = json!({
            "id": "gpu.example.com/rack/a/gpu-0",
            "attributes": {
                "gpu.example.com/model": {"string": "H100"},
                "gpu.example.com/index": {"int": 3},
                "gpu.example.com/driverVersion": {"version": "1.10.0"},
                "other.example.com/healthy": {"bool": true},
            },
            "capacity": {"gpu.example.com/memory": "80Gi"},
        });
        evaluate(&expression.into(), &serde_json::from_value(device).unwrap())
    }

    #[test]
    fn selectors_see_the_driver_attributes_and_capacities() {
        for (expression, expected) in [
            ("device.driver == 'gpu.example.com'", true),
            ("GPU.model.lowerAscii().matches('^h1')", true),
            ("GPU.model in ['L4', 'A100']", false),
            ("GPU.index % 2 == 1 && device.attributes['other.example.com'].healthy", true),
            ("GPU.driverVersion.isGreaterThan(semver('1.9.0'))", true),
            ("device.capacity['gpu.example.com'].memory.compareTo(quantity('81Gi')) >= 0", false),
            ("device.capacity['gpu.example.com'].memory == quantity('81920Mi')", true),
            ("cel.bind(gpu, GPU, gpu.index == 3 && gpu.model == 'H100')", true),
            ("has(device.attributes['unknown.example.com'].model)", false),
            ("'model' in device.capacity['unknown.example.com']", false),
            ("'unknown.example.com' in device.attributes", false),
            ("GPU.?cores.orValue(0) > 0", false),
            ("GPU.cores > 0 || GPU.index == 3", true),
        ] {
            let expression = expression.replace("GPU", "device.attributes['gpu.example.com']");
            assert_eq!(verdict(&expression), Ok(expected), "{expression}");
        }
    }

    #[test]
    fn what_cannot_be_evaluated_is_an_error() {
        let nested = format!("{}true{}", "(".repeat(4000), ")".repeat(4000));
        let chained = format!("1{} > 0", " + 1".repeat(2000));
        for (expression, cause) in [
            ("device.attributes['gpu.example.com'].cores > 0", "cores"),
            ("device.driver", "not a bool"),
            ("unheardOf(1)", "unheardOf"),
            ("device.driver ==", "ERROR"),
            ("google.protobuf.Int64Value{value: 1} == 1", "cannot be evaluated"),
            (&nested, ""),
            (&chained, ""),
        ] {
            let error = verdict(expression).unwrap_err();
            assert!(error.contains(cause), "{expression:.60}: {error}");
        }
        let deepest = format!("1{} > 0", " + 1".repeat(usize::from(MAX_DEPTH) - 2));
        assert_eq!(verdict(&deepest), Ok(true));
    }
}
