//! A private ibsim fabric, managers on it through the real libibumad, and a judge that reads the
//! switches. It treats `rsm` and `opensm` alike. Tests that use it are `#[ignore = "needs ibsim"]`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Instant;

use rsm_topology::{Format, Topology};
use serde_json::Value;
use tempfile::TempDir;

use crate::process::{Process, Run, tail};
use crate::{compile_c, rsm_path, wait_for};

/// Builds one of the programs in `tests/lab`: `routecheck`, `saload`, `saask`, `floor`, or the
/// preloaded `longmad` and `madcount`.
pub fn lab_tool(name: &str) -> PathBuf {
    let flags: &[&str] = match name {
        "routecheck" => &["-libnetdisc", "-libmad"],
        "longmad" | "madcount" => &["-shared", "-fPIC", "-libumad", "-ldl"],
        _ => &["-libumad"],
    };
    compile_c(&format!("tests/lab/{name}.c"), flags)
}

/// ibsim's stand-in for the kernel's umad devices, in the machine's multiarch folder.
fn umad2sim() -> PathBuf {
    let folders = fs::read_dir("/usr/lib").unwrap();
    folders
        .map(|entry| entry.unwrap().path().join("umad2sim/libumad2sim.so"))
        .find(|path| path.exists())
        .expect("libumad2sim.so is missing: install ibsim-utils")
}

/// An ibsim process on a socket name of its own. It serves ten clients at most.
pub struct Lab {
    ibsim: Process,
    console_lines: usize,
    preload: OsString,
    folder: TempDir,
}

impl Lab {
    /// Starts a generated fabric, such as `ft2:4`. Its hosts are `h0`, `h1` and so on.
    pub fn new(spec: &str) -> Self {
        Self::from_topology(&Topology::generate(spec).unwrap())
    }

    pub fn from_topology(fabric: &Topology) -> Self {
        Self::from_text(&fabric.display(Format::Net).to_string())
    }

    /// Starts a fabric from the text of an ibsim net file or an `ibnetdiscover` dump.
    pub fn from_text(net: &str) -> Self {
        let folder = TempDir::with_prefix("ibsim-").unwrap();
        let name = folder.path().file_name().unwrap();
        fs::write(folder.path().join("net"), net).unwrap();
        let port_counts = net.lines().filter_map(|line| {
            let mut words = line.split_whitespace();
            let is_node = matches!(words.next()?, "Switch" | "Hca" | "Ca" | "Rt");
            words.next().filter(|_| is_node)?.parse::<usize>().ok()
        });
        let (nodes, ports) = port_counts.fold((0, 0), |(n, p), count| (n + 1, p + count + 1));
        let switches = net.matches("Switch").count();
        let mut command = Command::new("ibsim");
        for (flag, size) in [("-N", nodes), ("-S", switches), ("-P", ports)] {
            command.arg(flag).arg((size + 64).to_string());
        }
        command.args(["-L", "49152", "-s", "net"]);
        let mut ibsim = command
            .env("IBSIM_SOCKNAME", name)
            .current_dir(&folder)
            .start();
        let last_socket = format!("@{}:out9", name.display());
        ibsim.wait_until("its sockets", |_| {
            let sockets = fs::read("/proc/net/unix").unwrap();
            String::from_utf8_lossy(&sockets).contains(&last_socket)
        });
        let preload = std::env::join_paths([lab_tool("longmad"), umad2sim()]).unwrap();
        Self {
            ibsim,
            console_lines: 0,
            preload,
            folder,
        }
    }

    /// A scratch folder that lasts as long as the lab. Programs run in it.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Gives ibsim's console a line, such as `Clear "leaf0"`, and waits until it is done.
    pub fn console(&mut self, line: &str) {
        // ibsim reads one line each time its input becomes ready, so lines must not queue up.
        self.ibsim.write(format!("{line}\n"));
        self.console_lines += 1;
        let prompts = self.console_lines + 1;
        self.ibsim.wait_until("its prompt", |ibsim| {
            ibsim.stdout().matches("sim> ").count() >= prompts
        });
    }

    /// Pulls a cable.
    pub fn unlink(&mut self, node: &str, port: u8) {
        self.console(&format!("Unlink \"{node}\"[{port}]"));
    }

    /// Puts a pulled cable back.
    pub fn relink(&mut self, node: &str, port: u8) {
        self.console(&format!("ReLink \"{node}\"[{port}]"));
    }

