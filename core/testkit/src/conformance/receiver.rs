//! A receiver may refuse a request or stay silent, but a reply must answer it.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rsm_engine::{
    Options, Port, PortChoice, Purpose, ReceiverPlugin, Registry, Request, describe_claim,
};
use rsm_plugin::bridge::check_reply;
use rsm_plugin::testing::TestRequest;
use rsm_plugin::{Claim, ErrorKind};
use rsm_subnet::Subnet;
use rsm_wire::{Address, Class, Header, Lid, MAD_SIZE, Method, RmppHeader, oui_of};

use super::suite::{Check, FABRIC, Subject, checks, skip, snapshot};

pub(super) const CHECKS: &[Check] = checks![
    each_reply_answers_its_request,
    it_takes_requests_with_no_snapshot_or_an_empty_one,
    it_takes_short_long_and_random_requests,
    it_takes_several_threads_and_a_reload_at_once,
    it_keeps_its_promise_never_to_block,
];

/// The fastest of several tries is under this unless the call itself waits.
const PROMPT: Duration = Duration::from_millis(5);

/// The worst first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Failed(String),
    Silent,
    Replied,
}

struct Bench {
    receiver: ReceiverPlugin,
    /// A simulated one, so that what the receiver sends goes nowhere.
    port: Arc<dyn Port>,
    subnet: Arc<Subnet>,
    /// A plain request for each method of each claim.
    requests: Vec<(String, Vec<u8>)>,
}

impl Bench {
    fn new(subject: &Subject) -> Result<Self> {
        let sim = Registry::new(&[&rsm_vendor_sim::PLUGIN])?
            .transport("sim", &Options::new().with("fabric", FABRIC))?;
        let of_claim = |claim: &Claim| {
            let methods = (0..128)
                .filter(|method| claim.methods() >> method & 1 != 0)
                .map(Method);
            let request = |method| TestRequest::of(claim, method, []).as_ref().to_vec();
            Vec::from_iter(methods.map(|method| {
                (
                    format!("a {method} for {}", describe_claim(claim)),
                    request(method),
                )
            }))
        };
        Ok(Self {
            receiver: subject
                .registry
                .receiver(&subject.info.name, &subject.options)?,
            port: sim.open_chosen(&PortChoice::First, Purpose::Other)?,
            subnet: snapshot()?,
            requests: subject.info.claims.iter().flat_map(of_claim).collect(),
        })
    }

    fn ask(&self, mad: &[u8], from: u16, subnet: Option<&Subnet>) -> Result<Outcome> {
        let class = Header::read_padded(mad).class();
        let from = match class {
            Class::SUBNET_DIRECTED => Address::DIRECTED,
            Class::SUBNET_LID_ROUTED => Address::smp(Lid(from)),
            _ => Address::gsi(Lid(from)),
        };
        let request = Request {
            mad,
            from,
            now: Duration::ZERO,
            may_block: true,
        };
        let reply = match self
            .receiver
            .answer(&request, subnet, Arc::clone(&self.port))
        {
            Err(error) if error.kind() != ErrorKind::Panicked => {
                return Ok(Outcome::Failed(error.to_string()));
            }
            reply => reply?,
        };
        if check_reply(mad, &reply)? == 0 {
            return Ok(Outcome::Silent);
        }
        ensure!(
            oui_of(&reply) == oui_of(mad),
            "its reply lacks the request's OUI in bytes 37 to 39"
        );
        Ok(Outcome::Replied)
    }

    /// The best outcome of all.
    fn ask_each(&self, from: u16, subnet: Option<&Subnet>) -> Result<Option<Outcome>> {
        self.requests.iter().try_fold(None, |best, (what, mad)| {
            let outcome = self.ask(mad, from, subnet).with_context(|| what.clone())?;
            Ok(best.max(Some(outcome)))
        })
    }
}

fn each_reply_answers_its_request(subject: &Subject) -> Result<()> {
    let bench = Bench::new(subject)?;
    match bench.ask_each(1, Some(&bench.subnet))? {
        Some(Outcome::Replied) => Ok(()),
        Some(Outcome::Failed(cause)) => bail!("each plain request ends in an error: {cause}"),
        _ => skip("it replies to no request whose data is all zeroes"),
    }
}

fn it_takes_requests_with_no_snapshot_or_an_empty_one(subject: &Subject) -> Result<()> {
    let bench = Bench::new(subject)?;
    bench.ask_each(1, None).context("with no snapshot")?;
    bench
        .ask_each(1, Some(&Subnet::default()))
        .context("with an empty snapshot")?;
    Ok(())
}

fn it_takes_short_long_and_random_requests(subject: &Subject) -> Result<()> {
    let (bench, mut random) = (Bench::new(subject)?, fastrand::Rng::with_seed(0));
    for (what, plain) in &bench.requests {
        let class = Header::read_padded(plain).class();
        let shortest = if class.is_smp() {
            MAD_SIZE
        } else {
            Header::SIZE
        };
        let longest = if class.has_rmpp() { 65_536 } else { MAD_SIZE };
        for len in [
            shortest.max(class.data_offset() * usize::from(class.has_oui())),
            longest,
            MAD_SIZE,
        ]
        .repeat(8)
        {
            let mut mad = plain.clone();
            mad.resize(len, 0);
            // The attribute modifier, the data, and what lies between but for RMPP and the OUI.
            random.fill(&mut mad[20..Header::SIZE]);
            let kept = if class.has_rmpp() { 40 } else { Header::SIZE };
            random.fill(&mut mad[kept.min(len)..]);
            if len > MAD_SIZE {
                let header = RmppHeader::read_padded(&mad).with_active(true);
                mad[..RmppHeader::SIZE].copy_from_slice(header.as_bytes());
            }
            let asked = bench.ask(
                &mad,
                random.u16(1..=Lid::LAST_UNICAST.0),
                Some(&bench.subnet),
            );
            asked.with_context(|| format!("{what}, of {len} bytes"))?;
        }
    }
    Ok(())
}

fn it_takes_several_threads_and_a_reload_at_once(subject: &Subject) -> Result<()> {
    let bench = &Bench::new(subject)?;
    let rounds = 0..200_usize.div_ceil(bench.requests.len());
    thread::scope(|scope| {
        let askers = [1, 2, 3, 4].map(|from| {
            let mut rounds = rounds.clone();
            scope.spawn(move || {
                rounds.try_for_each(|_| bench.ask_each(from, Some(&bench.subnet)).map(drop))
            })
        });
        (0..100)
            .try_for_each(|_| bench.receiver.reconfigure(&subject.options))
            .context("the reload")?;
        askers.into_iter().try_for_each(|asker| {
            asker
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

fn it_keeps_its_promise_never_to_block(subject: &Subject) -> Result<()> {
    if !subject.info.never_blocks {
        return skip("it makes no such promise");
    }
    let bench = Bench::new(subject)?;
    for (what, mad) in &bench.requests {
        let mut fastest = Duration::MAX;
        for _ in 0..10 {
            let start = Instant::now();
            bench.ask(mad, 1, Some(&bench.subnet))?;
            fastest = fastest.min(start.elapsed());
        }
        ensure!(
            fastest < PROMPT,
            "{what} takes {fastest:.1?} at best, while the whole port waits"
        );
    }
    Ok(())
}
