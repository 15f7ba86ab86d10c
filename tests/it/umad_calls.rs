//! The stand-in for libibumad keeps the kernel's rules, as a C program sees them.

use std::process::Command;

use rsm_tests::{Run, Served, compile_c};

fn active_fabric() -> Served {
    let fabric = Served::new("ft2:4");
    fabric.opensm("h7", "", &["-o"]).process.wait().expect(0);
    fabric
}

fn scenario(fabric: &Served, name: &str) -> Command {
    let program = compile_c("tests/umad/calls.c", &["-libumad", "-pthread"]);
    let mut command = fabric.command("h0,h5", program);
    command.arg(name);
    command
}

macro_rules! scenarios {
    ($($name:ident: $test:ident,)*) => {$(
        #[test]
        #[ignore = "needs opensm and libibumad's header"]
        fn $test() {
            scenario(&active_fabric(), stringify!($name)).succeeds();
        }
    )*};
}

scenarios! {
    adapters: adapters_and_ports_are_described,
    registrations: a_method_has_one_owner,
    methods: requests_go_by_method_and_oui,
    transactions: a_reply_reaches_its_own_agent_once,
    timeouts: a_request_is_resent_and_then_expires,
    tables: a_table_arrives_whole_after_enospc,
    waiting: a_descriptor_can_be_polled,
    interruptions: a_signal_or_a_cancellation_ends_a_wait,
    issm: is_sm_lasts_while_the_device_is_open,
    crowd: hundreds_of_processes_share_a_port,
}

#[test]
#[ignore = "needs opensm and libibumad's header"]
fn a_killed_program_frees_its_registrations_and_is_sm() {
    let fabric = active_fabric();
    let mut holder = scenario(&fabric, "hold").start();
    holder.wait_for_output("held");
    let mut successor = scenario(&fabric, "succeed").start();
    successor.wait_for_output("refused");
    holder.kill();
    successor.wait().expect(0);
}

#[test]
#[ignore = "needs opensm and libibumad's header"]
fn a_waiting_program_learns_that_the_simulator_has_gone() {
    let mut fabric = active_fabric();
    let mut holder = scenario(&fabric, "hold").start();
    holder.wait_for_output("held");
    fabric.process.kill();
    let said = holder.wait().expect(0).stderr;
    assert!(said.contains("has closed the connection"), "{said}");
}
