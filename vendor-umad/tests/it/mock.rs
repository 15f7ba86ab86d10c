//! Drives `mock_umad.c`.

use std::ffi::{CString, c_char, c_int, c_uint};
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use rsm_plugin::{Options, Transport};
use rsm_vendor_umad::{Umad, UmadPort};
use tempfile::TempDir;

pub(crate) const QP0: c_uint = 1;
pub(crate) const QP1: c_uint = 2;
pub(crate) const SM_DISABLED: u32 = 0x400;

/// A host of its own for one test: each copy of the library has its own state.
pub(crate) struct Host {
    library: libloading::Library,
    pub(crate) umad: Umad,
    pub(crate) folder: TempDir,
}

/// A message as the kernel got it.
pub(crate) struct Sent {
    pub(crate) device: u32,
    pub(crate) timeout_ms: u32,
    pub(crate) retries: u32,
    /// `ib_mad_addr_t`.
    pub(crate) address: [u8; 44],
    pub(crate) mad: Vec<u8>,
}

macro_rules! call {
    ($host:expr, $name:literal($($argument:expr => $type:ty),*) -> $result:ty) => {
        // SAFETY: the types are those in `mock_umad.c`, and each pointer has the room that it needs.
        unsafe {
            let function = $host.library.get::<unsafe extern "C" fn($($type),*) -> $result>($name.as_bytes());
            function.unwrap()($($argument),*)
        }
    };
}

fn compiled() -> &'static [u8] {
    static LIBRARY: OnceLock<Vec<u8>> = OnceLock::new();
    LIBRARY.get_or_init(|| {
        let folder = tempfile::tempdir().unwrap();
        let output = folder.path().join("mock.so");
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/mock_umad.c");
        let flags = [
            "-shared",
            "-fPIC",
            "-Wl,-Bsymbolic",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-o",
        ];
        let status = Command::new("cc")
            .args(flags)
            .arg(&output)
            .arg(source)
            .status();
        assert!(status.unwrap().success());
        fs::read(output).unwrap()
    })
}

impl Host {
    pub(crate) fn empty() -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let path = folder.path().join("libibumad.so");
        fs::write(&path, compiled()).unwrap();
        let host = Self {
            // SAFETY: the mock runs no code on loading.
            library: unsafe { libloading::Library::new(&path) }.unwrap(),
            umad: Umad::new(&Options::new().with("library", path.display())).unwrap(),
            folder,
        };
        let folder = CString::new(host.folder.path().to_str().unwrap()).unwrap();
        call!(host, "mock_set_issm_folder"(folder.as_ptr() => *const c_char) -> ());
        host
    }

    /// A host with one ordinary port, number 2.
    pub(crate) fn plain() -> Self {
        let host = Self::empty();
        host.add(
            "mlx5_0",
            2,
            "InfiniBand",
            0x4868,
            0x2_C903_0000_1232,
            QP0 | QP1,
        );
        host
    }

    pub(crate) fn add(
        &self,
        adapter: &str,
        number: c_int,
        link_layer: &str,
        capabilities: u32,
        guid: u64,
        queue_pairs: c_uint,
    ) {
        let [adapter, link_layer] = [adapter, link_layer].map(|text| CString::new(text).unwrap());
        call!(self, "mock_add_port"(
            adapter.as_ptr() => *const c_char, number => c_int, link_layer.as_ptr() => *const c_char,
            capabilities => u32, guid => u64, queue_pairs => c_uint
        ) -> ());
    }

    pub(crate) fn open(&self) -> UmadPort {
        self.umad.open(&self.umad.ports().unwrap()[0]).unwrap()
    }

    /// Whether anybody takes the message.
    pub(crate) fn deliver(&self, device: c_int, address: [u8; 44], mad: &[u8]) -> bool {
        let bytes = [&[0; 20], &address[..], mad, &[0; 7]].concat();
        let mut aligned: Vec<u64> = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&word| u64::from_ne_bytes(word))
            .collect();
        call!(self, "mock_deliver"(device => c_int, aligned.as_mut_ptr() => *mut u64, mad.len() => usize) -> c_int)
            != 0
    }

    pub(crate) fn take_sent(&self) -> Option<Sent> {
        let mut bytes = vec![0; 1 << 16];
        let size = call!(self, "mock_take_sent"(bytes.as_mut_ptr() => *mut u8) -> usize);
        let word = |index: usize| u32::from_ne_bytes(bytes.as_chunks().0[index]);
        (size != 0).then(|| Sent {
            device: word(0),
            timeout_ms: word(2),
            retries: word(3),
            address: bytes[20..64].try_into().unwrap(),
            mad: bytes[64..size].to_vec(),
        })
    }

    pub(crate) fn expire(&self) {
        call!(self, "mock_expire"() -> ());
    }

    pub(crate) fn set_lid(&self, device: c_int, lid: c_uint) {
        call!(self, "mock_set_lid"(device => c_int, lid => c_uint) -> ());
    }

    pub(crate) fn fail_next(&self, errno: c_int) {
        call!(self, "mock_fail_next"(errno => c_int) -> ());
    }

    pub(crate) fn system_calls(&self) -> c_int {
        call!(self, "mock_system_calls"() -> c_int)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let outstanding = call!(self, "mock_outstanding"() -> c_int);
        assert!(
            outstanding == 0 || std::thread::panicking(),
            "{outstanding} handles leaked"
        );
    }
}
