//! `rsm decode`.

mod capture;
mod dump;
mod print;

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use rsm_wire::Printable;

use print::Printer;

/// Hex and binary input is held in memory. A capture is not, and may have any size.
const MAX_DUMP: u64 = 256 << 20;

/// Print MADs field by field
///
/// Reads hex (bare, or as xxd, hexdump -C or Wireshark print it), binary MADs, or a pcap or pcapng
/// capture such as --capture writes.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file, `-` for standard input, or the hex digits themselves
    #[arg(value_name = "FILE", default_value = "-")]
    inputs: Vec<PathBuf>,
    /// Print a JSON array, with one object for each MAD
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let mut printer = Printer::new(output, args.json);
    let words: Option<Vec<_>> = args.inputs.iter().map(|input| as_hex(input)).collect();
    let outcome = match words {
        Some(words) => decode("the arguments", words.join(" ").as_bytes(), &mut printer),
        None => args
            .inputs
            .iter()
            .try_for_each(|input| decode_file(input, &mut printer)),
    };
    // What came before a fault is still whole output.
    printer.finish()?;
    outcome.map(|()| ExitCode::SUCCESS)
}

fn as_hex(argument: &Path) -> Option<&str> {
    let text = argument.to_str()?;
    (dump::is_hex(text) && !argument.exists()).then_some(text)
}

fn decode_file(path: &Path, printer: &mut Printer<impl Write>) -> Result<()> {
    if path == "-" {
        return decode("standard input", io::stdin().lock(), printer);
    }
    let name = Printable(&path.to_string_lossy()).to_string();
    let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
    decode(&name, BufReader::new(file), printer)
}

fn decode(name: &str, mut input: impl Read, printer: &mut Printer<impl Write>) -> Result<()> {
    let cannot_read = || format!("cannot read {name}");
    let mut bytes = Vec::new();
    input
        .by_ref()
        .take(4)
        .read_to_end(&mut bytes)
        .with_context(cannot_read)?;
    if let Some(format) = capture::Format::of(&bytes) {
        let each = &mut |packet: capture::Packet| printer.print(packet.mad, Some(packet.route));
        return capture::read(format, bytes.chain(input), each).context(name.to_owned());
    }
    input
        .take(MAX_DUMP)
        .read_to_end(&mut bytes)
        .with_context(cannot_read)?;
    ensure!(
        bytes.len() as u64 <= MAX_DUMP,
        "{name}: over {} MiB; split it",
        MAX_DUMP >> 20
    );
    dump::read(name, &bytes, &mut |mad| printer.print(mad, None))
}
