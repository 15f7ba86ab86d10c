//! The page in Chromium, and the OpenAPI document against validators. Both are in `tests/page`.

use std::process::Command;

use rsm_tests::{PATIENCE, Run, checkout, rsm_path};

fn run(file: &str) {
    let mut node = Command::new("node");
    node.arg(checkout().join("tests/page").join(file));
    let mut tests = node.env("RSM", rsm_path()).start();
    tests.wait_within(5 * PATIENCE).expect(0);
}

#[test]
#[ignore = "needs chromium, node, and scripts/need-node"]
fn the_page_works_in_chromium() {
    run("page.test.js");
}

#[test]
#[ignore = "needs node, and scripts/need-node"]
fn the_server_keeps_to_its_openapi_document() {
    run("openapi.test.js");
}
