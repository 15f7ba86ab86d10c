//! What a master does between sweeps, and the timers that call for the next one.

use std::time::Duration;

use rsm_subnet::PortId;

use crate::configure::{audit, serve_members};
use crate::context::{Context, race};
use crate::inbox::Agenda;
use crate::smps::each_device;
use crate::survey::{Depth, identify};
use crate::{ProblemKind, election};

/// Troubled ports are tried again after a time that doubles from the first of these to the second.
const RETRY: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(16)];
/// No trap reports that the manager's own link has gone, so its port is read this often.
const OWN_PORT: Duration = Duration::from_secs(2);
/// How soon a manager that is still discovering is asked again.
const UNDECIDED: Duration = Duration::from_millis(250);
/// The switches that are read back after each periodic sweep.
const PATROL: usize = 16;

pub(crate) struct Chores<'a> {
    cx: &'a Context,
    swept_at: Duration,
    leases_renewed_at: Duration,
    own_port_read_at: Duration,
    retry_at: Option<Duration>,
    retry_after: Duration,
    canvass_at: Option<Duration>,
    /// How many switches the patrol has passed.
    patrolled: usize,
}

/// Work that may wait on silent devices, and so gives way to anything else.
enum Errand {
    BeginRetries,
    Retry,
    Canvass,
    ReadOwnPort,
    Audit,
}

impl<'a> Chores<'a> {
    pub(crate) fn new(cx: &'a Context) -> Self {
        let now = cx.now();
        Self {
            cx,
            swept_at: now,
            leases_renewed_at: now,
            own_port_read_at: now,
            retry_at: None,
            retry_after: RETRY[0],
            canvass_at: None,
            patrolled: 0,
        }
    }

    pub(crate) async fn until_next_sweep(&mut self, is_unfinished: bool) -> Agenda {
        let cx = self.cx;
        if is_unfinished || !cx.fabric.borrow().troubles.is_empty() {
            self.retry_at.get_or_insert(cx.now() + self.retry_after);
        } else {
            (self.retry_at, self.retry_after) = (None, RETRY[0]);
        }
        loop {
            if cx.electorate.borrow().has_undecided() {
                self.canvass_at.get_or_insert(cx.now() + UNDECIDED);
            }
            let errand = cx
                .wait_for(|| {
                    if self.is_needed() {
                        Some(None)
                    } else {
                        self.next_errand().map(Some)
                    }
                })
                .await;
            if let Some(errand) = errand {
                self.reschedule(&errand);
                race(
                    run(cx, errand, is_unfinished),
                    cx.until(|| self.is_needed()),
                )
                .await;
                continue;
            }
            let agenda = self.agenda();
            if !agenda.is_empty() || cx.inbox.borrow().has_orders() {
                return agenda;
            }
            serve_members(cx).await;
        }
    }

    fn sweep_at(&self) -> Option<Duration> {
        let interval = self.cx.policy.borrow().config.sweep_interval;
        (interval > 0).then(|| self.swept_at + Duration::from_secs(interval.into()))
    }

    /// A port whose lease runs out loses its protection, unless it has seen the right key meanwhile.
    fn renew_leases_at(&self) -> Option<Duration> {
        let config = &self.cx.policy.borrow().config;
        let half = Duration::from_secs(config.m_key_lease_period.into()) / 2;
        (config.m_key.unwrap_or_default().expose() != 0 && !half.is_zero())
            .then(|| self.leases_renewed_at + half)
    }

    /// Whether a sweep, an order or a member's request waits.
    fn is_needed(&self) -> bool {
        let (cx, inbox) = (self.cx, self.cx.inbox.borrow());
        let deadlines = [
            inbox.delayed_until,
            self.sweep_at(),
            self.renew_leases_at(),
            cx.fabric.borrow().damper.next_release(),
        ];
        cx.is_due(deadlines.into_iter().flatten().min())
            || !inbox.urgent.is_empty()
            || inbox.has_orders()
            || cx.fabric.borrow().is_settled()
                && (!inbox.aliases.is_empty() || cx.multicast.borrow().has_changes())
    }

    fn agenda(&mut self) -> Agenda {
        let (cx, now) = (self.cx, self.cx.now());
        let mut agenda = cx.inbox.borrow_mut().take_agenda(now);
        if cx.is_due(self.sweep_at()) {
            (self.swept_at, self.canvass_at) = (now, Some(now));
            agenda.light = true;
            agenda.heavy |= cx.policy().config.force_heavy_sweep;
            self.patrol();
        }
        if cx.is_due(self.renew_leases_at()) {
            self.leases_renewed_at = now;
            agenda.heavy = true;
        }
        for (node, _) in cx.fabric.borrow_mut().damper.release(now) {
            agenda.visit(node, Depth::Examine);
        }
        agenda
    }

