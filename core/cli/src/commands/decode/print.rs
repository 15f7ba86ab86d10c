//! Descriptions of MADs, as text or as JSON.

use std::io::Write;

use anyhow::Result;
use rsm_wire::{Section, describe};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::capture::Route;

pub(super) struct Printer<W> {
    output: W,
    json: bool,
    printed: u64,
}

#[derive(serde::Serialize)]
struct JsonMad<'a> {
    length: usize,
    #[serde(flatten)]
    route: Option<JsonRoute>,
    sections: Vec<JsonSection<'a>>,
}

#[derive(serde::Serialize)]
struct JsonRoute {
    frame: u64,
    time: f64,
    source_lid: u16,
    destination_lid: u16,
}

#[derive(serde::Serialize)]
struct JsonSection<'a> {
    name: &'a str,
    fields: JsonFields<'a>,
}

/// An object in the order of the wire.
struct JsonFields<'a>(&'a Section);

#[derive(serde::Serialize)]
struct JsonField<'a> {
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<u32>,
}

impl Serialize for JsonFields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        for field in &self.0.fields {
            object.serialize_entry(
                &field.name,
                &JsonField {
                    text: &field.text,
                    value: field.number,
                },
            )?;
        }
        object.end()
    }
}

impl<W: Write> Printer<W> {
    pub(super) fn new(output: W, json: bool) -> Self {
        Self {
            output,
            json,
            printed: 0,
        }
    }

    pub(super) fn print(&mut self, mad: &[u8], route: Option<Route>) -> Result<()> {
        let sections = describe(mad)?;
        self.printed += 1;
        if self.json {
            self.json(mad.len(), route, &sections)
        } else {
            self.text(mad.len(), route, &sections)
        }
    }

    fn json(&mut self, length: usize, route: Option<Route>, sections: &[Section]) -> Result<()> {
        let route = route.map(|route| JsonRoute {
            frame: route.frame,
            time: route.since_epoch.as_secs_f64(),
            source_lid: route.from.0,
            destination_lid: route.to.0,
        });
        let sections = sections
            .iter()
            .map(|section| JsonSection {
                name: section.name,
                fields: JsonFields(section),
            })
            .collect();
        self.output
            .write_all(if self.printed == 1 { b"[\n" } else { b",\n" })?;
        Ok(serde_json::to_writer(
            &mut self.output,
            &JsonMad {
                length,
                route,
                sections,
            },
        )?)
    }

    fn text(&mut self, length: usize, route: Option<Route>, sections: &[Section]) -> Result<()> {
        let output = &mut self.output;
        let header = |name| {
            let mut fields = sections.iter().flat_map(|section| &section.fields);
            fields
                .find(|field| field.name == name)
                .map_or("", |field| &field.text)
        };
        let number = route.as_ref().map_or(self.printed, |route| route.frame);
        let gap = if self.printed == 1 { "" } else { "\n" };
        let [class, method, attribute] = ["class", "method", "attribute"].map(header);
        write!(
            output,
            "{gap}MAD {number}: {class} {method}({attribute}), {length} bytes"
        )?;
        if let Some(Route {
            since_epoch,
            from,
            to,
            ..
        }) = route
        {
            let (seconds, micros) = (since_epoch.as_secs(), since_epoch.subsec_micros());
            write!(output, ", LID {from} to {to}, at {seconds}.{micros:06}")?;
        }
        writeln!(output)?;
        for section in sections {
            writeln!(output, "  {}", section.name)?;
            let width = section
                .fields
                .iter()
                .map(|field| field.name.len())
                .max()
                .unwrap_or(0);
            // `{:width$}` writes its spaces one by one, which took a third of the time.
            let spaces = " ".repeat(width + 2);
            for field in &section.fields {
                for part in [
                    "    ",
                    &field.name,
                    &spaces[field.name.len()..],
                    &field.text,
                    "\n",
                ] {
                    output.write_all(part.as_bytes())?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<()> {
        if self.json {
            writeln!(
                self.output,
                "{}]",
                if self.printed == 0 { "[" } else { "\n" }
            )?;
        }
        Ok(self.output.flush()?)
    }
}
