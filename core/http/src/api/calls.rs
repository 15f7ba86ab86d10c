//! The daemon's requests, as their schema lists them.

use rsm_daemon::api::{Request, WAIT_SECONDS};
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::ROOT;
use crate::reply::Refusal;

/// The field that tells the requests apart.
const TAG: &str = "request";

pub(super) struct Call {
    pub(super) name: String,
    pub(super) description: Value,
    pub(super) only_reads: bool,
    /// The names of the responses that it may get. Empty if it does not say.
    pub(super) answers: Vec<Value>,
    /// The schema of each, with its default.
    pub(super) fields: Map<String, Value>,
    pub(super) required: Vec<Value>,
}

/// All but `events`, which is a stream.
pub(super) fn all() -> Vec<Call> {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<Request>();
    let calls = list(&schema.as_value()["oneOf"]).into_iter().map(Call::new);
    calls.filter(|call| call.name != "events").collect()
}

pub(super) fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}

/// What a field is if a caller leaves it out, as on the command line.
fn default_of(name: &str, schema: &Value) -> Option<Value> {
    Some(match (name, schema["type"].as_str()?) {
        ("wait_seconds", _) => WAIT_SECONDS.into(),
        ("json" | "audits", _) => true.into(),
        (_, "boolean") => false.into(),
        _ => return None,
    })
}

impl Call {
    fn new(variant: Value) -> Self {
        let mut fields = variant["properties"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        let tag = fields.remove(TAG).unwrap_or_default();
        let mut required = list(&variant["required"]);
        required.retain(|name| name != TAG);
        for (name, schema) in &mut fields {
            if let Some(at) = required.iter().position(|other| other == name)
                && let Some(default) = default_of(name, schema)
            {
                schema["default"] = default;
                required.remove(at);
            }
        }
        Self {
            name: tag["const"].as_str().unwrap_or_default().into(),
            description: variant["description"].clone(),
            only_reads: variant["x-reads"] == true,
            answers: list(&variant["x-answers"]),
            fields,
            required,
        }
    }

    pub(super) fn path(&self) -> String {
        format!("{ROOT}/{}", self.name)
    }

    /// Fields come from the query and from a JSON object in the body.
    pub(super) fn request(&self, query: &str, body: &[u8]) -> Result<Request, Refusal> {
        let mut given = match body.trim_ascii() {
            [] => Map::new(),
            body => serde_json::from_slice(body)
                .map_err(|error| Refusal::usage(format!("the body is no JSON object: {error}")))?,
        };
        for (name, text) in form_urlencoded::parse(query.as_bytes()) {
            let kind = self.fields.get(&*name).map(|field| &field["type"]);
            let is_text = kind.is_some_and(|kind| kind == "string" || kind[0] == "string");
            let typed = serde_json::from_str(&text).ok().filter(|_| !is_text);
            if given
                .insert(name.to_string(), typed.unwrap_or(json!(text)))
                .is_some()
            {
                return Err(Refusal::usage(format!("`{name}` is given twice")));
            }
        }
        // A misspelt `dry_run` must not become a real drain.
        if let Some(stray) = given.keys().find(|&name| !self.fields.contains_key(name)) {
            let known = Vec::from_iter(self.fields.keys().map(String::as_str));
            let known = if known.is_empty() {
                "none".into()
            } else {
                known.join(", ")
            };
            return Err(Refusal::usage(format!(
                "{} has no field `{stray}`; it has {known}",
                self.name
            )));
        }
        for (name, schema) in &self.fields {
            if let Some(default) = schema.get("default") {
                given.entry(name).or_insert(default.clone());
            }
        }
        given.insert(TAG.into(), json!(self.name));
        serde_json::from_value(given.into()).map_err(Refusal::usage)
    }
}
