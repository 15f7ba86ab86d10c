//! Bad days on ibsim: cables, resets, loss, kill -9 and a full disk.

use std::collections::BTreeSet;
use std::time::Duration;
use std::{env, fs, thread};

use rsm_config::Stored;
use rsm_tests::{Lab, Run, rsm_path, wait_until};
use rsm_topology::Topology;

/// ibsim reports a loss at once, and a trap that it loses is found by the next light sweep.
const FLAGS: &[&str] = &["-s", "1"];

fn set_loss(lab: &mut Lab, switches: &[&str], percent: u8) {
    for switch in switches {
        lab.console(&format!("Error \"{switch}\" {percent}"));
    }
}

#[test]
#[ignore = "needs ibsim"]
fn two_hundred_faults_under_loss_end_sound() {
    let seed = env::var("RSM_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let fabric = Topology::generate("ft3:6").unwrap();
    let name = |node: usize| fabric.nodes[node].name.as_str();
    let switches: Vec<_> = fabric.switches().map(|(node, _)| name(node)).collect();
    let cables: Vec<_> = fabric
        .cables()
        .map(|(end, _)| (name(end.node), end.port))
        .collect();
    let mut lab = Lab::from_topology(&fabric);
    let mut manager = lab.rsm("h0", "", FLAGS);
    manager.wait_up();
    let (fresh, lids) = (lab.check(&[]).figures, lab.host_lids());

    set_loss(&mut lab, &switches, 3);
    let mut pulled = BTreeSet::new();
    for _ in 0..200 {
        match (random.u8(..5), random.choice(pulled.iter().copied())) {
            (0, _) => {
                let switch = random.choice(&switches).unwrap();
                lab.console(&format!("Clear \"{switch}\""));
                lab.console(&format!("ReLink \"{switch}\""));
            }
            // With few cables out at once, the manager is seldom cut off from the action.
            (kind, Some((node, port))) if kind <= 2 || pulled.len() >= 6 => {
                pulled.remove(&(node, port));
                lab.relink(node, port);
            }
            _ => {
                let &(node, port) = random.choice(&cables).unwrap();
                pulled.insert((node, port));
                lab.unlink(node, port);
            }
        }
        thread::sleep(Duration::from_millis(random.u64(..100)));
    }
    for (node, port) in pulled {
        lab.relink(node, port);
    }
    set_loss(&mut lab, &switches, 0);

    // A manager that was cut off adopts the routes that it finds, unless they are a tenth worse.
    let bandwidth = |figures: &serde_json::Value| figures["random_bandwidth"].as_f64().unwrap();
    manager
        .process
        .wait_until("a sound and balanced fabric", |_| {
            let verdict = lab.check(&[]);
            verdict.sound
                && verdict.figures["links"] == fresh["links"]
                && bandwidth(&verdict.figures) >= 0.9 * bandwidth(&fresh)
        });
    assert_eq!(lab.host_lids(), lids);
}

#[test]
#[ignore = "needs ibsim"]
fn a_pulled_cable_moves_few_routes_and_its_return_restores_the_balance() {
    let mut lab = Lab::new("ft3:8");
    let mut manager = lab.rsm("h0", "", &["-s", "0"]);
    manager.wait_up();
    let (fresh, before) = (lab.check(&["--save", "tables"]).figures, manager.counts());
    lab.unlink("leaf3_1", 6);
    lab.wait_sound();
    let after = manager.counts();
    assert!(after.gets - before.gets < 50, "{before:?}, {after:?}");
    assert!(
        after.lft_sets - before.lft_sets < before.lft_sets / 2,
        "{before:?}, {after:?}"
    );
    lab.relink("leaf3_1", 6);
    wait_until("the old balance", || {
        let verdict = lab.check(&[]);
        verdict.sound
            && ["links", "busiest_link"]
                .iter()
                .all(|&name| verdict.figures[name] == fresh[name])
    });
}

#[test]
#[ignore = "needs ibsim"]
fn kill_9_at_any_stage_leaves_whole_files_and_moves_no_lid() {
    // ibsim keeps the place of a killed client, and has ten.
    for stages in [[1, 400, 900, 1500], [200, 700, 1200, 2000]] {
        let lab = Lab::new("ft3:8");
        let mut given = BTreeSet::new();
        for smps in stages {
            let mut manager = lab.rsm("h0", "", FLAGS);
            while manager.counts().gets + manager.counts().sets < smps
                && !manager.log().contains("SUBNET UP")
            {
                assert!(manager.process.is_running());
            }
            manager.process.kill();
            let (stored, findings) = Stored::load(&lab.cache_dir("h0"));
            assert!(
                findings.is_empty() && [0, 208].contains(&stored.lids.len()),
                "{findings:?}"
            );
            given.extend(lab.host_lids().into_iter().filter(|&(_, lid)| lid != 0));
        }
        let mut manager = lab.rsm("h0", "", FLAGS);
        manager.wait_up();
        assert!(lab.check(&[]).sound);
        assert!(given.is_subset(&lab.host_lids().into_iter().collect()));
    }
}

#[test]
#[ignore = "needs ibsim"]
fn a_full_disk_is_reported_and_stops_nothing() {
    let mut lab = Lab::new("ft3:8");
    let cache = lab.cache_dir("h0");
    let old = "0x0000000000000077 0x0500 0x0500\n\n";
    fs::create_dir(&cache).unwrap();
    fs::write(cache.join("guid2lid"), old).unwrap();
    // No file may pass 4 KiB, which leaves room for what it says and not for 208 LIDs.
    let mut command = lab.command("h0", "prlimit");
    command.arg("--fsize=4096").arg(rsm_path()).args([
        "-F",
        "/dev/null",
        "-f",
        "/dev/full",
        "--dump_files_dir",
        ".",
    ]);
    let mut manager = command.env("OSM_CACHE_DIR", &cache).start();
    for said in [
        "SUBNET UP",
        "cannot store LIDs",
        "cannot write the log",
        "opensm-subnet.lst",
    ] {
        manager.wait_for_output(said);
    }
    lab.unlink("leaf3_1", 6);
    lab.wait_sound();
    assert_eq!(fs::read_to_string(cache.join("guid2lid")).unwrap(), old);
    manager.terminate().expect(0);
}
