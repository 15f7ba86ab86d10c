//! Names and options, and routing plugins. Libraries are tested with the whole product.

use std::thread;

use rsm_engine::*;
use rsm_plugin::{Fabric, Peer, Plugin, Receiver, Reply, Router, Switch, Tables};
use rsm_wire::{Guid, Lid, NO_ROUTE, Rate};

use crate::support::*;

/// Answers with its option `value` as the modifier.
struct Dial(parking_lot::Mutex<u32>);

impl Receiver for Dial {
    const CLAIMS: &[Claim] = &[claim(1)];

    fn new(options: &Options) -> Result<Self> {
        Ok(Self(options.number("value")?.unwrap_or(0).into()))
    }

    fn reconfigure(&self, options: &Options) -> Result<()> {
        *self.0.lock() = Self::new(options)?.0.into_inner();
        Ok(())
    }

    fn receive(&self, request: &rsm_plugin::Request<'_>, reply: &mut Reply<'_>) -> Result<()> {
        reply.set(answer(request.bytes()).with_modifier(*self.0.lock()))
    }
}

static DIAL: Plugin = Plugin::receiver::<Dial>(c"dial", c"");

fn value(value: &str) -> Options {
    Options::new().with("value", value)
}

fn dialled(own: &[&str], host: &Options) -> Result<Engine<u32>> {
    let (mut engine, mut registry) = (engine(Limits::default()), Registry::new(&[&DIAL])?);
    own.iter()
        .try_for_each(|setting| registry.set_option(setting))?;
    engine.add_receiver(registry.receiver("dial", host)?)?;
    Ok(engine)
}

fn reading(engine: &mut Engine<u32>) -> u32 {
    ask(engine, get(1, 1)).unwrap().modifier()
}

#[test]
fn a_plugins_last_option_wins_over_the_hosts_even_after_a_reload() {
    let mut engine = dialled(&["dial.value=2", "dial.value=0x10"], &value("1")).unwrap();
    assert_eq!(reading(&mut engine), 16);
    engine.reconfigure(&value("3"));
    assert_eq!(reading(&mut engine), 16);
}

#[test]
fn a_reload_reaches_the_plugin_and_a_refused_one_changes_nothing() {
    let mut engine = dialled(&[], &value("1")).unwrap();
    engine.reconfigure(&value("2"));
    engine.reconfigure(&value("many"));
    assert_eq!(reading(&mut engine), 2);
    assert_eq!(
        logged("receiver dial keeps its old options: option value=many: not a whole number"),
        1
    );
}

#[test]
fn only_a_plugins_own_unread_option_is_a_warning() {
    dialled(
        &["dial.valu=1", "dial.value=1"],
        &Options::new().with("qos", true),
    )
    .unwrap();
    assert_eq!(
        (
            logged("receiver dial has no option"),
            logged("receiver dial has no option `valu`")
        ),
        (1, 1)
    );
}

#[test]
fn a_wrong_option_names_its_fault_and_no_secret() {
    for (setting, message) in [
        (
            "dial.value=4294967296",
            "receiver dial: option value=4294967296: too large",
        ),
        (
            "key=secret",
            "the plugin option `key` is not of the form NAME.KEY=VALUE",
        ),
        (
            "dail.key=secret",
            "the plugin option dail.key: there is no plugin named `dail`; choose among dial, or load its library",
        ),
    ] {
        assert_eq!(
            dialled(&[setting], &Options::new())
                .err()
                .unwrap()
                .message(),
            message
        );
    }
}

#[test]
fn a_name_is_plain_and_belongs_to_one_plugin_of_one_kind() {
    static ODD: Plugin = Plugin::receiver::<Dial>(c"a\x1b[2J", c"");
    static TWIN: Plugin = Plugin::router::<Local>(c"dial", c"");
    let message = Registry::new(&[&ODD]).err().unwrap().to_string();
    assert!(
        message.contains("letters, digits") && !message.contains('\x1b'),
        "{message}"
    );
    assert_eq!(
        Registry::new(&[&DIAL, &TWIN]).err().unwrap().kind(),
        ErrorKind::Busy
    );
    let registry = Registry::new(&[&DIAL, &DIAL]).unwrap();
    assert_eq!(
        registry
            .transport("dial", &Options::new())
            .err()
            .unwrap()
            .kind(),
        ErrorKind::NotFound
    );
}

/// Routes only the LIDs that end at each switch.
struct Local;

impl Router for Local {
    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn route(&mut self, given: &Fabric, tables: &mut Tables<'_>) -> Result<()> {
        while given.switches.is_empty() {
            thread::park();
        }
        assert_eq!(*given, fabric());
        assert_eq!(tables.in_use(1)[..3], [NO_ROUTE, 1, NO_ROUTE]);
        for (index, switch) in given.switches.iter().enumerate() {
            switch
                .lids()
                .for_each(|(lid, port)| tables.set(index, lid, port));
        }
        Ok(())
    }
}

static LOCAL: Plugin = Plugin::router::<Local>(c"local", c"");

fn fabric() -> Fabric {
    let switch = |lid: u16, other: usize, host: u16| {
        let mut switch = Switch::default();
        (switch.guid, switch.lid, switch.name) =
            (Guid(lid.into()), Lid(lid), format!("leaf {lid}"));
        switch.ports = vec![
            Peer::None,
            Peer::Switch {
                index: other,
                port: 1,
                rate: Rate(3),
            },
            Peer::Host {
                guid: Guid(host.into()),
                lid: Lid(host),
                lmc: 1,
                rate: Rate(7),
            },
        ];
        switch
    };
    let mut fabric = Fabric::default();
    fabric.switches = vec![switch(1, 1, 4), switch(2, 0, 64)];
    fabric.switches[0].weightless_ports = vec![2];
    fabric.switches[1].ports.push(Peer::None);
    fabric.switches[1].drained_ports = vec![3];
    fabric.manager = Lid(4);
    fabric
}

#[test]
fn a_router_sees_the_fabric_and_fills_in_whole_blocks() {
    let router = Registry::new(&[&LOCAL])
        .unwrap()
        .router("local", &Options::new())
        .unwrap();
    let (tables, table_len) = router
        .route(fabric(), vec![[].into(), [NO_ROUTE, 1].into()])
        .unwrap();
    let routes: Vec<_> = (0..)
        .zip(tables)
        .filter(|&(_, port)| port != NO_ROUTE)
        .collect();
    assert_eq!(
        (table_len, routes),
        (
            128,
            vec![(1, 0), (4, 2), (5, 2), (130, 0), (192, 2), (193, 2)]
        )
    );
}

#[test]
fn a_router_that_hangs_is_an_error_now_and_later() {
    let mut registry = Registry::new(&[&LOCAL]).unwrap();
    registry.set_option("local.time_limit=0.05").unwrap();
    let router = registry.router("local", &Options::new()).unwrap();
    let error = router.route(Fabric::default(), Vec::new()).unwrap_err();
    assert!(
        error
            .message()
            .contains("no tables within 50ms; the plugin option local.time_limit"),
        "{error}"
    );
    assert_eq!(
        router.route(fabric(), Vec::new()).unwrap_err().kind(),
        ErrorKind::Busy
    );
}
