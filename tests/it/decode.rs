//! `rsm decode`.

use std::fs;
use std::process::Command;
use std::time::Duration;

use rsm_tests::{Run, rsm};
use rsm_wire::*;
use serde_json::{Value, json};

fn port_info() -> Smp {
    let request = Smp::directed(
        Method::GET,
        AttributeId::PORT_INFO,
        2,
        &DirectedPath::through(&[1, 3]).unwrap(),
    );
    let info = PortInfo::default()
        .with_lid(Lid(0x123))
        .with_state(PortState::ACTIVE)
        .with_m_key(u64::MAX - 1);
    request
        .with_transaction_id(0x7C41_427C)
        .reply(Status::SUCCESS)
        .with_payload(info)
}

fn description(text: &str) -> Smp {
    Smp::lid_routed(Method::GET_RESPONSE, AttributeId::NODE_DESCRIPTION, 0)
        .with_payload(NodeDescription::new(text).0)
}

fn table(records: u16) -> Vec<u8> {
    let header = SaHeader::request(Method::GET_TABLE_RESPONSE, AttributeId::PATH_RECORD, 0)
        .with_rmpp_active(true)
        .with_attribute_offset(8);
    let paths = (1..=records).flat_map(|lid| {
        *PathRecord::default()
            .with_destination_lid(Lid(lid))
            .as_bytes()
    });
    header.as_ref().iter().copied().chain(paths).collect()
}

fn capture() -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = CaptureWriter::new(&mut file).unwrap();
    let time = Duration::from_millis(1_700_000_000_250);
    writer
        .write(
            time,
            Direction::Received,
            Lid(1),
            &Address::smp(Lid(9)),
            description("leaf").as_ref(),
        )
        .unwrap();
    writer
        .write(
            time,
            Direction::Sent,
            Lid(1),
            &Address::gsi(Lid(9)),
            &table(4),
        )
        .unwrap();
    file
}

#[track_caller]
fn decode(input: impl AsRef<[u8]>) -> Value {
    serde_json::from_str(
        &rsm()
            .args(["decode", "--json"])
            .run_with_input(input)
            .expect(0)
            .stdout,
    )
    .unwrap()
}

#[track_caller]
fn refusal(input: impl AsRef<[u8]>) -> String {
    rsm().arg("decode").run_with_input(input).expect(1).stderr
}

/// Lines of `width` bytes, each made from its offset and its bytes' digits.
fn lines(bytes: &[u8], width: usize, line: impl Fn(usize, Vec<String>) -> String) -> String {
    let digits = |chunk: &[u8]| chunk.iter().map(|byte| format!("{byte:02x}")).collect();
    (0..)
        .step_by(width)
        .zip(bytes.chunks(width))
        .map(|(offset, chunk)| line(offset, digits(chunk)) + "\n")
        .collect()
}

#[test]
fn a_mad_is_printed_field_by_field() {
    let text = rsm().arg("decode").arg(hex::encode(port_info())).succeeds();
    let lines = Vec::from_iter(
        text.lines()
            .map(|line| Vec::from_iter(line.split_whitespace()).join(" ")),
    );
    assert_eq!(lines[0], "MAD 1: SubnDirected GetResp(PortInfo), 256 bytes");
    for line in [
        "Header",
        "returning true",
        "initial_path 0,1,3",
        "PortInfo",
        "lid 291",
        "state Active",
    ] {
        assert!(lines.iter().any(|found| found == line), "{line}: {text}");
    }
    let fields = &decode(port_info())[0]["sections"][1]["fields"];
    assert_eq!(fields["state"], json!({"text": "Active", "value": 4}));
    assert_eq!(fields["m_key"], json!({"text": "0xfffffffffffffffe"}));
}

