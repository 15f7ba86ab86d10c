//! One sweep: read what the agenda names, settle who is master, and set up what differs.

use crate::configure::{Interrupted, configure};
use crate::context::Context;
use crate::election::{self, Role};
use crate::inbox::Agenda;
use crate::publish::publish;
use crate::smps::Patience;
use crate::survey::{CutOff, Depth, survey};
use crate::{Event, ProblemKind, SweepKind, problems};

/// A fabric that changes faster than it can be set up gets a report after this many attempts.
const MOST_ROUNDS: usize = 16;

/// Says whether it has to be tried again. It fails when this term as master is over.
pub(crate) async fn sweep(cx: &Context, mut agenda: Agenda) -> Result<bool, Role> {
    let kind = match agenda {
        Agenda { heavy: true, .. } => SweepKind::Heavy,
        _ if !cx.fabric.borrow().configured => SweepKind::Heavy,
        Agenda { light: true, .. } => SweepKind::Light,
        _ => SweepKind::Repair,
    };
    cx.journal.borrow_mut().begin(kind, cx.now());
    let mut patience = Patience::new(cx);
    for _ in 0..MOST_ROUNDS {
        queue(cx, &agenda);
        survey(cx).await.map_err(|CutOff| Role::Discovering)?;
        if cx.fabric.borrow().has_losses && cx.fabric.borrow().configured {
            publish(cx);
        }
        election::contest(cx, agenda.ask_managers).await?;
        if configure(cx, &mut patience).await != Err(Interrupted) {
            let is_routed = cx.planner.borrow().error.is_none();
            report(cx, is_routed);
            return Ok(!is_routed);
        }
        agenda = cx.inbox.borrow_mut().take_mid_sweep(cx.now());
    }
    cx.inbox.borrow_mut().urgent.absorb(agenda);
    report(cx, false);
    Ok(true)
}

/// Reads the fabric once, and goes through setting it up without sending a Set.
pub(crate) async fn dry_run(cx: &Context) {
    cx.journal.borrow_mut().begin(SweepKind::Heavy, cx.now());
    let mut patience = Patience::new(cx);
    let mut is_done = false;
    for _ in 0..MOST_ROUNDS {
        cx.wipe();
        cx.journal.borrow_mut().changes.clear();
        if survey(cx).await.is_err() {
            problems::record(cx, vec![problems::cut_off()]);
            break;
        }
        election::canvass(cx, true).await;
        publish(cx);
        is_done = configure(cx, &mut patience).await.is_ok();
        problems::record(cx, problems::gather(cx));
        if is_done {
            break;
        }
    }
    let whole = is_done && cx.planner.borrow().error.is_none();
    cx.journal.borrow_mut().changes.sort();
    let report = cx.journal.borrow_mut().finish(cx.now(), whole);
    cx.emit(Event::Swept(report));
}

fn queue(cx: &Context, agenda: &Agenda) {
    let fabric = &mut *cx.fabric.borrow_mut();
    if agenda.heavy {
        fabric.queue_all(Depth::Deep);
        fabric
            .troubles
            .retain(|_, trouble| trouble.kind == ProblemKind::Silent && !agenda.audit);
    } else if agenda.light {
        fabric.queue_all(Depth::Poll);
    }
    for (&guid, &depth) in &agenda.visits {
        if let Some(id) = fabric.find(guid) {
            fabric.queue_node(id, depth);
        }
    }
    let suspects: Vec<_> = if agenda.audit {
        fabric.nodes.iter().map(|(id, _)| id).collect()
    } else {
        agenda
            .suspects
            .iter()
            .filter_map(|&guid| fabric.find(guid))
            .collect()
    };
    for id in suspects {
        fabric.doubt(id);
        fabric.queue_node(id, Depth::Deep);
    }
}

fn report(cx: &Context, is_done: bool) {
    let problems = problems::gather(cx);
    let count = |kinds: &[ProblemKind]| {
        problems
            .iter()
            .filter(|problem| kinds.contains(&problem.kind))
            .count()
    };
    let not_set_up = count(&[ProblemKind::Refused, ProblemKind::OverLimit]);
    let left_out = count(&[
        ProblemKind::Silent,
        ProblemKind::Lying,
        ProblemKind::DuplicateGuid,
    ]);
    problems::record(cx, problems);

    let journal = &mut *cx.journal.borrow_mut();
    let report = journal.finish(cx.now(), is_done && not_set_up == 0);
    let has_changed = std::mem::replace(&mut journal.was_whole, report.whole) != report.whole;
    if std::mem::take(&mut journal.is_noteworthy) || has_changed || report.kind == SweepKind::Heavy
    {
        let census = journal.census;
        let mut summary = format!(
            "{} switches, {} host ports, {} of {} links active; {} sweep of {} SMPs in {:.3} s",
            census.switches,
            census.host_ports,
            census.active_links,
            census.links,
            report.kind.name(),
            report.gets + report.sets,
            report.took.as_secs_f64(),
        );
        if left_out > 0 {
            summary += &format!("; cables to devices that are left out: {left_out}");
        }
        match (report.whole, is_done) {
            (true, _) => log::info!("SUBNET UP: {summary}"),
            (false, true) => log::error!(
                "SUBNET INCOMPLETE, as {not_set_up} ports could not be set up: {summary}"
            ),
            (false, false) => log::error!("SUBNET INCOMPLETE, to be tried again: {summary}"),
        }
    }
    cx.emit(Event::Swept(report));
}
