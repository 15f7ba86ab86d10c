//! Routes for announced traffic.

use rsm_routing::{
    Fabric, Intent, Job, JobError, Pattern, Previous, Routing, job_bandwidths, route,
};
use rsm_wire::Guid;

use crate::kit::*;

/// Jobs of hosts from all over the fabric, which together fill it.
fn scattered(fabric: &Fabric, count: usize, pattern: Pattern) -> Vec<Job> {
    let mut servers: Vec<Vec<Guid>> = host_guids(fabric)
        .into_iter()
        .map(|guid| vec![guid])
        .collect();
    fastrand::Rng::with_seed(1).shuffle(&mut servers);
    let parts = servers.chunks(servers.len().div_ceil(count));
    parts
        .enumerate()
        .map(|(number, part)| Job::new(number.to_string(), part, pattern).unwrap())
        .collect()
}

fn mean(routing: &Routing, jobs: &[Job]) -> f64 {
    job_bandwidths(&routing.fabric, &routing.tables, jobs)
        .unwrap()
        .iter()
        .sum::<f64>()
        / jobs.len() as f64
}

fn with(old: &Routing, intent: &Intent) -> Routing {
    let new = route(
        (*old.fabric).clone(),
        Previous::Own(old),
        &intending(intent),
    )
    .unwrap();
    assert!(new.verdict.is_sound() && new.withdrawn == 0);
    new
}

#[test]
fn rings_gain_one_by_one_and_get_whole_links_from_a_replan() {
    for (shape, count, least) in [("ft3:12", 5, 0.83), ("ft2:24", 7, 0.92)] {
        let fabric = spec(shape);
        let (cold, jobs) = (fresh(&fabric), scattered(&fabric, count, Pattern::Ring));
        let (mut routing, mut intent) = (cold.clone(), Intent::default());
        for job in &jobs {
            intent.jobs.push(job.clone());
            let new = with(&routing, &intent);
            for (lid, home) in lids(&fabric) {
                let is_own = home.port != 0
                    && job
                        .flows
                        .iter()
                        .any(|flow| flow.1 == guid_at(&fabric, home));
                assert!(
                    is_own
                        || new
                            .tables
                            .iter()
                            .zip(&routing.tables)
                            .all(|(new, old)| new[lid] == old[lid])
                );
            }
            routing = new;
        }
        intent.replans += 1;
        let replanned = with(&routing, &intent);
        let figures =
            [&cold, &routing, &replanned].map(|each| (mean(each, &jobs), bandwidth(each)));
        assert!(figures[1].0 >= least && figures[2].0 == 1.0, "{figures:?}");
        assert!(
            figures.iter().all(|each| each.1 >= 0.97 * figures[0].1),
            "{figures:?}"
        );
        assert!(with(&replanned, &Intent::default()).tables == cold.tables);
    }
}

#[test]
fn every_pattern_is_sound_at_every_moment_on_any_fabric() {
    for shape in [
        "ft3:6,cut=0.1,seed=1",
        "torus:4x4",
        "dragonfly:3,2,1",
        "random:24,4,2",
    ] {
        for pattern in [Pattern::Ring, Pattern::Tree, Pattern::AllToAll] {
            let fabric = spec(shape);
            let (cold, jobs) = (fresh(&fabric), scattered(&fabric, 2, pattern));
            let mut intent = Intent {
                jobs: jobs.clone(),
                ..Intent::default()
            };
            let added = ordered(&cold, &fabric, &intent);
            intent.replans = 1;
            let replanned = ordered(&added, &fabric, &intent);
            let figures =
                [&cold, &added, &replanned].map(|each| (mean(each, &jobs), bandwidth(each)));
            assert!(
                figures[1..]
                    .iter()
                    .all(|each| each.0 >= 0.99 * figures[0].0 && each.1 >= 0.97 * figures[0].1),
                "{shape} {pattern:?}: {figures:?}"
            );
        }
    }
}

#[test]
fn jobs_last_through_repairs_restarts_and_healing() {
    let whole = spec("ft3:8");
    let intent = Intent {
        jobs: scattered(&whole, 2, Pattern::Ring),
        ..Intent::default()
    };
    let options = intending(&intent);
    let cold = fresh_with(&whole, &options);
    assert_eq!(mean(&cold, &intent.jobs), 1.0);
    let cut = ordered(
        &cold,
        &without(&whole, &trunks(&whole)[30..31], &[]),
        &intent,
    );
    assert!(mean(&cut, &intent.jobs) > 0.94);
    assert!(mean(&ordered(&cut, &whole, &intent), &intent.jobs) > 0.98);
    let restarted = route(whole.clone(), Previous::Found(&cold.tables), &options).unwrap();
    assert!(restarted.waves.is_empty());
    let end = healed(restarted, &options, 50, |_, new| {
        assert_eq!(mean(new, &intent.jobs), 1.0)
    });
    assert!(bandwidth(&with(&end, &Intent::default())) >= 0.97 * bandwidth(&fresh(&whole)));
}

#[test]
fn servers_form_a_ring_on_each_rail_and_a_job_has_limits() {
    let servers = [
        vec![Guid(1), Guid(11)],
        vec![Guid(2), Guid(12)],
        vec![Guid(3)],
    ];
    let job = Job::new("a".into(), &servers, "Ring".parse().unwrap()).unwrap();
    let flows =
        [(1, 2), (2, 3), (3, 1), (11, 12), (12, 11)].map(|(from, to)| (Guid(from), Guid(to)));
    assert_eq!(*job.flows, flows);
    let all = |count: u64| {
        Job::new(
            "b".into(),
            &Vec::from_iter((0..count).map(|guid| vec![Guid(guid)])),
            Pattern::AllToAll,
        )
    };
    assert!(all(512).is_ok());
    assert_eq!(
        [all(1), all(513)],
        [Err(JobError::NoFlows), Err(JobError::TooManyFlows)]
    );
}
