//! Fabric files. Whatever is accepted must have whole cables, and read back as it was written.
#![no_main]

use rsm_topology::{Changes, Format, Topology};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let fabric = match Topology::parse(&String::from_utf8_lossy(data), "input") {
        Ok(fabric) => fabric,
        Err(error) => {
            assert!(!error.to_string().contains(char::is_control));
            return;
        }
    };
    for (end, link) in fabric.cables() {
        assert_eq!(fabric.port(link.peer).link.map(|back| back.peer), Some(end));
    }
    let dump = fabric.display(Format::Dump).to_string();
    let again = Topology::parse(&dump, "dump").unwrap_or_else(|error| panic!("{error}\n{dump}"));
    assert!(Changes::between(&fabric, &again).is_empty(), "{dump}");
});
