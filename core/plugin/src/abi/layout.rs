//! Derives `layout.txt`, which every plugin embeds, from the boundary types.

use std::collections::BTreeMap;
use std::{env, fs};

use abi_stable::StableAbi;
use abi_stable::type_layout::{TLData, TLField, TLPrimitive, TypeLayout};

use super::{RsmHost, RsmPlugin};
use crate::bridge::LAYOUT;

/// The fields of every struct that can be reached, by the struct's name.
#[derive(Default)]
struct Structs(BTreeMap<&'static str, Vec<String>>);

impl Structs {
    fn type_of(&mut self, layout: &'static TypeLayout) -> String {
        let inner = || layout.phantom_fields().get(0).unwrap().layout();
        match layout.data() {
            TLData::Primitive(TLPrimitive::ConstPtr) => format!("*const {}", self.type_of(inner())),
            TLData::Primitive(TLPrimitive::MutPtr) => format!("*mut {}", self.type_of(inner())),
            TLData::Primitive(TLPrimitive::Array) => format!(
                "[{}; {}]",
                self.type_of(inner()),
                layout.size() / inner().size()
            ),
            // C's `char` is signed on some processors and not on others, and one text serves all.
            TLData::Primitive(TLPrimitive::I8) => "u8".to_owned(),
            TLData::Struct { fields } if layout.name().starts_with("Rsm") => {
                if !self.0.contains_key(layout.name()) {
                    self.0.insert(layout.name(), Vec::new());
                    let packed: usize = fields.iter().map(|field| field.layout().size()).sum();
                    // A field that a later release adds must not lie in what was padding.
                    assert!(
                        packed == layout.size() || size_of::<usize>() < 8,
                        "{} has padding",
                        layout.name()
                    );
                    let lines = fields.iter().map(|field| self.field(field)).collect();
                    self.0.insert(layout.name(), lines);
                }
                layout.name().to_owned()
            }
            _ => layout.name().to_owned(),
        }
    }

    fn field(&mut self, field: TLField) -> String {
        // Only callbacks are optional. For other fields the range holds a neighbour's function.
        let is_callback = field.layout().name() == "Option";
        let Some(function) = field.function_range().get(0).filter(|_| is_callback) else {
            return format!("{}: {}", field.name(), self.type_of(field.layout()));
        };
        let parameters = function
            .param_type_layouts
            .iter()
            .map(|layout| self.type_of(layout()));
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        let output = function
            .return_type_layout()
            .map(|layout| format!(" -> {}", self.type_of(layout())));
        format!(
            "{}: fn({parameters}){}",
            field.name(),
            output.unwrap_or_default()
        )
    }
}

#[test]
fn the_committed_layout_text_describes_the_types() {
    let mut structs = Structs::default();
    structs.type_of(RsmHost::LAYOUT);
    structs.type_of(RsmPlugin::LAYOUT);
    let lines = structs
        .0
        .iter()
        .flat_map(|(name, fields)| fields.iter().map(move |field| format!("{name}.{field}\n")));
    let text: String = lines.collect();
    if env::var_os("RSM_REGENERATE").is_some() {
        return fs::write(
            concat!(env!("CARGO_MANIFEST_DIR"), "/src/abi/layout.txt"),
            text,
        )
        .unwrap();
    }
    assert!(
        text == LAYOUT,
        "layout.txt is stale: run `RSM_REGENERATE=1 cargo test -p rsm-plugin`. It should be:\n{text}"
    );
}