#[test]
fn every_way_to_write_the_bytes_gives_the_same_fields() {
    let mads = [port_info(), description("cafe | beef # 00 11")];
    let both = mads.map(|mad| *mad.as_bytes()).concat();
    let expected = decode(&both);
    assert_eq!(expected.as_array().unwrap().len(), 2);
    let spaced = |_, bytes: Vec<String>| bytes.join(" ");
    let in_pairs =
        |bytes: Vec<String>| Vec::from_iter(bytes.chunks(2).map(<[_]>::concat)).join(" ");
    let each = |form: &dyn Fn(&[u8]) -> String| mads.map(|mad| form(mad.as_ref())).concat();
    for text in [
        hex::encode(&both),
        lines(&both, 16, |at, bytes| {
            format!("{at:08x}: {}  cafe..00 11.....", bytes.join(" "))
        }),
        lines(&both, 16, |at, bytes| {
            format!("{at:07o} {}  >cafe..00 11.....<", bytes.join(" "))
        }),
        each(&|mad| hex::encode_upper(mad) + "\r\n"),
        lines(&both, 30, |_, bytes| bytes.concat()),
        format!(
            "\u{FEFF}$ cat mads # saved today\r\n\r\n{}",
            lines(&both, 16, spaced).replace('\n', "\r\n")
        ),
        each(&|mad| format!("rcv buf\n{}\n", lines(mad, 16, |_, bytes| in_pairs(bytes)))),
        lines(&both, 8, |_, bytes| format!("\t0x{},", bytes.join(", 0x"))),
        lines(&both, 256, |_, bytes| bytes.join(":")),
        lines(&both, 16, |at, bytes| {
            format!("{at:08x}: {}  cafe..00 11.....", in_pairs(bytes))
        }),
        each(&|mad| {
            lines(mad, 16, |at, bytes| {
                format!("{at:04x}   {}   cafe..00 11.....", bytes.join(" "))
            })
        }),
        lines(&both, 16, |at, bytes| {
            format!(
                "{at:08x}  {}  {}  |cafe..00 11.....|",
                bytes[..8].join(" "),
                bytes[8..].join(" ")
            )
        }),
    ] {
        assert_eq!(decode(&text), expected, "{text}");
    }
}

#[test]
fn repeated_lines_are_filled_in() {
    let header = "00000000  01 01 01 01 00 00 00 00  00 00 00 00 00 00 00 00  |................|\n\
                  00000010  00 11 00 00 00 00 00 00  00 00 00 00 00 00 00 00  |................|\n\
                  00000020  00 00 00 00 00 00 00 00  00 00 00 00 00 00 00 00  |................|\n";
    assert_eq!(
        decode(format!("{header}*\n00000100\n")),
        decode(Smp::lid_routed(Method::GET, AttributeId::NODE_INFO, 0))
    );
    assert!(
        refusal(format!("{header}00000100\n"))
            .contains(":4: the offset is 0x100, but the lines above end at 0x30")
    );
}

#[test]
fn a_table_has_a_section_for_each_record() {
    for records in [0, 1, 3, 4, 50] {
        let mads = decode(hex::encode(table(records)));
        let lids = mads[0]["sections"].as_array().unwrap()[1..]
            .iter()
            .map(|record| &record["fields"]["destination_lid"]["value"]);
        assert_eq!(
            Vec::from_iter(lids.cloned()),
            Vec::from_iter((1..=records).map(Value::from))
        );
    }
}

#[test]
fn a_capture_gives_each_packet_with_its_route() {
    let mads = decode(capture());
    let route = |mad: &Value| {
        json!([
            mad["frame"],
            mad["time"],
            mad["source_lid"],
            mad["destination_lid"]
        ])
    };
    let time = 1_700_000_000.25;
    assert_eq!(
        Value::from_iter(mads.as_array().unwrap().iter().map(route)),
        json!([[1, time, 9, 1], [2, time, 1, 9], [3, time, 1, 9]])
    );

    // What comes before a fault is whole output.
    let cut = rsm()
        .args(["decode", "--json"])
        .run_with_input(&capture()[..500])
        .expect(1);
    assert!(
        cut.stderr.contains("cut short after packet 1"),
        "{}",
        cut.stderr
    );
    assert_eq!(
        serde_json::from_str::<Value>(&cut.stdout).unwrap(),
        json!([mads[0]])
    );
}

#[test]
#[ignore = "needs tshark"]
fn a_capture_that_wireshark_saved_again_reads_the_same() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("ours"), capture()).unwrap();
    for format in ["pcap", "pcapng"] {
        Command::new("tshark")
            .args(["-r", "ours", "-F", format, "-w", format])
            .current_dir(&folder)
            .succeeds();
        assert_eq!(
            decode(fs::read(folder.path().join(format)).unwrap()),
            decode(capture()),
            "{format}"
        );
    }
}