    /// Has the next few switches audited.
    fn patrol(&mut self) {
        let fabric = &mut *self.cx.fabric.borrow_mut();
        let switches = fabric.nodes.switches().map(|(id, ..)| id);
        let round: Vec<_> = switches.skip(self.patrolled).take(PATROL).collect();
        self.patrolled = if round.len() < PATROL {
            0
        } else {
            self.patrolled + PATROL
        };
        fabric.audits.extend(round);
    }

    fn next_errand(&self) -> Option<Errand> {
        let cx = self.cx;
        if cx.is_due(self.sweep_at().map(|_| self.own_port_read_at + OWN_PORT)) {
            Some(Errand::ReadOwnPort)
        } else if cx.is_due(self.canvass_at) {
            Some(Errand::Canvass)
        } else if cx
            .fabric
            .borrow()
            .troubles
            .values()
            .any(|trouble| trouble.is_due)
        {
            Some(Errand::Retry)
        } else if cx.is_due(self.retry_at) {
            Some(Errand::BeginRetries)
        } else {
            (!cx.fabric.borrow().audits.is_empty()).then_some(Errand::Audit)
        }
    }

    fn reschedule(&mut self, errand: &Errand) {
        match errand {
            Errand::BeginRetries => {
                self.retry_after = RETRY[1].min(self.retry_after * 2);
                self.retry_at = Some(self.cx.now() + self.retry_after);
            }
            Errand::Canvass => self.canvass_at = None,
            Errand::ReadOwnPort => self.own_port_read_at = self.cx.now(),
            Errand::Retry | Errand::Audit => {}
        }
    }
}

async fn run(cx: &Context, errand: Errand, is_unfinished: bool) {
    match errand {
        Errand::BeginRetries => {
            // The first port that recovers calls for a sweep, after which the rest go on.
            for trouble in cx.fabric.borrow_mut().troubles.values_mut() {
                trouble.is_due = true;
            }
            if is_unfinished {
                cx.inbox.borrow_mut().later(cx.now()).light = true;
            }
        }
        Errand::Retry => {
            let ports: Vec<_> = cx
                .fabric
                .borrow()
                .troubles
                .iter()
                .filter(|(_, trouble)| trouble.is_due)
                .map(|(&port, trouble)| (port, trouble.kind))
                .collect();
            each_device(ports, async |(port, kind)| retry(cx, port, kind).await).await;
        }
        Errand::Canvass => {
            election::canvass(cx, true).await;
            cx.inbox.borrow_mut().urgent.ask_managers |= election::has_rival(cx);
        }
        Errand::ReadOwnPort => {
            let known = cx
                .fabric
                .borrow()
                .local
                .map(|local| cx.fabric.borrow().info(local));
            let essence =
                |info: rsm_wire::PortInfo| (info.state(), info.lid(), info.master_sm_lid());
            if cx.read_own_port().await.map(essence) != known.map(essence) {
                let own = cx
                    .fabric
                    .borrow()
                    .local
                    .map(|local| cx.fabric.borrow().key(local).0);
                let agenda = &mut cx.inbox.borrow_mut().urgent;
                (agenda.light, agenda.ask_managers) = (true, true);
                own.into_iter()
                    .for_each(|own| agenda.visit(own, Depth::Examine));
            }
        }
        Errand::Audit => audit(cx).await,
    }
}

/// Lets a troubled port be read again. A silent device must answer first, or each retry would
/// hold a sweep up.
async fn retry(cx: &Context, port: PortId, kind: ProblemKind) {
    let path = cx.fabric.borrow().path_through(port);
    if let Some(path) = path.filter(|_| kind == ProblemKind::Silent)
        && identify(
            cx,
            path,
            cx.policy().config.m_key.unwrap_or_default().expose(),
        )
        .await
        .is_err()
    {
        cx.fabric
            .borrow_mut()
            .troubles
            .entry(port)
            .and_modify(|trouble| trouble.is_due = false);
        return;
    }
    let fabric = &mut *cx.fabric.borrow_mut();
    fabric.troubles.remove(&port);
    fabric.unsettled.insert(port.node);
    cx.inbox
        .borrow_mut()
        .urgent
        .visit(fabric.key(port).0, Depth::Examine);
}
