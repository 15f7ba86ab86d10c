//! Linux's own InfiniBand stack judges rsm, in QEMU. See README.md.

use std::process::Command;
use std::sync::Mutex;

use rsm_tests::{checkout, rsm_path};

fn run(scenario: &str) {
    // The guest's timers run in real time, so it must not compete with another for a core.
    static ALONE: Mutex<()> = Mutex::new(());
    let mut command = Command::new(checkout().join("tests/kernel/run"));
    command.arg(rsm_path()).arg(scenario.replace('_', "-"));
    let output = ALONE.lock().map(|_alone| command.output());
    let output = output.unwrap().unwrap();
    let [said, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success(), "{said}{errors}");
}

macro_rules! scenarios {
    ($($name:ident,)*) => {
        mod on_linux {$(
            #[test]
            #[ignore = "needs Debian 12 on x86-64, and fetches QEMU and a kernel"]
            fn $name() {
                super::run(stringify!($name));
            }
        )*}
    };
}

scenarios! {
    bringup,
    ipoib,
    rdma_cm,
    failover,
    bad_day,
    retries,
    first_packet,
    new_tenant,
}