#[test]
#[ignore = "needs tshark"]
fn wireshark_reads_the_capture_of_a_bring_up_as_we_do() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("capture");
    let report = rsm()
        .args(["--sim", "ft2:4", "--once", "--capture"])
        .arg(&file)
        .succeeds();
    let tshark = |flags: &str| {
        Command::new("tshark")
            .arg("-r")
            .arg(&file)
            .args(flags.split(' '))
            .succeeds()
    };
    assert_eq!(tshark("-Y _ws.malformed"), "");

    let mads = decode(fs::read(&file).unwrap());
    let mads = mads.as_array().unwrap();
    let summary = |mad: &Value| {
        let field = |name: &str| {
            mad["sections"][0]["fields"][name]["value"]
                .as_u64()
                .unwrap()
        };
        format!(
            "{:#04x}\t{:#06x}\t{:#010x}\n",
            field("method"),
            field("attribute"),
            field("modifier")
        )
    };
    let theirs = tshark(
        "-T fields -e infiniband.mad.method -e infiniband.mad.attributeid -e infiniband.mad.attributemodifier",
    );
    assert_eq!(mads.iter().map(summary).collect::<String>(), theirs);
    let sets = theirs
        .lines()
        .filter(|line| line.starts_with("0x02"))
        .count();
    assert!(
        report.contains(&format!(" {sets} Sets")),
        "{sets}: {report}"
    );

    // Its hex dump has the packets' headers too.
    let sections = |mads: &[Value]| Vec::from_iter(mads.iter().map(|mad| mad["sections"].clone()));
    assert!(sections(decode(tshark("-x")).as_array().unwrap()) == sections(mads));
}

#[test]
fn a_description_cannot_steer_the_terminal() {
    let text = rsm()
        .arg("decode")
        .run_with_input(description("a\u{1b}[2J\nb"))
        .expect(0)
        .stdout;
    assert!(text.contains(r"a\u{1b}[2J\nb"), "{text}");
}

#[test]
fn bad_input_is_refused_with_its_place_and_cause() {
    let digits = hex::encode(port_info());
    let mut ethernet = capture();
    ethernet[20] = 1;
    for (input, cause) in [
        (Vec::new(), "no MAD found"),
        ("just some words\n".into(), "no MAD found"),
        (
            format!("\n{}\n", &digits[..511]).into(),
            "standard input:2: `01810181",
        ),
        (
            digits.replacen("7c", "7g", 1).into(),
            "not whole bytes of hex",
        ),
        (
            digits[..40].into(),
            "Header needs 24 bytes, and there are 20",
        ),
        (
            format!("f002ffff{digits}").into(),
            "leave out any header in front of the MAD",
        ),
        (
            "0000000 8101 8101 0080 0200 0000 0000 0000 0000\n".into(),
            "swap each pair of bytes",
        ),
        (
            format!("{}\n*\n", &digits[..64]).into(),
            "standard input:2: `*` hides lines",
        ),
        (ethernet, "link type 1 is not InfiniBand"),
    ] {
        let said = refusal(input);
        assert!(said.contains(cause), "{cause}: {said}");
    }
    assert!(
        rsm()
            .args(["decode", "missing.pcap"])
            .fails_with(1)
            .contains("cannot open missing.pcap")
    );
}

#[test]
fn damage_never_crashes_it() {
    let mut random = fastrand::Rng::with_seed(1);
    let dump = lines(port_info().as_ref(), 16, |at, bytes| {
        format!("{at:08x}  {}", bytes.join(" "))
    });
    for mut input in [capture(), dump.into()].into_iter().cycle().take(100) {
        for _ in 0..random.usize(1..6) {
            let at = random.usize(..input.len());
            input[at] = random.choice(*b"\0\xFF\x80*\n f0").unwrap();
        }
        let finished = rsm().arg("decode").run_with_input(&input).status.code();
        assert!(matches!(finished, Some(0 | 1)), "{}", hex::encode(input));
    }
}
