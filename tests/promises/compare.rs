//! What a JSON report may and may not change from one release to the next.

use std::mem::discriminant;

use serde_json::{Value, json};

/// Fields that are written for people, or that tell how a search went. They keep only their type.
const FREE_FIELDS: &str =
    "message next summary explanation meaning limits driver baseline explored";
/// Lists that may gain items, and change their order.
const OPEN_LISTS: &str = "findings events groups tables rules";

/// How much of a value is promised.
#[derive(Clone, Copy, PartialEq)]
pub enum Promised {
    Values,
    /// The fields and their types, and the values of these fields alone.
    Only(&'static [&'static str]),
}

/// Each thing that `old` says and `new` does not.
pub fn losses(old: &Value, new: &Value, promised: Promised) -> Vec<String> {
    losses_at("", "", old, new, promised)
}

fn losses_at(path: &str, field: &str, old: &Value, new: &Value, promised: Promised) -> Vec<String> {
    let is_in = |names: &str| names.split(' ').any(|name| name == field);
    let promised = match promised {
        Promised::Only(fields) if fields.contains(&field) => Promised::Values,
        // In a table's group, `next` is an index.
        _ if is_in(FREE_FIELDS) && !old.is_number() => Promised::Only(&[]),
        _ => promised,
    };
    let of_item = |position, old, new| {
        let name = Value::as_str(&Value::clone(old)["rule"]).map(str::to_owned);
        let name = name.unwrap_or_else(|| format!("{position}"));
        losses_at(&format!("{path}[{name}]"), "", old, new, promised)
    };
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            // A place in one of mgm's own drivers moves with each edit of it.
            let is_ours =
                old.get("file").and_then(Value::as_str).is_some_and(|it| it.ends_with(".rs"));
            let promised = if is_ours { Promised::Only(&[]) } else { promised };
            let of_field = |(name, old): (&String, _)| match new.get(name) {
                Some(new) => losses_at(&format!("{path}.{name}"), name, old, new, promised),
                None => vec![format!("{path}.{name} is gone")],
            };
            old.iter().flat_map(of_field).collect()
        }
        (Value::Array(old), Value::Array(new)) if is_in(OPEN_LISTS) => {
            let mut unused: Vec<&Value> = new.iter().collect();
            let of_nearest = |(position, old): (usize, _)| {
                let same_rule = |at: &usize| unused[*at].get("rule") == Value::get(old, "rule");
                let candidates = (0..unused.len()).filter(same_rule);
                let nearest = unused.iter().position(|&new| new == old).or_else(|| {
                    candidates.min_by_key(|&at| of_item(position, old, unused[at]).len())
                });
                of_item(position, old, nearest.map_or(&Value::Null, |at| unused.remove(at)))
            };
            old.iter().enumerate().flat_map(of_nearest).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            let pairs = old.iter().zip(new).enumerate();
            pairs.flat_map(|(position, (old, new))| of_item(position, old, new)).collect()
        }
        _ if old == new => Vec::new(),
        _ if promised != Promised::Values && discriminant(old) == discriminant(new) => Vec::new(),
        (_, Value::Null) => vec![format!("{path} is gone")],
        _ => vec![format!("{path} was {old}, and is {new}")],
    }
}

#[test]
fn additions_and_new_wordings_are_no_loss() {
    let old = json!({"findings": [{"rule": "a", "message": "old", "line": 3}]});
    let new = json!({"more": 1, "findings": [
        {"rule": "b"}, {"rule": "a", "message": "new", "line": 3, "location": {}},
    ]});
    assert_eq!(losses(&old, &new, Promised::Values), [""; 0]);
}

#[test]
fn what_is_gone_or_changed_is_a_loss() {
    let old = json!({"findings": [{"rule": "a", "line": 3}], "steps": [1], "next": 4});
    for (field, value, loss) in [
        ("findings", json!([{"rule": "b", "line": 3}]), ".findings[a] is gone"),
        ("findings", json!([{"rule": "a"}]), ".findings[a].line is gone"),
        ("findings", json!([{"rule": "a", "line": 4}]), ".findings[a].line was 3, and is 4"),
        ("steps", json!([1, 2]), ".steps was [1], and is [1,2]"),
        ("next", json!(5), ".next was 4, and is 5"),
    ] {
        let mut new = old.clone();
        new[field] = value;
        assert_eq!(losses(&old, &new, Promised::Values), [loss]);
    }
}

#[test]
fn a_field_whose_value_is_free_keeps_its_type() {
    let (old, promised) = (json!({"count": 3, "standing": "new"}), Promised::Only(&["standing"]));
    assert_eq!(losses(&old, &json!({"count": 4, "standing": "new"}), promised), [""; 0]);
    assert_eq!(losses(&old, &json!({"count": "3", "standing": "fixed"}), promised).len(), 2);
}