    /// A command for a libibumad program on `host`; an empty name means the first node.
    pub fn command(&self, host: &str, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder())
            .env("IBSIM_SOCKNAME", self.folder().file_name().unwrap())
            .env("LONGMAD", self.folder())
            .env("LD_PRELOAD", &self.preload)
            .env("RSM_RUNTIME_DIR", self.folder())
            .env_remove("IBSIM_SERVER_NAME")
            .env_remove("NOTIFY_SOCKET")
            .env_remove("RUST_LOG")
            .env_remove("SIM_HOST");
        if !host.is_empty() {
            command.env("SIM_HOST", host);
        }
        command
    }

    /// Runs a command line on `host`, requires success, and returns its standard output.
    #[track_caller]
    pub fn run(&self, host: &str, line: &str) -> String {
        let mut words = line.split_whitespace();
        let program = words.next().unwrap();
        self.command(host, program).args(words).succeeds()
    }

    /// Starts `rsm` on `host`, with more lines for its opensm.conf and more flags.
    pub fn rsm(&self, host: &str, config: &str, flags: &[&str]) -> Manager {
        self.manager(rsm_path(), host, config, flags)
    }

    /// Starts OpenSM on `host`.
    pub fn opensm(&self, host: &str, config: &str, flags: &[&str]) -> Manager {
        self.manager("opensm", host, config, flags)
    }

    /// Starts any manager that takes OpenSM's flags and logs `SUBNET UP`.
    pub fn manager(
        &self,
        program: impl AsRef<OsStr>,
        host: &str,
        config: &str,
        flags: &[&str],
    ) -> Manager {
        let folder = tempfile::tempdir_in(self.folder()).unwrap().keep();
        let (config_file, log) = (folder.join("opensm.conf"), folder.join("sm.log"));
        let counter = folder.join("madcount");
        fs::write(&config_file, format!("force_log_flush TRUE\n{config}\n")).unwrap();
        fs::write(&log, "").unwrap();
        fs::write(&counter, [0; 32]).unwrap();
        fs::create_dir_all(self.cache_dir(host)).unwrap();
        let preload = [lab_tool("madcount").as_os_str(), &self.preload].join(":".as_ref());
        let mut command = self.command(host, program);
        command.current_dir(&folder);
        command.env("LD_PRELOAD", preload).env("MADCOUNT", counter);
        command.env("OSM_CACHE_DIR", self.cache_dir(host));
        command.arg("-F").arg(config_file).arg("-f").arg(log);
        command.arg("--dump_files_dir").arg(&folder).args(flags);
        Manager {
            started: Instant::now(),
            process: command.start(),
            folder,
        }
    }

    /// The `OSM_CACHE_DIR` of every manager that starts on `host`.
    pub fn cache_dir(&self, host: &str) -> PathBuf {
        self.folder().join(format!("cache-{host}"))
    }

    /// Sends MADs to the SA from `host`, one at a time; `None` where no answer came.
    pub fn ask(&self, host: &str, mads: &[&[u8]]) -> Vec<Option<Vec<u8>>> {
        let lines: String = mads.iter().map(|mad| hex::encode(mad) + "\n").collect();
        let mut command = self.command(host, lab_tool("saask"));
        let answers = command.run_with_input(lines).expect(0).stdout;
        let answer = |line| (line != "timeout").then(|| hex::decode(line).unwrap());
        answers.lines().map(answer).collect()
    }

    /// The GUID and LID of each cabled host port, in the order of the GUIDs.
    pub fn host_lids(&self) -> Vec<(u64, u16)> {
        let ports = self.run("", "ibnetdiscover -p");
        let mut hosts: Vec<_> = ports
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>())
            .filter(|row| row.first() == Some(&"CA"))
            .map(|row| {
                let guid = u64::from_str_radix(&row[3][2..], 16).unwrap();
                (guid, row[1].parse().unwrap())
            })
            .collect();
        hosts.sort_unstable();
        hosts
    }

    /// Judges the fabric with `routecheck`, which takes `--sl`, `--save FILE` and `--diff FILE`.
    pub fn check(&self, flags: &[&str]) -> Verdict {
        let finished = self.command("", lab_tool("routecheck")).args(flags).run();
        let last_line = finished.stdout.lines().last().unwrap_or_default();
        Verdict {
            sound: finished.status.success(),
            figures: serde_json::from_str(last_line).unwrap_or(finished.stderr.into()),
        }
    }

    /// Waits until the fabric is sound.
    #[track_caller]
    pub fn wait_sound(&self) -> Verdict {
        wait_for("a sound fabric", || {
            Some(self.check(&[])).filter(|verdict| verdict.sound)
        })
    }
}

/// What `routecheck` found.
#[derive(Debug)]
pub struct Verdict {
    /// Every cabled port is Active, LIDs are unique, every host reaches every LID, every switch
    /// reaches the manager, and host-to-host routes hold no credit loop.
    pub sound: bool,
    /// `links`, `hosts`, `random_bandwidth`, `changed_entries` and more.
    pub figures: Value,
}

/// The SMP requests that a manager has sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    pub gets: u64,
    pub sets: u64,
    pub lft_sets: u64,
    /// When the last forwarding-table block was sent, as [`crate::monotonic_time`] counts.
    pub last_lft_set_ns: u64,
}

/// A manager's process in the lab.
pub struct Manager {
    pub process: Process,
    pub started: Instant,
    /// Holds its `opensm.conf`, `sm.log` and dump files.
    pub folder: PathBuf,
}

impl Manager {
    /// Its log so far.
    pub fn log(&self) -> String {
        read_log(&self.folder)
    }

    /// Waits until its log holds `text`.
    #[track_caller]
    pub fn wait_for_log(&mut self, text: &str) {
        let folder = &self.folder;
        self.process
            .wait_until(text, |_| read_log(folder).contains(text));
    }

    /// Waits for `SUBNET UP`.
    #[track_caller]
    pub fn wait_up(&mut self) {
        self.wait_for_log("SUBNET UP");
    }

    pub fn counts(&self) -> Counts {
        let bytes = fs::read(self.folder.join("madcount")).unwrap();
        let word = |index: usize| u64::from_ne_bytes(bytes.as_chunks().0[index]);
        Counts {
            gets: word(0),
            sets: word(1),
            lft_sets: word(2),
            last_lft_set_ns: word(3),
        }
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- {}\n{}", self.folder.display(), tail(&self.log()));
        }
    }
}

fn read_log(folder: &Path) -> String {
    String::from_utf8_lossy(&fs::read(folder.join("sm.log")).unwrap_or_default()).into_owned()
}

/// The value after `name` in the output of saquery or smpquery, which join the two with dots.
#[track_caller]
pub fn field<'a>(output: &'a str, name: &str) -> &'a str {
    let value = |line: &'a str| {
        line.trim()
            .strip_prefix(name)?
            .trim_start_matches(':')
            .strip_prefix('.')
    };
    let found = output
        .lines()
        .find_map(value)
        .unwrap_or_else(|| panic!("no {name} in\n{output}"));
    found.trim_start_matches('.')
}
