//! Generates `include/rsm.h`, and fails when the committed one is stale.

use std::path::Path;
use std::{env, fs};

const PLUGIN_ENTRY: &str = r#"/**
 * The one symbol that a plugin library exports; see `RsmPlugin`.
 */
#ifdef __cplusplus
extern "C"
#endif
#ifdef __GNUC__
__attribute__((visibility("default")))
#endif
const RsmPlugin *rsm_plugin_v1(const RsmHost *host, uint32_t index);

/**
 * The layout text, for `RsmPlugin.layout`: `static const char *const layout[] = RSM_LAYOUT;`
 */
"#;

fn generate(here: &Path) -> String {
    let mut config = cbindgen::Config::from_file(here.join("cbindgen.toml")).unwrap();
    // A piece for each line, since C99 promises no string of over 4,095 bytes.
    let pieces: String = rsm_plugin::bridge::LAYOUT
        .lines()
        .map(|line| format!("  \"{line}\", \\\n"))
        .collect();
    config.trailer = Some(format!(
        "{PLUGIN_ENTRY}#define RSM_LAYOUT {{ \\\n{pieces}  NULL }}\n\n#endif /* RSM_H */"
    ));
    let builder = cbindgen::Builder::new().with_config(config);
    let builder = builder
        .with_src(here.join("../plugin/src/abi/mod.rs"))
        .with_src(here.join("src/lib.rs"));
    let mut header = Vec::new();
    builder.generate().unwrap().write(&mut header);
    String::from_utf8(header).unwrap()
}

#[test]
fn the_committed_header_is_the_generated_one() {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (path, header) = (here.join("../../include/rsm.h"), generate(here));
    if env::var_os("RSM_REGENERATE").is_some() {
        return fs::write(path, header).unwrap();
    }
    let stale = "include/rsm.h is stale: run `RSM_REGENERATE=1 cargo test -p rsm-capi`";
    assert!(fs::read_to_string(path).unwrap() == header, "{stale}");
}
