//! Tables as text.

use rsm_routing::{Fabric, Options, Peer, Routing, TableFile, dump};

use crate::kit::*;

fn text_of(routing: &Routing) -> String {
    let mut bytes = Vec::new();
    dump(routing, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn reading(text: &str) -> Options {
    let tables = rsm_config::Lfts::read(text.as_bytes())
        .unwrap()
        .unwrap_or_default()
        .into();
    let table_file = Some(TableFile {
        path: "t.dump".into(),
        tables,
    });
    Options {
        table_file,
        ..engine("file")
    }
}

fn loaded(fabric: &Fabric, text: &str) -> Routing {
    fresh_with(fabric, &reading(text))
}

#[test]
fn hosts_that_come_and_go_get_the_files_routes() {
    let whole = spec("ft3:4");
    let roots = vec![whole.switches[named(&whole, "spine2_1")].guid];
    let made = fresh_with(
        &whole,
        &Options {
            roots,
            ..engine("updn")
        },
    );
    let (options, hosts) = (reading(&text_of(&made)), host_ports(&whole));
    let mut routing = fresh_with(&without(&whole, &hosts[3..9], &[]), &options);
    for absent in [3..8, 1..6, 2..3, 0..0] {
        let fabric = without(&whole, &hosts[absent], &[]);
        routing = rsm_routing::route(
            fabric.clone(),
            rsm_routing::Previous::Own(&routing),
            &options,
        )
        .unwrap();
        assert!(
            routing.tables == fresh_with(&fabric, &options).tables && routing.warnings.is_empty()
        );
    }
    assert!(routing.tables == made.tables);
}

#[test]
fn the_dump_has_opensms_form() {
    let mut fabric = bare(1);
    fabric.switches[0].name = "a\nb".into();
    add_host(&mut fabric, 0, 0);
    assert_eq!(
        text_of(&fresh(&fabric)),
        "Unicast lids [0-2] of switch Lid 1 guid 0x0000000000000200 ('a\\nb'):\n\
         0x0001 000 # Switch portguid 0x0000000000000200: 'a\\nb'\n\
         0x0002 001 # Channel Adapter portguid 0x0000000090000002: ''\n\
         2 lids dumped\n"
    );
}

#[test]
fn a_dump_is_read_back_however_it_was_saved() {
    let fabric = with_lmc("torus:3x4", 1);
    let made = fresh_with(&fabric, &engine("updn"));
    let text = text_of(&made);
    let like_ibroute = text
        .replace(
            "'):\n",
            "'):\n  Lid  Out   Destination\n       Port     Info \n",
        )
        .replace(" # ", " : (")
        .replace("'\n", "')\n");
    let no_guids = text.lines().map(|line| line.split('#').next().unwrap());
    for variant in [
        text.clone(),
        like_ibroute,
        no_guids.collect::<Vec<_>>().join("\n"),
        format!("\u{FEFF}{}", text.replace('\n', "\r\n\r\n")),
        format!("root@sm:~# cat t.dump\n{}", text.replace(' ', "\t ")),
        text.to_uppercase(),
        text.replace('\n', "\r"),
        format!("{text}Multicast mlids [0xc000-0xc3ff] of switch Lid 3\n0xc000 x x\n"),
    ] {
        let read = loaded(&fabric, &variant);
        assert!(
            read.engine == "file" && read.warnings.is_empty(),
            "{:?}",
            read.warnings
        );
        assert!(read.tables == made.tables);
    }
}

#[test]
fn entries_follow_their_port_to_its_new_lid() {
    let mut fabric = spec("ft2:4");
    let made = fresh(&fabric);
    let exit = lids(&fabric)[&3];
    if let Peer::Host { lid, .. } = &mut fabric.switches[exit.switch].ports[usize::from(exit.port)]
    {
        lid.0 = 50;
    }
    let read = loaded(&fabric, &text_of(&made));
    assert!(read.warnings.is_empty());
    assert!(
        read.tables
            .iter()
            .zip(&made.tables)
            .all(|(new, old)| new[50] == old[3] && new[3] == 0xFF)
    );
}

#[test]
fn gaps_are_filled_and_loops_are_named() {
    let whole = spec("ft2:6");
    let text = text_of(&fresh(&whole));
    let mut changed = without(&whole, &trunks(&whole)[4..5], &[]);
    add_host(&mut changed, 2, 0);
    let read = loaded(&changed, &text);
    assert_sound(&read);
    assert!(read.engine == "file" && read.warnings[0].contains("t.dump lacks working routes"));

    let ring = spec("torus:5");
    let read = loaded(&ring, &text_of(&fresh_with(&ring, &engine("minhop"))));
    assert!(read.engine == "file" && read.warnings[0].contains("credit loop"));
}

#[test]
fn a_bad_file_is_refused_by_line() {
    let fabric = bare(1);
    let head = "Unicast lids [0-2] of switch Lid 1 guid 0x200 ('s0'):\n";
    for (text, cause) in [
        (String::new(), "t.dump has no \"Unicast lids\" line"),
        (
            head.replace("0x200", "0x201"),
            "for any switch of this fabric",
        ),
        (
            head.replace("0x200", "two"),
            "t.dump:1: expected the switch's GUID",
        ),
        ("\n0x0001 000".into(), "t.dump:2: an entry comes before"),
        (
            format!("{head}0x0001"),
            "t.dump:2: expected a LID and a port",
        ),
        (
            format!("{head}0x10000 001"),
            "t.dump:2: expected a LID and a port",
        ),
        (
            format!("{head}0x0001 256"),
            "t.dump:2: expected a LID and a port",
        ),
        (
            format!("{head}0x0001 000 # portguid 0x"),
            "t.dump:2: expected a GUID",
        ),
    ] {
        let read = loaded(&fabric, &text);
        assert!(
            read.fell_back && read.warnings[0].contains(cause),
            "{:?}",
            read.warnings
        );
    }
}
