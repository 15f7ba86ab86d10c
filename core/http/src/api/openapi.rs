//! `/api/v1/openapi.json`.

use rsm_daemon::api::{Error, Event, Response};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::ROOT;
use super::calls::{self, Call, list};
use crate::reply::JSON;

const SCHEMAS: &str = "/components/schemas";

pub(super) fn document() -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let mut types = settings
        .with(|it| it.definitions_path = SCHEMAS.into())
        .into_generator();
    let answers = answers(&mut types);
    let mut paths = Map::from_iter(
        calls::all()
            .iter()
            .map(|call| (call.path(), path(call, &answers))),
    );
    paths.insert(
        format!("{ROOT}/events"),
        events(types.subschema_for::<Event>().into()),
    );
    let refusal = refusal(&mut types);
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "rsm",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "An InfiniBand subnet manager. An order succeeds once it has taken effect, \
                and fails if it has not after `wait_seconds`. With 0 it succeeds once it has been taken.",
        },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "responses": { "Refusal": content("Why the request was not met", JSON, refusal) },
            "schemas": types.take_definitions(true),
        },
    })
}

/// The schema of each response by its name, in the form that [`super::payload`] gives it.
fn answers(types: &mut SchemaGenerator) -> Map<String, Value> {
    let variants = list(&Response::json_schema(types).as_value()["oneOf"]);
    let answer = |variant: &Value| {
        let (name, inner) = variant["properties"].as_object()?.iter().next()?;
        let schema = match inner.get("$ref") {
            _ if name == "service" => {
                json!({ "description": "The service's own JSON, or else its text" })
            }
            Some(_) => inner.clone(),
            None => variant.clone(),
        };
        Some((name.clone(), schema))
    };
    variants.iter().filter_map(answer).collect()
}

fn refusal(types: &mut SchemaGenerator) -> Value {
    let of_the_server = json!({ "properties": { "kind": { "enum": [
        "usage", "unknown_request", "unauthorized", "foreign_host", "foreign_origin", "too_often", "too_large", "too_slow",
    ] } } });
    json!({
        "type": "object",
        "required": ["error"],
        "properties": { "error": {
            "type": "object",
            "required": ["kind", "text"],
            "properties": { "kind": { "type": "string" }, "text": { "type": "string" } },
            "anyOf": [types.subschema_for::<Error>(), of_the_server],
        } },
    })
}

fn content(description: &str, kind: &str, schema: Value) -> Value {
    json!({ "description": description, "content": { kind: { "schema": schema } } })
}

fn operation(id: &str, description: &Value, success: Value) -> Value {
    json!({
        "operationId": id,
        "description": description.as_str().unwrap_or_default(),
        "responses": { "200": success, "default": { "$ref": "#/components/responses/Refusal" } },
    })
}

fn path(call: &Call, answers: &Map<String, Value>) -> Value {
    let own = answers
        .iter()
        .filter(|(name, _)| call.answers.is_empty() || call.answers.contains(&json!(name)));
    let schema = match &*Vec::from_iter(own.map(|answer| answer.1)) {
        &[only] => only.clone(),
        several => json!({ "anyOf": several }),
    };
    let mut operation = operation(
        &call.name,
        &call.description,
        content("The answer", JSON, schema),
    );
    if call.only_reads {
        let parameter = |(name, schema): (&String, &Value)| {
            let required = call.required.contains(&json!(name));
            json!({ "name": name, "in": "query", "required": required, "schema": schema })
        };
        operation["parameters"] = call.fields.iter().map(parameter).collect();
        return json!({ "get": operation });
    }
    let fields = json!({
        "type": "object",
        "properties": call.fields,
        "required": call.required,
        "additionalProperties": false,
    });
    operation["requestBody"] = content("The order", JSON, fields);
    operation["requestBody"]["required"] = json!(!call.required.is_empty());
    json!({ "post": operation })
}

fn events(event: Value) -> Value {
    let description = json!("Server-sent events, each with its sequence number as its `id`.");
    let stream = content("The `data` of each event", "text/event-stream", event);
    let mut operation = operation("events", &description, stream);
    let number = json!({ "type": "integer", "minimum": 0, "description": "Resume after the event with this number" });
    operation["parameters"] = json!([
        { "name": "after", "in": "query", "schema": number },
        { "name": "Last-Event-ID", "in": "header", "schema": number },
    ]);
    json!({ "get": operation })
}
