//! rsm and OpenSM stand by for each other on ibsim.

use rsm_tests::{Lab, Manager, Run, field, wait_until};

/// OpenSM's own polling would take most of a minute to miss a master.
const QUICK_POLLS: &str = "sminfo_polling_timeout 500\npolling_retry_number 4";

/// A fabric with a manager on `h0` and one on `h7`, and what must not change on it.
struct Pair {
    lab: Lab,
    lids: Vec<(u64, u16)>,
}

impl Pair {
    /// Takes note of the LIDs and tables that `master` has set.
    fn after(master: &mut Manager, lab: Lab) -> Self {
        master.wait_up();
        assert!(lab.check(&["--save", "tables"]).sound);
        Self {
            lids: lab.host_lids(),
            lab,
        }
    }

    fn wait_state(&self, host: usize, state: &str) {
        let lid = self.lids[host].1.to_string();
        wait_until(&format!("{state} on h{host}"), || {
            let said = self
                .lab
                .command("h3", "sminfo")
                .args(["-t", "200", &lid])
                .run()
                .stdout;
            said.contains(state)
        });
    }

    /// Waits until every host is told of this master, and its SA answers.
    fn wait_master(&self, host: usize) {
        self.wait_state(host, "SMINFO_MASTER");
        let lid = self.lids[host].1.to_string();
        for name in ["h1", "h6"] {
            wait_until("the master's LID", || {
                field(&self.lab.run(name, "smpquery -D portinfo 0 1"), "SMLid") == lid
            });
        }
        wait_until("the SA", || {
            let nodes = self
                .lab
                .command("h3", "saquery")
                .args(["-t", "500", "-N"])
                .run()
                .stdout;
            nodes.matches("NodeRecord dump").count() == 14
        });
        self.lab.wait_sound();
        assert_eq!(self.lab.host_lids(), self.lids);
    }

    fn assert_no_route_moved(&self) {
        assert_eq!(
            self.lab.check(&["--diff", "tables"]).figures["changed_entries"],
            0
        );
    }
}

#[test]
#[ignore = "needs ibsim and opensm"]
fn rsm_replaces_a_killed_opensm_and_keeps_its_lids_and_routes() {
    let lab = Lab::new("ft2:4");
    let mut opensm = lab.opensm("h0", "", &["-p", "9"]);
    let pair = Pair::after(&mut opensm, lab);
    let mut rsm = pair.lab.rsm("h7", "", &["-p", "1"]);
    pair.wait_state(7, "SMINFO_STANDBY");
    assert_eq!(rsm.counts().sets, 0);
    opensm.process.kill();
    rsm.wait_up();
    pair.wait_master(7);
    pair.assert_no_route_moved();
}

#[test]
#[ignore = "needs ibsim and opensm"]
fn opensm_replaces_a_killed_rsm_and_hands_back_when_it_returns() {
    let lab = Lab::new("ft2:4");
    let mut rsm = lab.rsm("h0", "", &["-p", "9"]);
    let pair = Pair::after(&mut rsm, lab);
    let mut opensm = pair.lab.opensm("h7", QUICK_POLLS, &["-p", "1"]);
    pair.wait_state(7, "SMINFO_STANDBY");
    rsm.process.kill();
    opensm.wait_up();
    pair.wait_master(7);

    let mut rsm = pair.lab.rsm("h0", "", &["-p", "9"]);
    rsm.wait_up();
    pair.wait_master(0);
    pair.wait_state(7, "SMINFO_STANDBY");
}

#[test]
#[ignore = "needs ibsim and opensm"]
fn rsm_hands_over_to_a_higher_opensm_and_takes_back_when_that_stops() {
    let lab = Lab::new("ft2:4");
    let mut rsm = lab.rsm("h0", "", &["-p", "1"]);
    let pair = Pair::after(&mut rsm, lab);
    let mut opensm = pair.lab.opensm("h7", "", &["-p", "9"]);
    opensm.wait_up();
    pair.wait_master(7);
    pair.wait_state(0, "SMINFO_STANDBY");
    opensm.process.terminate();
    pair.wait_master(0);
}

#[test]
#[ignore = "needs ibsim and opensm"]
fn opensm_hands_over_to_a_standby_whose_priority_is_raised() {
    let lab = Lab::new("ft2:4");
    let mut opensm = lab.opensm("h0", "", &["-p", "5"]);
    let pair = Pair::after(&mut opensm, lab);
    let mut rsm = pair.lab.rsm("h7", "sm_priority 1", &[]);
    rsm.wait_for_log("standby");
    std::fs::write(rsm.folder.join("opensm.conf"), "sm_priority 9\n").unwrap();
    rsm.process.signal(libc::SIGHUP);
    pair.wait_master(7);
    pair.wait_state(0, "SMINFO_STANDBY");
}

#[test]
#[ignore = "needs ibsim and opensm"]
fn a_clean_stop_hands_over_to_an_opensm_that_would_never_notice() {
    let lab = Lab::new("ft2:4");
    let mut rsm = lab.rsm("h0", "", &["-p", "9"]);
    let pair = Pair::after(&mut rsm, lab);
    let mut opensm = pair
        .lab
        .opensm("h7", "sminfo_polling_timeout 1000000", &["-p", "1"]);
    rsm.wait_for_log("is standby");
    rsm.process.terminate().expect(0);
    opensm.wait_up();
    pair.wait_master(7);
}

#[test]
#[ignore = "needs ibsim"]
fn rsm_replaces_a_killed_rsm_and_writes_no_table() {
    let lab = Lab::new("ft2:4");
    let mut first = lab.rsm("h0", "", &["-p", "9"]);
    let pair = Pair::after(&mut first, lab);
    let mut second = pair.lab.rsm("h7", "", &[]);
    pair.wait_state(7, "SMINFO_STANDBY");
    first.process.kill();
    second.wait_up();
    pair.wait_master(7);
    pair.assert_no_route_moved();
    assert_eq!(second.counts().lft_sets, 0);
}
